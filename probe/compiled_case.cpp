// Compiles and runs a case through a support library's table, with its tensors in ordinary buffers.
#include "probe/compiled_case.h"

namespace nnsl::probe {
namespace {

// NNAPI gives the same result code for a model that is declined and for one that fails to compile,
// so we ask. This is done only after a failure, to keep the question out of the measured time.
Stage stageOfFailedCompilation(const Job& job, const consumer::BuiltModel& model) {
  const size_t count = model.draft().operations.size();
  const auto supported = std::make_unique<bool[]>(count);
  const auto asked =
      NNSL_SL_CALL(job.library, Model_getSupportedOperationsForDevices, model.handle(),
                   job.devices.data(), job.devices.size(), supported.get());
  const bool isDeclined =
      asked.ok() && std::count(supported.get(), supported.get() + count, false) > 0;
  return isDeclined ? Stage::Declined : Stage::Compiling;
}

}  // namespace

Result<CompiledCase> CompiledCase::create(const Job& job, const Case& each,
                                          const std::string& cacheFolder, Stage& stage) {
  const auto& library = job.library;
  NNSL_ASSIGN(auto model, consumer::BuiltModel::build(library, each.model));
  stage = Stage::Compiling;
  NNSL_ASSIGN(auto compilation,
              NNSL_SL_CREATE(library, Compilation, createForDevices, model.handle(),
                             job.devices.data(), job.devices.size()));
  const uint8_t token[kCacheTokenSize]{};
  if (!cacheFolder.empty())
    NNSL_TRY(NNSL_SL_CALL(library, Compilation_setCaching, compilation.get(), cacheFolder.c_str(),
                          token));
  const auto finished = NNSL_SL_CALL(library, Compilation_finish, compilation.get());
  if (!finished.ok()) {
    stage = stageOfFailedCompilation(job, model);
    return finished.error();
  }
  stage = Stage::Running;
  return CompiledCase(job.library, each, std::move(model), std::move(compilation));
}

Result<consumer::Handle<abi::Execution>> CompiledCase::createExecution() {
  NNSL_ASSIGN(auto execution, NNSL_SL_CREATE(library_, Execution, create, compilation_.get()));
  for (size_t position = 0; position < case_.inputs.size(); ++position) {
    const std::vector<uint8_t>& bytes = case_.inputs[position].bytes;
    const Argument input{bytes.empty() ? nullptr : const_cast<uint8_t*>(bytes.data()), bytes.size(),
                         case_.inputs[position].shape, nullptr};
    NNSL_TRY(consumer::setArgument(library_, execution.get(), true, position, case_.input(position),
                                   input));
  }
  for (size_t position = 0; position < buffers_.size(); ++position) {
    const Argument output{buffers_[position].data(), buffers_[position].size(),
                          case_.output(position).shape, nullptr};
    NNSL_TRY(consumer::setArgument(library_, execution.get(), false, position,
                                   case_.output(position), output));
  }
  return execution;
}

Result<Nanos> CompiledCase::runOnce() {
  // Each run may reveal the size of only one more output.
  for (size_t tries = 0; tries <= shapes_.size(); ++tries) {
    for (size_t position = 0; position < shapes_.size(); ++position) {
      NNSL_ASSIGN(const size_t size,
                  checkedByteSize(case_.output(position).type, shapes_[position].shape));
      buffers_[position].resize(std::max<size_t>(size, 1));
    }
    const Nanos start = now();
    NNSL_ASSIGN(const auto execution, createExecution());
    const auto computed = NNSL_SL_CALL(library_, Execution_compute, execution.get());
    NNSL_ASSIGN(shapes_,
                consumer::readOutputShapes(library_, execution.get(), buffers_.size(), computed));
    if (computed.ok()) return now() - start;
  }
  return badData("the outputs grow at every run");
}

void CompiledCase::spoilOutputs(const std::vector<std::vector<uint8_t>>& expected) {
  for (size_t position = 0; position < buffers_.size(); ++position) {
    // An empty output has a buffer of one byte, which no run writes.
    if (shapes_[position].shape.count() == 0) continue;
    buffers_[position] = expected[position];
    for (uint8_t& byte : buffers_[position]) byte = ~byte;
  }
}

void CompiledCase::putOutputs(wire::Writer& out) const {
  for (size_t position = 0; position < shapes_.size(); ++position) {
    out.putShape(shapes_[position].shape);
    out.putList(buffers_[position]);
  }
}

CompiledCase::CompiledCase(consumer::SupportLibrary library, const Case& each,
                           consumer::BuiltModel model,
                           consumer::Handle<abi::Compilation> compilation)
    : library_(library),
      case_(each),
      model_(std::move(model)),
      compilation_(std::move(compilation)),
      buffers_(each.outputs.size()) {
  for (size_t position = 0; position < buffers_.size(); ++position)
    shapes_.push_back({each.output(position).shape, false});
}

Result<CompiledCase> compileAndRun(const Job& job, const Case& each, const std::string& cacheFolder,
                                   Answer& answer) {
  const Nanos start = now();
  NNSL_ASSIGN(CompiledCase compiled, CompiledCase::create(job, each, cacheFolder, answer.stage));
  answer.findings.put(now() - start);
  NNSL_ASSIGN(const Nanos duration, compiled.runOnce());
  answer.findings.put(duration);
  return compiled;
}

}  // namespace nnsl::probe
