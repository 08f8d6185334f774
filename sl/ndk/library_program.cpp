// Turns the runtime's compilations and requests into calls of a support library's table.
#include "ndk/library_program.h"

#include "consumer/device_info.h"
#include "consumer/execution.h"
#include "ops/registry.h"

namespace nnsl::ndk {
namespace {

using consumer::BuiltModel;
using consumer::Handle;
using consumer::SupportLibrary;

// A timeout of 0 would mean none, so a deadline that has passed gives the shortest one.
Nanos timeoutFor(Nanos deadline) {
  return std::max<Nanos>(deadline - std::min(deadline, now()), 1);
}

std::vector<LibraryProgram::Parameter> findFixedParameters(const Model& model) {
  std::vector<LibraryProgram::Parameter> parameters;
  for (const auto* indices : {&model.inputs(), &model.outputs()}) {
    for (const uint32_t index : *indices) {
      const Operand& operand = model.draft().operands[index];
      if (!isFullySpecified(operand.type, operand.shape)) return {};
      parameters.push_back({&operand, operand.shape.count() * elementSize(operand.type)});
    }
  }
  return parameters;
}

// Each run is an execution of its own in the library. A request does not say whether its buffers
// are still those of the last one, and a library may hold on to what it has learned about them.
class LibraryRunner : public Runner {
 public:
  explicit LibraryRunner(const LibraryProgram& program)
      : program_(program),
        library_(program.library()),
        model_(program.model()),
        imported_(library_) {}

  Result<void> run(const Request& request, Outcome& outcome) override {
    NNSL_ASSIGN(const auto owned,
                NNSL_SL_CREATE(library_, Execution, create, program_.compilation()));
    abi::Execution* execution = owned.get();
    NNSL_TRY(setArguments(execution, request));
    NNSL_TRY(setLimits(execution, request));
    NNSL_TRY(readShapes(execution, NNSL_SL_CALL(library_, Execution_compute, execution), request,
                        outcome));
    // A library that cannot tell the time has still done the work.
    if (request.measureTiming &&
        !NNSL_SL_CALL(library_, Execution_getDuration, execution,
                      static_cast<int32_t>(DurationCode::OnHardware), &outcome.hardwareTime)
             .ok()) {
      outcome.hardwareTime = kUnknownDuration;
    }
    return {};
  }

 private:
  Result<void> setArguments(abi::Execution* execution, const Request& request) {
    imported_.dropFreed();
    const ModelDraft& draft = program_.draft();
    for (size_t position = 0; position < draft.inputs.size(); ++position) {
      NNSL_TRY(set(execution, true, position, draft.operands[draft.inputs[position]],
                   request.inputs.empty() ? unusedInput_ : request.inputs[position]));
    }
    for (size_t position = 0; position < draft.outputs.size(); ++position) {
      NNSL_TRY(set(execution, false, position, draft.operands[draft.outputs[position]],
                   request.outputs[position]));
    }
    return {};
  }

  Result<void> set(abi::Execution* execution, bool isInput, size_t position, const Operand& operand,
                   Argument argument) {
    // Padding is cut off here, so that the library need not allow it.
    if (!argument.omitted() && isFullySpecified(operand.type, argument.shape))
      argument.length = argument.shape.count() * elementSize(operand.type);
    // An empty tensor has no bytes to pass, and NNAPI cannot tell its shape from an unknown one.
    NNSL_CHECK(argument.omitted() || argument.length > 0, "input ", position,
               " is empty, and a support library cannot be given an empty input");
    if (!argument.memory || argument.memory->fd() < 0)
      return consumer::setArgument(library_, execution, isInput, position, operand, argument);
    NNSL_ASSIGN(const abi::Memory* memory, imported_.find(argument.memory));
    return consumer::setArgument(library_, execution, isInput, position, operand, argument, memory,
                                 argument.data - argument.memory->data());
  }

  Result<void> setLimits(abi::Execution* execution, const Request& request) const {
    if (request.measureTiming)
      NNSL_TRY(NNSL_SL_CALL(library_, Execution_setMeasureTiming, execution, true));
    if (request.deadline != kNever)
      NNSL_TRY(
          NNSL_SL_CALL(library_, Execution_setTimeout, execution, timeoutFor(request.deadline)));
    if (model_.subgraphs().empty()) return {};
    return NNSL_SL_CALL(library_, Execution_setLoopTimeout, execution, request.loopTimeout);
  }

