#pragma once

#include <deque>

#include "backends/cpu/kernel.h"
#include "model/model.h"
#include "ops/convolution.h"

namespace nnsl::cpu {

// The operations that a program runs, and its own view of the model's tensors.
class Schedule {
 public:
  struct Step {
    // The model's operation that it comes from, and what it reads and writes now.
    uint32_t origin;
    const Operation* operation;
    // Its outputs' shapes are found as it runs.
    bool isDynamic;
    // It is static, and none of its tensors is empty.
    bool isPlain;
    // It may no longer have the form that the model was validated in. It has no optional input.
    bool isRewritten = false;
    ReferenceKernel reference = nullptr;
    std::unique_ptr<TunedKernel> tuned = nullptr;
  };

  explicit Schedule(const Model& model);

  // Each of these leaves every output of the model as it was, bit for bit.
  void foldConstants();
  // A padding goes into the convolution after it, an activation into the operation before it, and a
  // DEQUANTIZE into the QUANTIZE after it.
  void fuse();
  // Gives another 8-bit type to the tensors that only kernels for either type see.
  void prefer(OperandType bytes);

  Operands operandsOf(const Step& step) const { return {tensors, *step.operation}; }
  bool isPort(uint32_t operand) const;

  // The model's, of which more may have data, and then new constants.
  std::vector<Tensor> tensors;
  std::vector<Step> steps;

 private:
  bool fold(const Step& step);
  bool absorb(Step& before, Step& after);
  bool absorbActivation(Step& before, const Step& after);
  bool absorbPadding(const Step& before, Step& after);
  Operation& rewrite(Step& step);
  void rewriteConvolution(Step& step, const Convolution& conv);
  uint32_t addScalar(OperandType type, int32_t value);

  const Model& model_;
  std::vector<AlignedBuffer> folded_;
  std::deque<Operation> rewritten_;
  std::deque<int32_t> scalars_;
};

}  // namespace nnsl::cpu
