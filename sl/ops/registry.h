// What the declarations of all operations answer.
#pragma once

#include "ops/definition.h"

namespace nnsl {

// `type` is one of NNAPI's operations.
const Definition& definitionOf(OperationType type);

// Checks an operation's code, and its operands' counts, types and ranks as far as they are
// declared. Returns the form that it is called in.
Result<const Form*> validateOperation(const Operands& op);

// What the form says of one of an operation's inputs.
const OperandSpec& inputSpec(const Operands& op, const Form& form, size_t index);

// Whether shape inference reads the input's value.
bool isParameter(const Operands& op, const Form& form, size_t index);

// Finds what is wrong whatever the shapes: an omitted input that is needed, or scales at odds.
Result<void> checkOperands(const Operands& op, const Form& form);

// Computes the outputs' shapes. The inputs' shapes and the parameters' values must be known.
Result<void> inferOutputShapes(const Operands& op, const Form& form, Span<Shape> outputs);

// Checks a computed shape against what the model or its caller declared.
Result<void> checkOutputShape(size_t index, const Shape& declared, const Shape& computed);

}  // namespace nnsl
