// Collects all declarations, matches an operation's operands to a form, and words the errors.
#include "ops/registry.h"

#include "ops/families.h"

namespace nnsl {
namespace {

// Returns the declarations of either the recurrent operations or all others. The recurrent ones
// have so many operands that they take most of the memory, and few models need them.
std::vector<Definition> collectDefinitions(bool areRecurrent) {
  std::vector<Definition> all(kOperationTypeCount);
#define NNSL_LIST(family) family##Definitions,
  for (const auto family : {NNSL_FAMILIES(NNSL_LIST)}) {
#undef NNSL_LIST
    const bool isRecurrent =
        family == lstmDefinitions || family == quantizedLstmDefinitions || family == rnnDefinitions;
    if (isRecurrent != areRecurrent) continue;
    for (Definition& definition : family()) all[size_t(definition.type)] = std::move(definition);
  }
  return all;
}

// Returns the position of the entry that repeats, or the list's size if there is none.
size_t repeatedPosition(const OperandList& list) {
  return std::find_if(list.begin(), list.end(), [](const auto& spec) { return spec.repeats; }) -
         list.begin();
}

bool allowsCount(const OperandList& list, size_t count) {
  if (count < list.size()) return list[count].mayEndBefore;
  return count == list.size() || repeatedPosition(list) < list.size();
}

// Returns the entry that describes operand `index` of `count`. Surplus operands belong to the entry
// that repeats.
const OperandSpec& specOf(const OperandList& list, size_t count, size_t index) {
  if (count <= list.size()) return list[index];
  const size_t repeated = repeatedPosition(list);
  const size_t extra = count - list.size();
  if (index <= repeated) return list[index];
  if (index <= repeated + extra) return list[repeated];
  return list[index - extra];
}

// Words the operand counts that an operation accepts, such as "7, 8 or 10" or "2 or more".
std::string describeCounts(const Definition& definition, OperandList Form::* side) {
  std::vector<std::string> counts;
  for (size_t count = 1; count <= 64; ++count) {
    for (const Form& form : definition.forms) {
      const OperandList& list = form.*side;
      if (count > list.size() || !allowsCount(list, count)) continue;
      counts.push_back(std::to_string(count));
      if (count == list.size() && repeatedPosition(list) < count) counts.push_back("more");
      break;
    }
  }
  std::string text = counts[0];
  for (size_t i = 1; i < counts.size(); ++i) {
    text += concat(i + 1 < counts.size() ? ", " : " or ", counts[i]);
  }
  return text;
}

Result<void> checkRank(const char* side, size_t index, const OperandSpec& spec, uint32_t rank) {
  if (rank == 0 || (rank >= spec.minRank && rank <= spec.maxRank)) return {};
  return badData(side, " ", index, " (", spec.name, ") has rank ", rank, ", not ", spec.minRank,
                 spec.minRank == spec.maxRank ? "" : concat(" to ", spec.maxRank));
}

Result<void> checkOperand(const char* side, size_t index, const OperandSpec& spec,
                          const Tensor& tensor, OperandType leadingType) {
  const TypeSet allowed = spec.type.allowed(leadingType);
  NNSL_CHECK(allowed.contains(tensor.type), side, " ", index, " (", spec.name, ") is ", tensor.type,
             ", not ", allowed);
  // An operand that will be omitted may be declared with any shape. As in AOSP, the rank of a list
  // of parameters is checked only when its values are read.
  if (spec.isOptional || spec.isParameter) return {};
  return checkRank(side, index, spec, tensor.shape.rank());
}

Result<void> matchForm(const Operands& op, const Definition& definition, const Form& form) {
  const OperandType type = op.in(definition.leadingInput).type;
  NNSL_CHECK(definition.types.contains(type), "input ", definition.leadingInput, " is ", type,
             ", not ", definition.types);
  for (size_t index = 0; index < op.inputCount(); ++index) {
    NNSL_TRY(checkOperand("input", index, inputSpec(op, form, index), op.in(index), type));
  }
  for (size_t index = 0; index < op.outputCount(); ++index) {
    const OperandSpec& spec = specOf(form.outputs, op.outputCount(), index);
    NNSL_TRY(checkOperand("output", index, spec, op.out(index), type));
  }
  return {};
}

Result<const Form*> findForm(const Operands& op, const Definition& definition) {
  std::optional<Error> mismatch;
  for (const Form& form : definition.forms) {
    if (!allowsCount(form.inputs, op.inputCount())) continue;
    if (!allowsCount(form.outputs, op.outputCount())) continue;
    const auto match = matchForm(op, definition, form);
    if (match.ok()) return &form;
    if (!mismatch) mismatch = match.error();
  }
  if (mismatch) return *mismatch;
  return badData("it takes ", describeCounts(definition, &Form::inputs), " inputs and ",
                 describeCounts(definition, &Form::outputs), " outputs, not ", op.inputCount(),
                 " and ", op.outputCount());
}

Result<void> checkPresence(const Operands& op, const Form& form) {
  for (size_t index = 0; index < op.inputCount(); ++index) {
    if (!op.in(index).omitted) continue;
    const OperandSpec& spec = inputSpec(op, form, index);
    NNSL_CHECK(spec.isOptional, "input ", index, " (", spec.name, ") cannot be omitted");
  }
  return {};
}

// Refuses an empty input unless all outputs are empty too, so that no kernel has to handle that
// case.
Result<void> checkEmptyInputs(const Operands& op, const Form& form, Span<const Shape> outputs) {
  const auto isEmpty = [](const Shape& shape) { return shape.count() == 0; };
  if (std::all_of(outputs.begin(), outputs.end(), isEmpty)) return {};
  for (size_t index = 0; index < op.inputCount(); ++index) {
    NNSL_CHECK(!op.has(index) || op.in(index).count() > 0 || isParameter(op, form, index), "input ",
               index, " (", inputSpec(op, form, index).name, ") is empty");
  }
  return {};
}

}  // namespace

const Definition& definitionOf(OperationType type) {
  // The tables are never destroyed, because threads may still run models while the process exits.
  static const auto& common = *new std::vector<Definition>(collectDefinitions(false));
  if (!common[size_t(type)].forms.empty()) return common[size_t(type)];
  static const auto& recurrent = *new std::vector<Definition>(collectDefinitions(true));
  return recurrent[size_t(type)];
}

Result<const Form*> validateOperation(const Operands& op) {
  NNSL_CHECK(static_cast<uint32_t>(op.type()) < kOperationTypeCount, "there is no such operation");
  const Definition& definition = definitionOf(op.type());
  NNSL_ASSIGN(const Form* form, findForm(op, definition));
  if (definition.validate) NNSL_TRY(definition.validate(op));
  return form;
}

const OperandSpec& inputSpec(const Operands& op, const Form& form, size_t index) {
  return specOf(form.inputs, op.inputCount(), index);
}

bool isParameter(const Operands& op, const Form& form, size_t index) {
  return !isTensor(op.in(index).type) || inputSpec(op, form, index).isParameter;
}

Result<void> checkOperands(const Operands& op, const Form& form) {
  NNSL_TRY(checkPresence(op, form));
  const auto check = definitionOf(op.type()).checkQuantization;
  return check ? check(op) : Result<void>();
}

Result<void> inferOutputShapes(const Operands& op, const Form& form, Span<Shape> outputs) {
  NNSL_TRY(checkPresence(op, form));
  for (size_t index = 0; index < op.inputCount(); ++index) {
    if (!op.has(index)) continue;
    NNSL_TRY(checkRank("input", index, inputSpec(op, form, index), op.in(index).shape.rank()));
  }
  const Definition& definition = definitionOf(op.type());
  NNSL_TRY(definition.inferShapes(op, outputs));
  for (size_t index = 0; index < outputs.size(); ++index) {
    NNSL_TRY(checkedByteSize(op.out(index).type, outputs[index]));
  }
  return definition.skipsEmptyInputs ? Result<void>() : checkEmptyInputs(op, form, outputs);
}

Result<void> checkOutputShape(size_t index, const Shape& declared, const Shape& computed) {
  if (fits(declared, computed)) return {};
  // The request itself was valid, so VTS expects OP_FAILED here and not BAD_DATA.
  return opFailed("output ", index, " is declared as ", declared, ", but would be ", computed);
}

}  // namespace nnsl