  // Reads the shapes that the caller has left open. The library is held to those that are known.
  Result<void> readShapes(abi::Execution* execution, const Result<void>& computed,
                          const Request& request, Outcome& outcome) const {
    const auto isDeclared = [&](uint32_t index) {
      const Operand& operand = model_.draft().operands[index];
      return isFullySpecified(operand.type, operand.shape);
    };
    if (std::all_of(model_.outputs().begin(), model_.outputs().end(), isDeclared)) return computed;
    NNSL_ASSIGN(const auto shapes,
                readOutputShapes(library_, execution, request.outputs.size(), computed));
    for (size_t position = 0; position < shapes.size(); ++position) {
      const uint32_t index = model_.outputs()[position];
      const Argument& output = request.outputs[position];
      const Shape& shape = shapes[position].shape;
      NNSL_TRY(checkedByteSize(model_.tensors()[index].type, shape));
      if (computed.ok() && !output.omitted())
        NNSL_TRY(checkOutputShape(position, output.shape, shape));
      if (!model_.hasStaticShape(index)) outcome.outputs[position] = shapes[position];
    }
    const auto isSufficient = [](const OutputShape& output) { return output.isSufficient; };
    // An error about a buffer that is known to be large enough must not turn into a success.
    if (std::all_of(outcome.outputs.begin(), outcome.outputs.end(), isSufficient)) return computed;
    return {};
  }

  const LibraryProgram& program_;
  const SupportLibrary& library_;
  const Model& model_;
  ImportedMemories imported_;
  float unusedValue_ = 0;
  const Argument unusedInput_{
      reinterpret_cast<uint8_t*>(&unusedValue_), sizeof(float), {1}, nullptr};
};

}  // namespace

LibraryProgram::LibraryProgram(SupportLibrary library, std::shared_ptr<const Model> model,
                               BuiltModel built, Handle<abi::Compilation> compilation)
    : library_(library),
      model_(std::move(model)),
      built_(std::move(built)),
      compilation_(std::move(compilation)),
      fixedParameters_(findFixedParameters(*model_)),
      imported_(library) {}

Result<std::unique_ptr<Runner>> LibraryProgram::createRunner() const {
  return std::make_unique<LibraryRunner>(*this);
}

Result<const abi::Memory*> LibraryProgram::import(
    const std::shared_ptr<const Memory>& memory) const {
  // A thread of the parent may have held the mutex at the fork.
  if (!owner_.isThisOne()) return badState("the model was compiled before the process was forked");
  const std::lock_guard lock(mutex_);
  return imported_.find(memory);
}

Result<BuiltModel> buildInLibrary(const SupportLibrary& library, const Model& model) {
  if (!model.inputs().empty())
    return BuiltModel::build(library, {model.shared_from_this(), &model.draft()});
  // A part of a model may read only constants, but NNAPI demands an input. It gets one to ignore.
  const auto draft = std::make_shared<ModelDraft>(model.draft());
  draft->inputs.push_back(draft->operands.size());
  Operand& input = draft->operands.emplace_back();
  input.shape = {1};
  input.lifetime = Lifetime::Input;
  return BuiltModel::build(library, draft);
}

Result<std::unique_ptr<Program>> compileInLibrary(const SupportLibrary& library,
                                                  const abi::Device* device,
                                                  std::shared_ptr<const Model> model,
                                                  const CompileOptions& options) {
  NNSL_ASSIGN(auto built, buildInLibrary(library, *model));
  NNSL_ASSIGN(auto owned, built.createCompilation(device));
  abi::Compilation* compilation = owned.get();
  NNSL_TRY(NNSL_SL_CALL(library, Compilation_setPreference, compilation,
                        static_cast<int32_t>(options.preference)));
  NNSL_TRY(NNSL_SL_CALL(library, Compilation_setPriority, compilation,
                        static_cast<int>(options.priority)));
  if (options.deadline != kNever)
    NNSL_TRY(
        NNSL_SL_CALL(library, Compilation_setTimeout, compilation, timeoutFor(options.deadline)));
  if (const CacheFiles* cache = options.cache;
      cache && cache->model.size() + cache->data.size() > 0) {
    const auto modelFiles = consumer::descriptorsOf(cache->model),
               dataFiles = consumer::descriptorsOf(cache->data);
    NNSL_TRY(NNSL_SL_CALL(library, Compilation_setCachingFromFds, compilation, modelFiles.data(),
                          modelFiles.size(), dataFiles.data(), dataFiles.size(),
                          cache->token.data()));
  }
  NNSL_TRY(NNSL_SL_CALL(library, Compilation_finish, compilation));
  return std::make_unique<LibraryProgram>(library, std::move(model), std::move(built),
                                          std::move(owned));
}

}  // namespace nnsl::ndk
