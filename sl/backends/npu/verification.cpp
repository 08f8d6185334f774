// Decides whether an NPU's outputs differ from nnsl-ref's by more than rounding can explain.
//
// No fixed tolerance can do that for a whole network: one that is right may end 20 steps off, since
// each layer magnifies the rounding of those before it, while 20 steps after one layer are a fault.
// So the model itself is asked. nnsl-ref runs it again on inputs that are nudged by about as much
// as a rounding error, and the NPU may differ by a few times as much as that moves the outputs.
#include "backends/npu/verification.h"

#include <cmath>

#include "backends/npu/seeded_inputs.h"
#include "base/settings.h"
#include "model/judge.h"

namespace nnsl::npu {
namespace {

using namespace types;

// Any 8-bit output may be this far off, as in AOSP's tests of one operation.
constexpr unsigned kSteps = 3;
// The NPU may differ by this many times as much as the largest effect of a nudge.
constexpr double kMargin = 4;
// nnsl-ref is slow, so it runs on nudged inputs only until the NPU's difference is explained.
constexpr int kMostNudges = 8;
// A float input is nudged by up to this share of itself. An NPU rounds in every layer, and a nudge
// acts only once, so these are several times the precision of float32, and of float16 or 8 bits.
constexpr double kFineNudge = 0x1p-13, kCoarseNudge = 0x1p-7;
constexpr double kLargestHalf = 65504;

// How far two tensors are apart: at the worst element, and as a root mean square over all.
struct Distance {
  double largest = 0, typical = 0;
};

Result<TensorBytes> runOn(Runner& runner, const Model& model, TensorBytes inputs) {
  Request request;
  Outcome outcome;
  TensorBytes outputs;
  for (size_t position = 0; position < inputs.size(); ++position) {
    request.inputs.push_back({inputs[position].data(), inputs[position].size(),
                              model.tensors()[model.inputs()[position]].shape, nullptr});
  }
  for (const uint32_t operand : model.outputs()) {
    const Tensor& tensor = model.tensors()[operand];
    std::vector<uint8_t>& bytes = outputs.emplace_back(tensor.byteSize());
    request.outputs.push_back({bytes.data(), bytes.size(), tensor.shape, nullptr});
    outcome.outputs.push_back({tensor.shape});
  }
  NNSL_TRY(runner.run(request, outcome));
  return outputs;
}

class Verifier {
 public:
  Verifier(const Model& model, Runner& npu, Runner& reference)
      : model_(model), npu_(npu), reference_(reference), isCoarse_(model.draft().relaxed) {
    for (const Tensor& tensor : model.tensors())
      isCoarse_ |= (kFloat16 | kQuant8).contains(tensor.type) && !tensor.data;
    for (uint32_t operation = 0; operation < model.operations().size(); ++operation) {
      const Operands op = model.operandsOf(operation);
      if (op.type() == OperationType::DEQUANTIZE && !op.in(0).data)
        dequantizedStep_ = std::max<double>(dequantizedStep_, op.in(0).scale);
    }
  }

  Result<void> check(const LoweredGraph& graph, Pattern pattern) {
    const TensorBytes inputs = seededInputs(model_, graph, pattern, random_);
    NNSL_ASSIGN(const TensorBytes expected, runOn(reference_, model_, inputs));
    NNSL_ASSIGN(const TensorBytes seen, runOn(npu_, model_, inputs));
    std::vector<Distance> effects(expected.size());
    int nudges = 0;
    for (size_t position = 0; position < expected.size(); ++position) {
      const Distance error = distance(position, seen[position], expected[position]);
      const double slack = slackFor(position, expected[position]);
      const Distance& effect = effects[position];
      while (error.largest > slack + kMargin * effect.largest ||
             error.typical > slack + kMargin * effect.typical) {
        if (nudges++ == kMostNudges) return describe(position, error, effect, slack);
        NNSL_TRY(addEffectOfNudge(inputs, expected, effects));
      }
    }
    return {};
  }

 private:
  const Tensor& output(size_t position) const {
    return model_.tensors()[model_.outputs()[position]];
  }

