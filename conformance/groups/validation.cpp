// A valid model or request, broken in one way at a time, must be refused.
#include "conformance/groups/groups.h"

namespace nnsl::conformance {
namespace {

// Enough to meet each kind of operand, while a large model's test stays linear.
constexpr size_t kMostMutated = 12;

class ModelMutator {
 public:
  ModelMutator(const Target& target, const ModelDraft& model) : target_(target), model_(model) {}

  Result<void> mutateOperand(size_t index) const {
    const Operand& original = model_.operands[index];
    const auto refuses = [&](const char* fault, auto change) {
      return expectRefusal(concat("operand ", index, " ", fault),
                           [&](ModelDraft& model) { change(model.operands[index]); });
    };
    NNSL_TRY(refuses("is of no type", [](Operand& operand) {
      operand.type = OperandType(kOperandTypeCount + 100);
    }));
    NNSL_TRY(refuses("has a negative scale", [](Operand& operand) { operand.scale = -1; }));
    NNSL_TRY(refuses("has a zero point outside its type",
                     [](Operand& operand) { operand.zeroPoint = 1 << 16; }));
    if (!isTensor(original.type)) {
      NNSL_TRY(refuses("is a scalar with a shape", [](Operand& operand) { operand.shape = {1}; }));
    } else {
      NNSL_TRY(refuses("has a size that overflows",
                       [](Operand& operand) { operand.shape = {1u << 31, 1u << 31, 4}; }));
    }
    if (original.lifetime != Lifetime::Constant) return {};
    return refuses("has a value that is too long", [](Operand& operand) {
      const std::vector<uint8_t> longer(operand.value.size() + 4);
      operand.value = Bytes::copyOf(longer.data(), longer.size());
    });
  }

  Result<void> mutateOperation(size_t index) const {
    const uint32_t outside = model_.operands.size();
    const auto refuses = [&](const char* fault, auto change) {
      return expectRefusal(concat("operation ", index, " ", fault), [&](ModelDraft& model) {
        change(model.operations[index], model.operations);
      });
    };
    NNSL_TRY(refuses("is of no type", [](Operation& operation, auto&) {
      operation.type = OperationType(kOperationTypeCount + 100);
    }));
    NNSL_TRY(refuses("reads no operand",
                     [&](Operation& operation, auto&) { operation.inputs.at(0) = outside; }));
    NNSL_TRY(refuses("writes no operand",
                     [&](Operation& operation, auto&) { operation.outputs.at(0) = outside; }));
    NNSL_TRY(
        refuses("has no inputs", [](Operation& operation, auto&) { operation.inputs.clear(); }));
    NNSL_TRY(
        refuses("has no outputs", [](Operation& operation, auto&) { operation.outputs.clear(); }));
    NNSL_TRY(refuses("reads its own output", [](Operation& operation, auto&) {
      operation.inputs.at(0) = operation.outputs.at(0);
    }));
    NNSL_TRY(refuses("is there twice",
                     [](Operation operation, auto& all) { all.push_back(operation); }));
    return refuses("is missing", [&](Operation&, auto& all) { all.erase(all.begin() + index); });
  }

 private:
  // Building must fail, and not only compiling, which also fails for what is merely unsupported.
  Result<void> expectRefusal(const std::string& fault,
                             const std::function<void(ModelDraft&)>& mutate) const {
    const auto model = std::make_shared<ModelDraft>(model_);
    mutate(*model);
    const auto built = consumer::BuiltModel::build(target_.library, model);
    NNSL_CHECK(!built.ok(), "a model is accepted in which ", fault);
    NNSL_CHECK(built.error().code == ResultCode::BAD_DATA, "a model in which ", fault, " gives ",
               built.error().code, ", not BAD_DATA");
    return {};
  }

  const Target& target_;
  const ModelDraft& model_;
};

Result<void> mutateRequests(const Target& target, const Case& each, abi::Compilation* compilation) {
  const auto refuses = [&](const char* fault,
                           const std::function<Result<void>(Trial&)>& attempt) -> Result<void> {
    NNSL_ASSIGN(Trial trial, Trial::create(target, each, compilation));
    const ResultCode code = attempt(trial).code();
    NNSL_CHECK(code == ResultCode::BAD_DATA, "a request ", fault, " gives ", code,
               ", not BAD_DATA");
    return {};
  };
  NNSL_TRY(refuses("with no arguments", [](Trial& trial) { return trial.compute(); }));
  NNSL_TRY(refuses("with an output outside its memory", [](Trial& trial) {
    trial.output(0).offset = trial.memorySize();
    return trial.bindOutput(0);
  }));
  NNSL_TRY(refuses("for an input that the model lacks", [&](Trial& trial) {
    return NNSL_SL_CALL(target.library, Execution_setInput, trial.execution(), each.inputs.size(),
                        nullptr, nullptr, 0);
  }));
  if (each.inputs.at(0).bytes.size() < 2) return {};
  return refuses("with a short input", [&](Trial& trial) {
    trial.input(0).length = each.inputs[0].bytes.size() - 1;
    return trial.bindInput(0);
  });
}

Verdict validation(const Target& target, const Case& each) {
  if (each.expectsFailure) {
    const auto compiled = compile(target, each.model);
    if (!compiled.ok()) return passed();
    NNSL_ASSIGN(Trial trial, Trial::create(target, each, compiled->compilation.get()));
    NNSL_CHECK(!trial.bind().ok() || !trial.compute().ok(), "an invalid model runs");
    return passed();
  }
  const ModelMutator mutator(target, *each.model);
  for (size_t index = 0; index < kMostMutated; ++index) {
    if (index < each.model->operands.size()) NNSL_TRY(mutator.mutateOperand(index));
    if (index < each.model->operations.size()) NNSL_TRY(mutator.mutateOperation(index));
  }
  return withCompiled(target, each.model, [&](abi::Compilation* compilation) -> Verdict {
    NNSL_TRY(mutateRequests(target, each, compilation));
    return passed();
  });
}

bool ends(const Case& each) { return !kLoopTimeout.includes(each); }

}  // namespace

const Group kValidation{"TestGenerated/ValidationTest", "Test", ends, validation};

}  // namespace nnsl::conformance
