// ApiValidationTest checks rules of NNAPI's C functions on which CTS depends and VTS does not. Most
// are about when a fault is reported: a caller can work around an unsupported operation or a failed
// execution, but not around a model that is refused too early.
#include "conformance/groups/groups.h"
#include "conformance/groups/small_models.h"
#include "model/oem.h"

namespace nnsl::conformance {
namespace {

using consumer::BuiltModel;

Operand quantizedTensor() { return smallTensor(OperandType::TENSOR_QUANT8_ASYMM); }

Verdict nullLists(const Target& target) {
  const consumer::SupportLibrary& library = target.library;
  const abi::Table& table = library.table();
  NNSL_ASSIGN(const auto model,
              library.create("Model_create", table.Model_create, table.Model_free));
  const auto relu = static_cast<int32_t>(OperationType::RELU);
  NNSL_TRY(expectCode(
      NNSL_SL_CALL(library, Model_addOperation, model.get(), relu, 0, nullptr, 0, nullptr),
      ResultCode::UNEXPECTED_NULL, "an operation with null for its empty lists"));
  NNSL_TRY(expectCode(
      NNSL_SL_CALL(library, Model_identifyInputsAndOutputs, model.get(), 0, nullptr, 0, nullptr),
      ResultCode::UNEXPECTED_NULL, "a model with null for its empty lists"));
  return passed();
}

Verdict oemOperation(const Target& target) {
  Operand tensor;
  tensor.type = kOemTensor;
  tensor.shape = {1};
  const auto model = singleOperationModel(kOemOperation, tensor, {}, tensor);
  NNSL_ASSIGN(const auto refusal, findRefusal(target, model));
  if (!refusal) return PassOrSkip{"the device has an OEM operation"};
  const auto compiled = compile(target, model);
  NNSL_CHECK(!compiled.ok(), "an OEM operation is declined, and still compiles");
  NNSL_TRY(expectCode(compiled.error(), ResultCode::BAD_DATA, "compiling an OEM operation"));
  return passed();
}

Verdict rankOfPaddings(const Target& target) {
  const Operand tensor = quantizedTensor();
  const std::vector<int32_t> paddings(2 * tensor.shape.rank());
  const auto model = singleOperationModel(OperationType::PAD_V2, tensor,
                                          {integerList(paddings), integerScalar(0)}, tensor);
  const auto built = BuiltModel::build(target.library, model);
  NNSL_CHECK(built.ok(),
             "paddings of rank 1 are refused before the compilation: ", built.error().message);
  return passed();
}

Verdict roleOfUnfinishedCompilation(const Target& target) {
  const consumer::SupportLibrary& library = target.library;
  const abi::Table& table = library.table();
  NNSL_ASSIGN(const auto model, BuiltModel::build(library, additionModel(quantizedTensor())));
  NNSL_ASSIGN(const auto compilation, model.createCompilation(target.device.handle));
  NNSL_ASSIGN(const auto descriptor,
              library.create("MemoryDesc_create", table.MemoryDesc_create, table.MemoryDesc_free));
  for (const auto addRole : {table.MemoryDesc_addInputRole, table.MemoryDesc_addOutputRole}) {
    NNSL_TRY(expectCode(
        library.call("MemoryDesc_addRole", addRole, descriptor.get(), compilation.get(), 0, 1.0f),
        ResultCode::BAD_DATA, "a role in an unfinished compilation"));
  }
  return passed();
}

// Sets up an execution whose output is given as `outputShape`, and expects the computation to fail.
Verdict failsToCompute(const Target& target, abi::Compilation* compilation, const ModelDraft& model,
                       const Shape& outputShape, const char* what) {
  const consumer::SupportLibrary& library = target.library;
  const Operand &input = model.operands[model.inputs[0]],
                &output = model.operands[model.outputs[0]];
  std::vector<uint8_t> inputBytes(input.shape.count()), outputBytes(outputShape.count());
  NNSL_ASSIGN(const auto execution, NNSL_SL_CREATE(library, Execution, create, compilation));
  NNSL_TRY(setArgument(library, execution.get(), true, 0, input,
                       {inputBytes.data(), inputBytes.size(), input.shape, nullptr}));
  NNSL_TRY(setArgument(library, execution.get(), false, 0, output,
                       {outputBytes.data(), outputBytes.size(), outputShape, nullptr}));
  NNSL_CHECK(!NNSL_SL_CALL(library, Execution_compute, execution.get()).ok(), what, " is computed");
  return passed();
}

// The shape agrees with all that the model declares, so only the computation can find it wrong.
Verdict wrongOutputShape(const Target& target) {
  const auto model = std::make_shared<ModelDraft>(*convolutionCase(quantizedTensor()).model);
  Shape& declared = model->operands[model->outputs[0]].shape;
  Shape given = declared;
  declared[0] = 0;
  given[0] = 2;
  return withCompiled(target, model, [&](abi::Compilation* compilation) {
    return failsToCompute(target, compilation, *model, given, "an output with a wrong batch size");
  });
}

// The error may come at any step, as with the generated models that are meant to fail.
template <int32_t kLength>
Verdict shrunkAxis(const Target& target) {
  const Operand input = quantizedTensor();
  Operand output = input;
  output.shape = {1, 4, 4};
  const auto model = singleOperationModel(
      OperationType::STRIDED_SLICE, input,
      {integerList({0, 0, 0, 3}), integerList({1, 4, 4, 3 + kLength}), integerList({1, 1, 1, 1}),
       /*begin mask=*/integerScalar(0), /*end mask=*/integerScalar(0),
       /*shrink mask=*/integerScalar(1 << 3)},
      output);
  const auto compiled = compile(target, model);
  if (!compiled.ok()) return passed();
  return failsToCompute(target, compiled->compilation.get(), *model, output.shape,
                        "a shrunk axis with a range other than 1");
}

}  // namespace

std::vector<RuleTest> apiRuleTests() {
  constexpr const char* kSuite = "PerInstance/ApiValidationTest";
  return {{kSuite, "NullLists", "", nullLists},
          {kSuite, "OemOperation", "", oemOperation},
          {kSuite, "RankOfPaddings", "", rankOfPaddings},
          {kSuite, "RoleOfUnfinishedCompilation", "", roleOfUnfinishedCompilation},
          {kSuite, "WrongOutputShape", "", wrongOutputShape},
          {kSuite, "ShrunkAxisWithEmptyRange", "", shrunkAxis<0>},
          {kSuite, "ShrunkAxisWithLongRange", "", shrunkAxis<2>}};
}

}  // namespace nnsl::conformance
