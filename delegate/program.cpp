// Compiles a partition in the support library, and runs it.
#include "program.h"

#include <algorithm>
#include <array>

#include "base/fingerprint.h"
#include "model/serialize.h"

namespace nnsl::delegate {
namespace {

// The token covers the weights and the shapes, so the user need not name the model, and neither a
// retrained model nor a resized input finds another's entry.
Result<std::array<uint64_t, kCacheTokenSize / 8>> cacheToken(const ModelDraft& draft) {
  NNSL_ASSIGN(const auto bytes, serialize(draft));
  std::array<uint64_t, kCacheTokenSize / 8> token;
  for (size_t part = 0; part < token.size(); ++part) {
    const size_t start = bytes.size() * uint64_t{part} / token.size();
    const size_t end = bytes.size() * uint64_t{part + 1} / token.size();
    token[part] = fingerprint({bytes.data() + start, end - start});
  }
  return token;
}

// The device was asked about the shapes in the file, and may decline others. TFLite cannot take the
// nodes back by then, so the library's CPU device runs what is declined, and the log says so.
Result<std::vector<const abi::Device*>> devicesFor(const Target& target,
                                                   const BuiltPartition& built) {
  std::vector<const abi::Device*> devices{target.device.handle};
  const auto& answers = built.answers;
  const auto isDeclined = [](const auto& answer) { return !answer.ok(); };
  const auto declined = std::find_if(answers.begin(), answers.end(), isDeclined);
  if (declined == answers.end()) return devices;
  const std::string problem =
      concat("with these input shapes, ", target.device.name, " declines ",
             std::count_if(answers.begin(), answers.end(), isDeclined), " operation(s), first ",
             built.part.draft->operations[declined - answers.begin()].type, ": ",
             declined->error().message);
  const auto cpu = target.library.device("nnsl-cpu");
  NNSL_CHECK(cpu.ok() && cpu->handle != target.device.handle, problem);
  target.warn(concat(problem, ". nnsl-cpu runs them"));
  devices.push_back(cpu->handle);
  return devices;
}

}  // namespace

Result<Program> Program::compile(const Target& target,
                                 std::shared_ptr<const BuiltPartition> built) {
  const consumer::SupportLibrary& library = target.library;
  NNSL_ASSIGN(const auto devices, devicesFor(target, *built));
  NNSL_ASSIGN(auto compilation,
              NNSL_SL_CREATE(library, Compilation, createForDevices, built->model->handle(),
                             devices.data(), devices.size()));
  if (const std::string& folder = target.options.cacheFolder; !folder.empty()) {
    NNSL_ASSIGN(const auto token, cacheToken(*built->part.draft));
    NNSL_TRY(NNSL_SL_CALL(library, Compilation_setCaching, compilation.get(), folder.c_str(),
                          reinterpret_cast<const uint8_t*>(token.data())));
  }
  if (built->quantizesDynamically) NNSL_TRY(library.allowDynamicQuantization(compilation.get()));
  NNSL_TRY(NNSL_SL_CALL(library, Compilation_finish, compilation.get()));
  Program program(library, std::move(built), std::move(compilation));
  // VeriSilicon's library has a burst that reports success and computes nothing.
  if (library.isNnsl()) {
    NNSL_ASSIGN(program.burst_, NNSL_SL_CREATE(library, Burst, create, program.compilation_.get()));
  }
  return program;
}

Result<void> Program::bind(const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs) {
  execution_.reset();
  NNSL_ASSIGN(auto execution, NNSL_SL_CREATE(library_, Execution, create, compilation_.get()));
  NNSL_TRY(NNSL_SL_CALL(library_, Execution_setReusable, execution.get(), true));
  const auto& operations = built_->part.draft->operations;
  const auto isLoop = [](const Operation& each) { return each.type == OperationType::WHILE; };
  // TFLite lets a loop run for ever, so give it the most that NNAPI allows.
  if (std::any_of(operations.begin(), operations.end(), isLoop)) {
    NNSL_TRY(NNSL_SL_CALL(library_, Execution_setLoopTimeout, execution.get(),
                          kMaximumLoopTimeoutNanos));
  }
  for (size_t position = 0; position < inputs.size(); ++position) {
    NNSL_TRY(NNSL_SL_CALL(library_, Execution_setInput, execution.get(), position, nullptr,
                          inputs[position].data, inputs[position].size));
  }
  for (size_t position = 0; position < outputs.size(); ++position) {
    NNSL_TRY(NNSL_SL_CALL(library_, Execution_setOutput, execution.get(), position, nullptr,
                          outputs[position].data, outputs[position].size));
  }
  boundInputs_ = inputs;
  boundOutputs_ = outputs;
  execution_ = std::move(execution);
  return {};
}

Result<void> Program::run(const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs) {
  if (!execution_ || inputs != boundInputs_ || outputs != boundOutputs_)
    NNSL_TRY(bind(inputs, outputs));
  if (burst_) return NNSL_SL_CALL(library_, Execution_burstCompute, execution_.get(), burst_.get());
  return NNSL_SL_CALL(library_, Execution_compute, execution_.get());
}

}  // namespace nnsl::delegate
