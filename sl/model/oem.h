// NNAPI's OEM operand types and OEM operation, whose meaning each vendor was free to choose. They
// are deprecated, and the AIDL HAL cannot carry them. A model may still have them, and it is then
// unsupported on every device.
#pragma once

#include "nnsl/codes.h"

namespace nnsl {

constexpr auto kOemScalar = static_cast<OperandType>(10000);
constexpr auto kOemTensor = static_cast<OperandType>(10001);
constexpr auto kOemOperation = static_cast<OperationType>(10000);

}  // namespace nnsl
