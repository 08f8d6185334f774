// The small models on which the rule tests run. They use the operations that an accelerator is most
// likely to support.
#pragma once

#include "conformance/case.h"

namespace nnsl::conformance {

// The types for which VTS repeats its memory domain tests.
constexpr OperandType kRuleTestTypes[] = {OperandType::TENSOR_FLOAT32, OperandType::TENSOR_FLOAT16,
                                          OperandType::TENSOR_QUANT8_ASYMM,
                                          OperandType::TENSOR_QUANT8_ASYMM_SIGNED};

// Returns a tensor of one of those types, with the shape [1, 4, 4, 8]. A test may change it before
// it makes a model from it.
Operand smallTensor(OperandType type);

// Returns a case with `lanes` independent 1x1 convolutions. Lane n reads input n and writes output
// n, both declared as `tensor`, and moves each value `shift` channels along, which every type can
// do exactly. If the tensor's batch size is unknown, the case's values have a batch of 1.
Case convolutionCase(const Operand& tensor, uint32_t lanes = 1, uint32_t shift = 1);

// Returns a model of one ADD of two inputs that are declared as `tensor`. If `takesActivation` is
// true, the fused activation is a third input.
std::shared_ptr<ModelDraft> additionModel(const Operand& tensor, bool takesActivation = false);

// These return a constant: an INT32, and a TENSOR_INT32 of rank 1.
Operand integerScalar(int32_t value);
Operand integerList(const std::vector<int32_t>& values);

// Returns a model of one operation, which reads the model's input and then the constants.
std::shared_ptr<ModelDraft> singleOperationModel(OperationType type, const Operand& input,
                                                 const std::vector<Operand>& constants,
                                                 const Operand& output);

}  // namespace nnsl::conformance
