// Executions that go straight through to the support library that NNSL_LIBRARY names.
//
// If one device of that library has the whole model, and the model declares the shapes of its
// inputs and outputs, then an execution starts out as one of the library's own. Each call that is
// plainly valid goes to it, so the library binds a reusable execution's buffers only once.
//
// Any other call first hands the execution over to our runtime, which is given the arguments so
// far and keeps the execution from then on. NNAPI's rules for everything but the plain case, and
// all of its errors, therefore stay in one place.
#pragma once

#include "api/boundary.h"
#include "api/handles.h"
#include "ndk/library_program.h"

namespace nnsl::ndk {

// Returns the compilation's program if its executions can be passed through, and otherwise null.
const LibraryProgram* findPassable(const runtime::Compilation& compilation);

// Every burst of libneuralnetworks.so is one of these.
struct BurstHandle : abi::Burst {
  explicit BurstHandle(std::shared_ptr<const runtime::Compilation> compiled);

  // Null unless executions are passed through, and the library has bursts.
  consumer::Handle<abi::Burst> inLibrary{nullptr, nullptr};
};

// The base's `execution` is null until the execution has been handed over. Each function whose name
// starts with `pass` returns false, and changes nothing, if its call is for the runtime to answer.
class PassedExecution : public abi::Execution {
 public:
  // If the library cannot create an execution, this one is the runtime's from the start.
  PassedExecution(std::shared_ptr<const runtime::Compilation> compilation,
                  const LibraryProgram& program);

  // Returns null unless an execution's calls are still passed through.
  static PassedExecution* of(const abi::Execution* execution) {
    if (!execution || !execution->isPassed) return nullptr;
    auto* passed = static_cast<PassedExecution*>(const_cast<abi::Execution*>(execution));
    return passed->state() == State::HandedOver ? nullptr : passed;
  }

  bool passReusable(bool reusable);
  bool passPadding(bool allowed);
  bool passArgument(runtime::Side side, int32_t position, const abi::OperandType* type,
                    const void* data, size_t length);
  bool passArgument(runtime::Side side, int32_t position, const abi::OperandType* type,
                    const abi::Memory* memory, size_t offset, size_t length);

  // Moves to the Running state, after which compute() must be called.
  bool passStart() {
    State before = state();
    const bool hasRun = before == State::Succeeded || before == State::Failed;
    const bool isReady = hasRun ? isReusable_ : before == State::Preparing && unsetCount_ == 0;
    return isReady && state_.compare_exchange_strong(before, State::Running);
  }
  // Computes in the library, on its burst if there is one, and returns the result code. After a
  // failure, nnapi-reference takes over if the compilation allows it.
  int compute(const BurstHandle* burst) noexcept;

  bool belongsTo(const abi::Burst& burst) const { return burst.compilation == compilation_; }
  // The shape of an output after a successful run, and otherwise null.
  const Shape* computedShape(int32_t position) const;

  // Returns a result code, which is BAD_STATE while the library is computing.
  int handOver() noexcept;

 private:
  enum class State { Preparing, Running, Succeeded, Failed, HandedOver };

  // What the caller has set an argument to. `data` is null until it has.
  struct Buffer {
    uint8_t* data = nullptr;
    size_t length = 0;
    std::shared_ptr<const Memory> memory;
  };

  State state() const { return state_.load(std::memory_order_acquire); }
  size_t inputCount() const { return program_.model().inputs().size(); }
  Buffer* findUnset(runtime::Side side, int32_t position, const abi::OperandType* type,
                    size_t length) const;
  size_t tensorSize(const Buffer* buffer) const {
    return program_.fixedParameters()[buffer - buffers_.begin()].size;
  }
  int finish(const BurstHandle* burst, int code, Nanos start) noexcept;
  Result<std::shared_ptr<runtime::Execution>> repeatInRuntime() const;

  std::shared_ptr<const runtime::Compilation> compilation_;
  const LibraryProgram& program_;
  const abi::Table& table_;
  // The inputs and then the outputs. Most models have so few that they need no allocation.
  std::array<Buffer, 4> fewBuffers_;
  std::unique_ptr<Buffer[]> manyBuffers_;
  Span<Buffer> buffers_;
  size_t unsetCount_;
  bool isReusable_ = false, allowsPadding_ = false;
  std::atomic<State> state_{State::Preparing};
  // NNAPI lets several threads query a finished execution, and each may cause the handover.
  std::mutex handOverMutex_;
  // This comes last, so that it is freed before the memories that it uses.
  consumer::Handle<abi::Execution> inLibrary_{nullptr, nullptr};
};

// Calls a function that needs the execution to be the runtime's, such as one of the table.
template <typename Function, typename Execution, typename... Rest>
int callInRuntime(Function function, Execution* execution, Rest... rest) {
  if (PassedExecution* passed = PassedExecution::of(execution)) {
    if (const int code = passed->handOver()) return code;
  }
  return function(execution, rest...);
}

}  // namespace nnsl::ndk
