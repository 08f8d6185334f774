// nnsl-probe asks a support library about models and runs them, for `nnsl run`, `explain`,
// `compare` and `bench`. It is a separate program so that it can run on a board, and so that a
// driver's crash or hang does not take the Python process with it.
//
// It reads a case file and appends one record to the answers file for each case. A record is a
// list of bytes that starts with a 32-bit code:
//   0      success, followed by the job's findings (see jobs.h)
//   other  NNAPI's result code, followed by a message and one byte for the Stage
// After a crash, the caller counts the records and starts the probe again at a later case. The file
// is created only once the library, the devices and the cases have loaded, so if it is missing, the
// probe could not start.
//
// With the verb `serve` it stays alive, and answers one file of cases after another. That saves
// loading the vendor's library each time, and keeps the kernels that the library has compiled. The
// caller writes the file CASES, and then creates CASES.N.VERB for its request number N, where the
// verb is run, ask, keep or feed. The probe prints a line when it is ready, and one for each
// answer. It ends when the folder of these files is gone.
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "base/guard.h"
#include "probe/jobs.h"
#include "probe/soak.h"
#include "probe/streaming.h"

namespace nnsl::probe {
namespace {

constexpr const char* kUsage =
    "usage: nnsl-probe VERB LIBRARY CASES FIRST SECONDS ANSWERS DEVICE...\n"
    "VERB is ask, run, serve, export,FORMAT, soak,NANOSECONDS,NANOSECONDS_OF_A_WINDOW,\n"
    "or time,WARM_UPS,RUNS,MILLISECONDS,MEASURES_STEPS[,CACHE_FOLDER]\n";
constexpr std::string_view kExport = "export,";
constexpr int kBadUsage = 2, kCannotRun = 3;

struct Options {
  std::string verb, library, cases, firstCase, seconds, answers;
  std::vector<std::string> devices;
};

Result<TimingPlan> parseTimingPlan(const std::string& verb) {
  TimingPlan plan;
  unsigned measuresSteps = 0;
  int end = 0;
  NNSL_CHECK(std::sscanf(verb.c_str(), "time,%u,%u,%u,%u%n", &plan.warmUps, &plan.runs,
                         &plan.milliseconds, &measuresSteps, &end) == 4,
             "there is no verb ", verb);
  plan.measuresSteps = measuresSteps != 0;
  if (verb[end] == ',') plan.cacheFolder = verb.substr(end + 1);
  return plan;
}

Result<void> perform(const std::string& verb, const Job& job, const Case& each, Answer& answer) {
  if (verb == "ask") return ask(job, each, answer);
  if (verb == "run") return run(job, each, answer);
  if (unsigned long long duration = 0, window = 0;
      std::sscanf(verb.c_str(), "soak,%llu,%llu", &duration, &window) == 2)
    return soak(job, duration, window, each, answer);
  if (verb == "keep") return keep(job, each, answer);
  if (verb == "feed") return feed(each, answer);
  if (verb.rfind(kExport, 0) == 0) return exportAs(job, verb.substr(kExport.size()), each, answer);
  NNSL_ASSIGN(const TimingPlan plan, parseTimingPlan(verb));
  return time(job, plan, each, answer);
}

wire::Writer recordFor(const std::string& verb, const Job& job, const Case& each) {
  Answer answer;
  answer.findings.put(ResultCode::NO_ERROR);
  const Result<void> done = perform(verb, job, each, answer);
  if (done.ok()) return std::move(answer.findings);
  wire::Writer failure;
  failure.put(done.code());
  failure.putList(done.error().message);
  failure.put(answer.stage);
  return failure;
}

// The record is flushed at once, so that it survives a crash in the next case.
void append(std::ofstream& file, wire::Writer record) {
  wire::Writer counted;
  counted.putList(record.bytes());
  file.write(reinterpret_cast<const char*>(counted.bytes().data()), counted.bytes().size());
  file.flush();
}

// Waits for the caller's next request, and returns its verb, or "" if the caller has gone. It polls
// for a file, because adb gives a command no input and Android lets the shell user make no FIFO.
std::string nextRequest(const std::string& cases, int64_t number) {
  constexpr useconds_t kShortestPause = 500, kLongestPause = 20'000;
  const std::string folder = cases.substr(0, cases.rfind('/') + 1) + ".";
  for (useconds_t pause = kShortestPause; access(folder.c_str(), F_OK) == 0;
       pause = std::min(pause + pause / 4, kLongestPause)) {
    for (const char* verb : {"run", "ask", "keep", "feed"}) {
      if (access(concat(cases, ".", number, ".", verb).c_str(), F_OK) == 0) return verb;
    }
    usleep(pause);
  }
  return "";
}

Result<void> serve(const Options& options, const Job& job) {
  std::fputs("nnsl-probe: ready\n", stderr);
  std::string lastRequest;
  for (int64_t number = 0;; ++number) {
    alarm(0);
    const std::string verb = nextRequest(options.cases, number);
    if (verb.empty()) return {};
    // The caller may still be setting the mode of this request's file, so it is removed later.
    unlink(lastRequest.c_str());
    lastRequest = concat(options.cases, ".", number, ".", verb);
    NNSL_ASSIGN(const auto cases, conformance::loadCases(options.cases));
    std::ofstream file(options.answers, std::ios::binary);
    for (const Case& each : cases) {
      alarm(job.seconds);
      append(file, recordFor(verb, job, each));
      if (!file) return systemError("cannot write ", options.answers);
      std::fputs("nnsl-probe: answered\n", stderr);
    }
  }
}

Result<void> answerAll(const Options& options) {
  const unsigned seconds = std::stoul(options.seconds);
  alarm(seconds);
  NNSL_ASSIGN(const auto library, consumer::SupportLibrary::open(options.library));
  library.stopLogging();
  Job job{library, {}, seconds};
  for (const std::string& name : options.devices) {
    NNSL_ASSIGN(const auto device, library.device(name));
    job.devices.push_back(device.handle);
  }
  if (options.verb == "serve") return serve(options, job);
  NNSL_ASSIGN(const auto cases, conformance::loadCases(options.cases));
  std::ofstream file(options.answers, std::ios::binary);
  for (size_t index = std::stoul(options.firstCase); index < cases.size(); ++index) {
    alarm(seconds);
    append(file, recordFor(options.verb, job, cases[index]));
    if (!file) return systemError("cannot write ", options.answers);
  }
  return {};
}

int probe(const Options& options) {
  const auto done = guarded([&] { return answerAll(options); });
  if (done.ok()) return 0;
  std::fprintf(stderr, "nnsl-probe: %s\n", done.error().message.c_str());
  return done.code() == ResultCode::BAD_DATA ? kBadUsage : kCannotRun;
}

}  // namespace
}  // namespace nnsl::probe

int main(int count, char** words) {
  if (count < 8) {
    std::fputs(nnsl::probe::kUsage, stderr);
    return nnsl::probe::kBadUsage;
  }
  return nnsl::probe::probe(
      {words[1], words[2], words[3], words[4], words[5], words[6], {words + 7, words + count}});
}
