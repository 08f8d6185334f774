// What the tuned kernels share, and the functions that create them.
#pragma once

#include <functional>

#include "backends/cpu/kernel.h"
#include "backends/cpu/tuned/elements/element_loops.h"
#include "backends/cpu/tuned/matrix/loops.h"
#include "backends/cpu/tuned/thread_pool.h"
#include "ops/activation.h"

namespace nnsl::cpu {

// The inner loops and the threads that a kernel runs with.
struct Machine {
  const ElementLoops& elements;
  ThreadPool& threads;
  const MatrixLoops& matrix;
  // The fastest loops that widen bytes to int16. Only those can read weights without packing them.
  const MatrixLoops& wideningMatrix;
  // The product in float16 arithmetic. It is null unless the processor has that and the model
  // allows it.
  const ProductLoops* halves;
  // Whether a float layer with 8-bit weights rounds its input to 8 bits. That needs a dot product
  // of bytes, and the caller's consent.
  bool quantizesDynamically = false;

  const LayerLoops& matrixLoopsFor(const Tensor& tensor) const {
    return isQuant8(tensor.type) ? *matrix.bytes : *matrix.floats;
  }

  // Returns the number of tasks to split a job into. `work` is its cost, counted in multiply-adds
  // of a matrix product.
  size_t tasksFor(size_t work) const {
    // Handing a task to another core costs about this many instructions.
    constexpr size_t kSmallestTask = 1500;
    const size_t factorsPerStep = matrix.dotFactors;
    if (threads.size() == 1 || work < 2 * kSmallestTask * elements.lanes * factorsPerStep) return 1;
    const size_t worthwhile = work / (kSmallestTask * elements.lanes * factorsPerStep);
    // In a large job each thread gets two tasks, so that a fast core can steal from a slow one.
    return worthwhile >= 32 * threads.size() ? 2 * threads.size()
                                             : std::min(worthwhile, threads.size());
  }

  // Splits `count` items, each of which costs `work`, into ranges. Calls `visit(first, end,
  // thread)` for each range, in parallel.
  template <typename Visit>
  void forRanges(size_t count, size_t work, const Visit& visit) const {
    const size_t tasks = std::min(count, tasksFor(count * work));
    threads.run(tasks, [&](size_t task, size_t thread) {
      visit(count * task / tasks, count * (task + 1) / tasks, thread);
    });
  }
};

using TunedKernelPtr = std::unique_ptr<TunedKernel>;

// Each of these returns null for a case that its kernel does not cover.
TunedKernelPtr tuneMatrixOperation(const Operands& op, const Machine& machine, WeightStore& store);
TunedKernelPtr tuneElementOperation(const Operands& op, const Machine& machine);

// Wraps a function of the call as a kernel.
template <typename Function>
TunedKernelPtr kernelOf(Function function, bool worksInPlace = false) {
  struct Kernel : TunedKernel {
    Kernel(Function given, bool inPlace) : function(std::move(given)), isInPlace(inPlace) {}
    void run(const KernelCall& call) const override { function(call); }
    bool worksInPlace() const override { return isInPlace; }
    Function function;
    bool isInPlace;
  };
  return std::make_unique<Kernel>(std::move(function), worksInPlace);
}

inline ByteCoding codingOf(const Tensor& tensor) {
  const uint8_t flip = types::kUint8.contains(tensor.type) ? 0 : 0x80;
  return {flip, static_cast<uint8_t>(tensor.zeroPoint + flip)};
}

// Returns what must be XORed into an unsigned byte for a dot product of quads to read it.
inline uint8_t quadFlip(const MatrixLoops& loops) {
  return loops.dotForm == DotForm::SignedQuads ? 0x80 : 0;
}

}  // namespace nnsl::cpu
