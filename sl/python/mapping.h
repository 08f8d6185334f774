// Gives Python the mapping from TFLite's operators, which the external delegate uses too.
#pragma once

#include <pybind11/pybind11.h>

namespace nnsl::tflite {

// Adds `Mapping` and the lists of operators to the module. nnsl_native/core.pyi describes them.
void defineMapping(pybind11::module_& module);

}  // namespace nnsl::tflite
