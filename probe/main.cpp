// nnsl-probe: asks a support library about models and runs them, for `nnsl run`, `explain`,
// `compare` and `bench`. It is a program of its own so that it can run on a board, and crash.
#include <cstdio>
#include <fstream>

#include "base/guard.h"
#include "probe/jobs.h"

namespace nnsl::probe {
namespace {

constexpr const char* kUsage =
    "usage: nnsl-probe VERB LIBRARY CASES FIRST SECONDS ANSWERS DEVICE...\n"
    "VERB is ask, run, or time,WARM_UPS,RUNS,MILLISECONDS,MEASURES_STEPS[,CACHE_FOLDER]\n";
constexpr int kBadUsage = 2, kCannotRun = 3;

Result<void> answer(const std::string& verb, const Job& job, const Case& each, wire::Writer& out) {
  if (verb == "ask") return ask(job, each, out);
  if (verb == "run") return run(job, each, out);
  TimingPlan plan;
  int end = 0;
  NNSL_CHECK(std::sscanf(verb.c_str(), "time,%u,%u,%u,%u%n", &plan.warmUps, &plan.runs,
                         &plan.milliseconds, &plan.measuresSteps, &end) == 4,
             "there is no verb ", verb);
  if (verb[end] == ',') plan.cacheFolder = verb.substr(end + 1);
  return time(job, plan, each, out);
}

// Each answer is a list of bytes: a result code, and then a message or what was found.
Result<void> answerAll(const std::vector<std::string>& words) {
  const unsigned seconds = std::stoul(words[4]);
  alarm(seconds);
  NNSL_ASSIGN(const auto library, consumer::SupportLibrary::open(words[1]));
  library.stopLogging();
  Job job{library, {}, seconds};
  for (auto name = words.begin() + 6; name != words.end(); ++name) {
    NNSL_ASSIGN(const auto device, library.device(*name));
    job.devices.push_back(device.handle);
  }
  NNSL_ASSIGN(const auto cases, conformance::loadCases(words[2]));
  std::ofstream file(words[5], std::ios::binary);
  for (size_t index = std::stoul(words[3]); index < cases.size(); ++index) {
    alarm(seconds);
    wire::Writer found, counted;
    found.put(ResultCode::NO_ERROR);
    if (const auto done = answer(words[0], job, cases[index], found); !done.ok()) {
      found.bytes().clear();
      found.put(done.code());
      found.putList(done.error().message);
    }
    counted.putList(found.bytes());
    file.write(reinterpret_cast<const char*>(counted.bytes().data()), counted.bytes().size())
        .flush();
    if (!file) return systemError("cannot write ", words[5]);
  }
  return {};
}

}  // namespace
}  // namespace nnsl::probe

int main(int count, char** arguments) {
  using namespace nnsl::probe;
  if (count < 8) return std::fputs(kUsage, stderr), kBadUsage;
  const auto done = nnsl::guarded([&] { return answerAll({arguments + 1, arguments + count}); });
  if (done.ok()) return 0;
  std::fprintf(stderr, "nnsl-probe: %s\n", done.error().message.c_str());
  return done.code() == nnsl::ResultCode::BAD_DATA ? kBadUsage : kCannotRun;
}
