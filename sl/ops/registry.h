// What the declarations of all operations answer.
#pragma once

#include "ops/definition.h"

namespace nnsl {

// Null for an operation that nnsl does not implement.
const Definition* findDefinition(OperationType type);

// Checks an operation's operand counts, types and ranks, as far as they are declared, and returns
// the form that it is called in: null for an operation without a definition.
Result<const Form*> validateOperation(const Operands& op);

// Whether each input that shape inference reads has its value, or is omitted.
bool hasParameterValues(const Operands& op, const Form& form);

// Computes the outputs' shapes, and checks them against those that `op` declares. The inputs'
// shapes and the parameters' values must be known.
Result<void> inferOutputShapes(const Operands& op, const Form& form, Span<Shape> outputs);

}  // namespace nnsl
