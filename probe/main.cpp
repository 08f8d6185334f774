// nnsl-probe: asks a support library about models and runs them, for `nnsl run`, `explain` and
// `compare`. It is a program of its own so that it can run on a board, and so that it can crash.
#include <cstdio>
#include <fstream>

#include "base/guard.h"
#include "conformance/case.h"
#include "consumer/execution.h"
#include "model/wire.h"

namespace nnsl::probe {
namespace {

using conformance::Case;

constexpr const char* kUsage =
    "usage: nnsl-probe ask|run LIBRARY CASES FIRST SECONDS ANSWERS DEVICE...\n";
constexpr int kBadUsage = 2, kCannotRun = 3;

struct Job {
  consumer::SupportLibrary library;
  std::vector<const abi::Device*> devices;
};

Result<void> ask(const Job& job, const Case& each, wire::Writer& out) {
  NNSL_ASSIGN(const auto model, consumer::BuiltModel::build(job.library, each.model));
  NNSL_ASSIGN(const auto answers, model.support(job.devices[0]));
  for (const auto& answer : answers) out.putList(answer.ok() ? "" : answer.error().message);
  return {};
}

Result<std::vector<OutputShape>> compute(const Job& job, const Case& each,
                                         abi::Compilation* compilation,
                                         std::vector<std::vector<uint8_t>>& buffers) {
  const auto& library = job.library;
  NNSL_ASSIGN(const auto execution, NNSL_SL_CREATE(library, Execution, create, compilation));
  for (size_t position = 0; position < each.inputs.size(); ++position) {
    const auto& [shape, bytes, isIgnored] = each.inputs[position];
    const Argument input{bytes.empty() ? nullptr : const_cast<uint8_t*>(bytes.data()), bytes.size(),
                         shape, nullptr};
    NNSL_TRY(consumer::setArgument(library, execution.get(), true, position, each.input(position),
                                   input));
  }
  for (size_t position = 0; position < buffers.size(); ++position) {
    const Argument output{buffers[position].data(), buffers[position].size(),
                          each.output(position).shape, nullptr};
    NNSL_TRY(consumer::setArgument(library, execution.get(), false, position, each.output(position),
                                   output));
  }
  return consumer::readOutputShapes(library, execution.get(), buffers.size(),
                                    NNSL_SL_CALL(library, Execution_compute, execution.get()));
}

Result<void> run(const Job& job, const Case& each, wire::Writer& out) {
  const Nanos start = now();
  NNSL_ASSIGN(const auto model, consumer::BuiltModel::build(job.library, each.model));
  NNSL_ASSIGN(const auto compilation,
              NNSL_SL_CREATE(job.library, Compilation, createForDevices, model.handle(),
                             job.devices.data(), job.devices.size()));
  NNSL_TRY(NNSL_SL_CALL(job.library, Compilation_finish, compilation.get()));
  out.put(now() - start);
  std::vector<OutputShape> shapes;
  for (size_t position = 0; position < each.outputs.size(); ++position)
    shapes.push_back({each.output(position).shape, false});
  std::vector<std::vector<uint8_t>> buffers(shapes.size());
  Nanos duration = 0;
  // A library may learn of only one more output's size at each run.
  for (size_t tries = 0;
       !std::all_of(shapes.begin(), shapes.end(), [](auto& shape) { return shape.isSufficient; });
       ++tries) {
    NNSL_CHECK(tries <= shapes.size(), "the outputs grow at every run");
    for (size_t position = 0; position < shapes.size(); ++position) {
      NNSL_ASSIGN(const size_t size,
                  checkedByteSize(each.output(position).type, shapes[position].shape));
      buffers[position].resize(std::max<size_t>(size, 1));
    }
    const Nanos begun = now();
    NNSL_ASSIGN(shapes, compute(job, each, compilation.get(), buffers));
    duration = now() - begun;
  }
  out.put(duration);
  for (size_t position = 0; position < shapes.size(); ++position) {
    out.putShape(shapes[position].shape);
    out.putList(buffers[position]);
  }
  return {};
}

// Each answer is a list of bytes: a result code, and then a message or what was found.
Result<void> answerAll(const std::vector<std::string>& words) {
  const unsigned seconds = std::stoul(words[4]);
  alarm(seconds);
  NNSL_ASSIGN(const auto library, consumer::SupportLibrary::open(words[1]));
  library.stopLogging();
  Job job{library, {}};
  for (auto name = words.begin() + 6; name != words.end(); ++name) {
    NNSL_ASSIGN(const auto device, library.device(*name));
    job.devices.push_back(device.handle);
  }
  NNSL_ASSIGN(const auto cases, conformance::loadCases(words[2]));
  std::ofstream file(words[5], std::ios::binary);
  for (size_t index = std::stoul(words[3]); index < cases.size(); ++index) {
    alarm(seconds);
    wire::Writer found, answer;
    found.put(ResultCode::NO_ERROR);
    if (const auto done = (words[0] == "ask" ? ask : run)(job, cases[index], found); !done.ok()) {
      found.bytes().clear();
      found.put(done.code());
      found.putList(done.error().message);
    }
    answer.putList(found.bytes());
    file.write(reinterpret_cast<const char*>(answer.bytes().data()), answer.bytes().size()).flush();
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