  // Seeded inputs can lie outside a model's domain, as with the logarithm of a negative number.
  // NNAPI does not say what a device then gives, so such elements are left out.
  bool isDefined(double expected) const {
    return isCoarse_ ? std::fabs(expected) < kLargestHalf : std::isfinite(expected);
  }

  Distance distance(size_t position, const std::vector<uint8_t>& seen,
                    const std::vector<uint8_t>& expected) const {
    const Tensor& tensor = output(position);
    Distance found;
    for (size_t index = 0; index < tensor.count(); ++index) {
      const double wanted = elementAt(tensor.type, expected.data(), index);
      if (kFloat.contains(tensor.type) && !isDefined(wanted)) continue;
      const double gap = std::fabs(elementAt(tensor.type, seen.data(), index) - wanted);
      found.largest = std::isnan(gap) ? INFINITY : std::max(found.largest, gap);
      found.typical += gap * gap / tensor.count();
    }
    found.typical = std::isinf(found.largest) ? INFINITY : std::sqrt(found.typical);
    return found;
  }

  // Returns the difference that the last operation alone may make.
  double slackFor(size_t position, const std::vector<uint8_t>& expected) const {
    const Tensor& tensor = output(position);
    const Tolerance tolerance = layerTolerance(tensor.type, tensor.scale, isCoarse_, kSteps);
    if (!kFloat.contains(tensor.type)) return tolerance.absolute;
    const double largest =
        distance(position, std::vector<uint8_t>(expected.size()), expected).largest;
    return tolerance.absolute + (tolerance.relative + tolerance.ofLargest) * largest +
           kSteps * dequantizedStep_;
  }

  Result<void> addEffectOfNudge(const TensorBytes& inputs, const TensorBytes& expected,
                                std::vector<Distance>& effects) {
    const double share = isCoarse_ ? kCoarseNudge : kFineNudge;
    NNSL_ASSIGN(const TensorBytes moved,
                runOn(reference_, model_, nudged(model_, inputs, share, random_)));
    for (size_t position = 0; position < effects.size(); ++position) {
      const Distance effect = distance(position, moved[position], expected[position]);
      effects[position].largest = std::max(effects[position].largest, effect.largest);
      effects[position].typical = std::max(effects[position].typical, effect.typical);
    }
    return {};
  }

  Error describe(size_t position, const Distance& error, const Distance& effect,
                 double slack) const {
    const Tensor& tensor = output(position);
    const char* unit = kQuant8.contains(tensor.type) ? " steps" : "";
    return opFailed("output ", position, " (", tensor.type, " ", tensor.shape, ") is up to ",
                    error.largest, unit, " from nnsl-ref's, and typically ", error.typical,
                    ", where rounding explains ", slack + kMargin * effect.largest, " and ",
                    slack + kMargin * effect.typical, "; `nnsl compare` finds the operation");
  }

  const Model& model_;
  Runner &npu_, &reference_;
  // Whether the model computes in anything less precise than float32.
  bool isCoarse_;
  // The largest step of an 8-bit tensor that the model turns into floats.
  double dequantizedStep_ = 0;
  std::mt19937 random_;
};

Result<void> compareWithReference(const std::shared_ptr<const Model>& model,
                                  const LoweredGraph& graph, const Program& program) {
  NNSL_ASSIGN(const auto device, openReference());
  NNSL_ASSIGN(const auto referenceProgram, device->prepare(model, {}));
  NNSL_ASSIGN(const auto reference, referenceProgram->createRunner());
  NNSL_ASSIGN(const auto npu, program.createRunner());
  Verifier verifier(*model, *npu, *reference);
  NNSL_TRY(verifier.check(graph, Pattern::Noise));
  return verifier.check(graph, Pattern::Patches);
}

}  // namespace

Result<void> verify(const std::shared_ptr<const Model>& model, const LoweredGraph& graph,
                    const Program& program) {
  const auto verified = compareWithReference(model, graph, program);
  if (verified.ok()) return {};
  return opFailed(settings::kVerify.variable(),
                  " rejects what the NPU computes on seeded inputs: ", verified.error().message);
}

}  // namespace nnsl::npu
