// Converts between Python's tuples and the judge's structures.
#include "python/judge.h"

#include "model/judge.h"
#include "ops/operands.h"

namespace py = pybind11;

namespace nnsl::conformance {
namespace {

using ToleranceTerms = std::tuple<double, double, double>;

OperandType toOperandType(int32_t code) {
  if (code < 0 || code >= static_cast<int32_t>(OperandType::MODEL)) {
    throw py::value_error(concat("operand type ", code, " has no values to compare"));
  }
  return static_cast<OperandType>(code);
}

ToleranceTerms layerToleranceTerms(int32_t type, float scale, bool relaxed, unsigned steps) {
  const Tolerance tolerance = layerTolerance(toOperandType(type), scale, relaxed, steps);
  return {tolerance.absolute, tolerance.relative, tolerance.ofLargest};
}

std::pair<double, double> judgeBytes(int32_t type, std::string_view actual,
                                     std::string_view expected, const ToleranceTerms& terms) {
  if (actual.size() != expected.size()) throw py::value_error("the tensors differ in size");
  const auto [absolute, relative, ofLargest] = terms;
  const Judgement judgement =
      judge(toOperandType(type), reinterpret_cast<const uint8_t*>(actual.data()),
            {reinterpret_cast<const uint8_t*>(expected.data()), expected.size()},
            {absolute, relative, ofLargest});
  return {judgement.largestDifference, judgement.largestRatio};
}

}  // namespace

void defineJudge(py::module_& module) {
  module.def("layer_tolerance", layerToleranceTerms);
  module.def("judge", judgeBytes);
}

}  // namespace nnsl::conformance
