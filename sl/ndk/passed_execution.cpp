// Decides which calls go straight to the library, and hands an execution over to the runtime.
#include "ndk/passed_execution.h"

#include <sys/mman.h>

#include <typeinfo>

namespace nnsl::ndk {
namespace {

using runtime::ExecutionMode;
using runtime::Side;

// Whether a caller's type says exactly what the model does.
bool repeats(const abi::OperandType& type, const Operand& operand) {
  if (type.type != static_cast<int32_t>(operand.type) || type.scale != operand.scale ||
      type.zeroPoint != operand.zeroPoint || type.dimensionCount != operand.shape.rank() ||
      (type.dimensionCount == 0) != (type.dimensions == nullptr)) {
    return false;
  }
  for (uint32_t axis = 0; axis < type.dimensionCount; ++axis) {
    if (type.dimensions[axis] != operand.shape[axis]) return false;
  }
  return true;
}

// Whether the library has a function, and takes the call. If it does not, the runtime will make its
// own attempt at each run, and report that failure as any other.
template <typename Function, typename... Arguments>
bool accepts(Function function, Arguments... arguments) noexcept {
  int code = -1;
  if (function) ignoringExceptions([&] { code = function(arguments...); });
  return code == 0;
}

}  // namespace

const LibraryProgram* findPassable(const runtime::Compilation& compilation) {
  // The class is final and private to this library, so it has one type_info. A dynamic_cast would
  // also compare names, which adds a few percent to a small execution.
  const Program& program = compilation.program();
  if (&typeid(program) != &typeid(LibraryProgram)) return nullptr;
  const auto& found = static_cast<const LibraryProgram&>(program);
  return found.fixedParameters().empty() ? nullptr : &found;
}

BurstHandle::BurstHandle(std::shared_ptr<const runtime::Compilation> compiled)
    : abi::Burst{std::move(compiled)} {
  const LibraryProgram* program = findPassable(*compilation);
  if (!program || !program->library().table().Execution_burstCompute) return;
  auto created = NNSL_SL_CREATE(program->library(), Burst, create, program->compilation());
  if (created.ok()) inLibrary = std::move(*created);
}

PassedExecution::PassedExecution(std::shared_ptr<const runtime::Compilation> compilation,
                                 const LibraryProgram& program)
    : compilation_(std::move(compilation)),
      program_(program),
      table_(program.library().table()),
      unsetCount_(program.fixedParameters().size()) {
  isPassed = true;
  if (unsetCount_ > fewBuffers_.size()) manyBuffers_ = std::make_unique<Buffer[]>(unsetCount_);
  buffers_ = {manyBuffers_ ? manyBuffers_.get() : fewBuffers_.data(), unsetCount_};
  abi::Execution* created = nullptr;
  if (table_.Execution_free && table_.Execution_compute &&
      accepts(table_.Execution_create, program.compilation(), &created)) {
    inLibrary_ = {created, table_.Execution_free};
    return;
  }
  execution = std::make_shared<runtime::Execution>(compilation_);
  state_ = State::HandedOver;
}

bool PassedExecution::passReusable(bool reusable) {
  if (state() != State::Preparing ||
      !accepts(table_.Execution_setReusable, inLibrary_.get(), reusable)) {
    return false;
  }
  isReusable_ = reusable;
  return true;
}

// Padding is cut off each argument, so that the library need not allow it.
bool PassedExecution::passPadding(bool allowed) {
  if (state() != State::Preparing || unsetCount_ < buffers_.size()) return false;
  allowsPadding_ = allowed;
  return true;
}

// Returns an argument's place in buffers_, if it is yet to be set and the call fits the model.
inline PassedExecution::Buffer* PassedExecution::findUnset(Side side, int32_t position,
                                                           const abi::OperandType* type,
                                                           size_t length) const {
  if (state() != State::Preparing || position < 0) return nullptr;
  const size_t index = position + (side == Side::Input ? 0 : inputCount());
  if (index >= (side == Side::Input ? inputCount() : buffers_.size()) || buffers_[index].data)
    return nullptr;
  const auto& [operand, size] = program_.fixedParameters()[index];
  const bool isPadded = allowsPadding_ && length > size && length <= kMaxOperandBytes;
  if ((length != size && !isPadded) || (type && !repeats(*type, *operand))) return nullptr;
  return &buffers_[index];
}

bool PassedExecution::passArgument(Side side, int32_t position, const abi::OperandType* type,
                                   const void* data, size_t length) {
  Buffer* buffer = findUnset(side, position, type, length);
  if (!buffer || !data) return false;
  auto* bytes = static_cast<uint8_t*>(const_cast<void*>(data));
  const auto set = [&](auto function) {
    return accepts(function, inLibrary_.get(), position, type, bytes, tensorSize(buffer));
  };
  if (!(side == Side::Input ? set(table_.Execution_setInput) : set(table_.Execution_setOutput)))
    return false;
  buffer->data = bytes;
  buffer->length = length;
  --unsetCount_;
  return true;
}

bool PassedExecution::passArgument(Side side, int32_t position, const abi::OperandType* type,
                                   const abi::Memory* memory, size_t offset, size_t length) {
  Buffer* buffer = findUnset(side, position, type, length);
  if (!buffer || !memory || !memory->plain || memory->plain->fd() < 0) return false;
  const auto imported = guarded([&]() -> Result<const abi::Memory*> {
    NNSL_TRY(
        memory->plain->checkRange(offset, length, side == Side::Input ? PROT_READ : PROT_WRITE));
    return program_.import(memory->plain);
  });
  const auto function = side == Side::Input ? table_.Execution_setInputFromMemory
                                            : table_.Execution_setOutputFromMemory;
  if (!imported.ok() ||
      !accepts(function, inLibrary_.get(), position, type, *imported, offset, tensorSize(buffer))) {
    return false;
  }
  *buffer = {memory->plain->data() + offset, length, memory->plain};
  --unsetCount_;
  return true;
}

int PassedExecution::compute(const BurstHandle* burst) noexcept {
  const Nanos start = program_.isTraced() ? now() : 0;
  int code = static_cast<int>(ResultCode::OP_FAILED);
  ignoringExceptions([&] {
    code = burst && burst->inLibrary
               ? table_.Execution_burstCompute(inLibrary_.get(), burst->inLibrary.get())
               : table_.Execution_compute(inLibrary_.get());
  });
  if (code != 0 || program_.isTraced()) return finish(burst, code, start);
  state_.store(State::Succeeded, std::memory_order_release);
  return 0;
}

// Ends a run that has failed or is traced.
[[gnu::noinline]] int PassedExecution::finish(const BurstHandle* burst, int code,
                                              Nanos start) noexcept {
  const ExecutionMode mode = burst ? ExecutionMode::Burst : ExecutionMode::Sync;
  const auto result = guarded([&]() -> Result<void> {
    Result<void> computed;
    if (code != 0) {
      computed = program_.library().failure(
          burst && burst->inLibrary ? "Execution_burstCompute" : "Execution_compute", code);
    }
    if (program_.isTraced()) {
      const Nanos duration = now() - start;
      compilation_->reporter().executed(
          {computed.code(), compilation_->cacheUse(), duration, mode});
    }
    if (computed.ok() || !compilation_->fallsBackAfter(computed.code())) return computed;
    NNSL_ASSIGN(execution, repeatInRuntime());
    inLibrary_.reset();
    return execution->computeOnFallback(mode, computed.error());
  });
  state_ = execution ? State::HandedOver : result.ok() ? State::Succeeded : State::Failed;
  return result.ok() ? 0 : api::report(result.error());
}

const Shape* PassedExecution::computedShape(int32_t position) const {
  if (state() != State::Succeeded || position < 0) return nullptr;
  const size_t index = inputCount() + position;
  return index < buffers_.size() ? &program_.fixedParameters()[index].operand->shape : nullptr;
}

// Returns an execution of the runtime that has had the calls that were passed through.
Result<std::shared_ptr<runtime::Execution>> PassedExecution::repeatInRuntime() const {
  auto repeated = std::make_shared<runtime::Execution>(compilation_);
  NNSL_TRY(repeated->setReusable(isReusable_));
  NNSL_ASSIGN(runtime::Arguments * arguments, repeated->arguments());
  NNSL_TRY(arguments->allowPadding(allowsPadding_));
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const auto& [data, length, memory] = buffers_[index];
    const bool isInput = index < inputCount();
    const auto position = static_cast<int32_t>(isInput ? index : index - inputCount());
    if (data)
      NNSL_TRY(arguments->set({isInput ? Side::Input : Side::Output, position, {}}, data, length,
                              memory));
  }
  return repeated;
}

int PassedExecution::handOver() noexcept {
  const auto result = guarded([&]() -> Result<void> {
    const std::lock_guard lock(handOverMutex_);
    State before = state();
    if (before == State::HandedOver) return {};
    NNSL_ASSIGN(auto repeated, repeatInRuntime());
    if (before == State::Running || !state_.compare_exchange_strong(before, State::Running))
      return badState("the execution is running");
    if (before != State::Preparing) repeated->assumeDone(before == State::Succeeded);
    execution = std::move(repeated);
    inLibrary_.reset();
    state_ = State::HandedOver;
    return {};
  });
  return result.ok() ? 0 : api::report(result.error());
}

}  // namespace nnsl::ndk
