// Prepares and runs one partition on TFLite's own tensors.
#include "kernel.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace nnsl::delegate {
namespace {

// A caller that alternates between a few shapes compiles each only once.
constexpr size_t kKeptVariants = 4;

size_t byteSize(const ModelDraft& draft, uint32_t operand) {
  return draft.operands[operand].view().byteSize();
}

Result<void> narrow(const tfl::Tensor& tensor, std::vector<uint8_t>& narrowed) {
  const auto* values = static_cast<const int64_t*>(tensor.data);
  auto* results = reinterpret_cast<int32_t*>(narrowed.data());
  for (size_t index = 0; index < narrowed.size() / sizeof(int32_t); ++index) {
    results[index] = static_cast<int32_t>(values[index]);
    NNSL_CHECK(results[index] == values[index], "an int64 input holds ", values[index],
               ", and NNAPI's integers have 32 bits");
  }
  return {};
}

// Writes a value, given in the form in which an operand holds it, into a tensor.
Result<void> store(const uint8_t* bytes, size_t size, tfl::Tensor& tensor) {
  const bool widens = tensor.type == tfl::Type::Int64;
  NNSL_CHECK(tensor.bytes == (widens ? 2 * size : size) && (tensor.data || size == 0),
             "TFLite has allocated ", tensor.bytes, " bytes for a result of ", size);
  if (!widens) {
    std::copy_n(bytes, size, static_cast<uint8_t*>(tensor.data));
    return {};
  }
  for (size_t index = 0; index < size / sizeof(int32_t); ++index) {
    int32_t value;
    std::memcpy(&value, bytes + index * sizeof value, sizeof value);
    static_cast<int64_t*>(tensor.data)[index] = value;
  }
  return {};
}

}  // namespace

// The partition depends on the shapes of its inputs, and on the values of those that the mapping
// has computed from shapes elsewhere in the graph.
std::vector<int64_t> Kernel::key() const {
  std::vector<int64_t> key;
  for (const int32_t input : partition_.inputs) {
    const tflite::Dims& dims = plan_->mapping().dims(input);
    key.push_back(dims.size());
    key.insert(key.end(), dims.begin(), dims.end());
    key.push_back(plan_->mapping().fingerprintOf(input));
  }
  return key;
}

Result<Kernel::Variant> Kernel::compile() const {
  Variant variant;
  NNSL_ASSIGN(const auto built, plan_->build(partition_));
  variant.part = {built, &built->part};
  const tflite::Part& part = built->part;
  for (const int32_t tensor : part.constants)
    variant.constants.push_back(plan_->mapping().constant(tensor));
  if (!part.draft) return variant;
  NNSL_ASSIGN(Program program, Program::compile(plan_->target(), built));
  variant.program.emplace(std::move(program));
  const auto isWide = [&](int32_t tensor) {
    return plan_->subgraph().tensors[tensor].type == tflite::ElementType::Int64;
  };
  for (const uint32_t operand : part.draft->inputs) {
    const size_t position = variant.inputs.size(), size = byteSize(*part.draft, operand);
    const bool isStaged = position < part.inputs.size() && isWide(part.inputs[position]);
    variant.inputs.push_back({variant.stagedInputs.emplace_back(isStaged ? size : 0).data(), size});
  }
  for (const uint32_t operand : part.draft->outputs) {
    const size_t position = variant.outputs.size(), size = byteSize(*part.draft, operand);
    const bool isStaged = position >= part.outputs.size() || isWide(part.outputs[position]);
    variant.outputs.push_back(
        {variant.stagedOutputs.emplace_back(isStaged ? size : 0).data(), size});
  }
  return variant;
}

Result<void> Kernel::prepare(tfl::Context* context) {
  const uint64_t prepared = std::exchange(generation_, 0);
  NNSL_TRY(plan_->followShapes(*context));
  if (prepared != plan_->generation()) {
    const std::vector<int64_t> wanted = key();
    const auto isWanted = [&](const Variant& each) { return each.key == wanted; };
    if (const auto kept = std::find_if(variants_.begin(), variants_.end(), isWanted);
        kept != variants_.end()) {
      variants_.splice(variants_.begin(), variants_, kept);
    } else {
      if (variants_.size() == kKeptVariants) variants_.pop_back();
      NNSL_ASSIGN(Variant variant, compile());
      variant.key = wanted;
      variants_.push_front(std::move(variant));
    }
  }
  for (const int32_t output : partition_.outputs) {
    if (plan_->subgraph().tensors[output].type == tflite::ElementType::Resource) continue;
    const tflite::Dims& dims = plan_->mapping().dims(output);
    const std::vector<int32_t> shape(dims.begin(), dims.end());
    NNSL_TRY(resize(context, output, shape));
  }
  generation_ = plan_->generation();
  return {};
}

// A recurrent operator's state lives in TFLite's own tensor, so that TFLite's reset works.
Buffer Kernel::stateOf(const tflite::State& state, tfl::Tensor* tensors, size_t size) {
  if (state.tensor >= 0) return {tensors[state.tensor].data, tensors[state.tensor].bytes};
  std::vector<uint8_t>& value = plan_->variable(state.name);
  if (value.size() != size) {
    value.assign(state.initial.data(), state.initial.data() + state.initial.size());
    value.resize(size);
  }
  return {value.data(), size};
}

// TFLite may move any tensor between two runs, without preparing the graph again.
Result<void> Kernel::setArguments(Variant& variant, tfl::Tensor* tensors) {
  const tflite::Part& part = *variant.part;
  const auto point = [](Buffer& argument, Buffer memory) -> Result<void> {
    NNSL_CHECK(memory.data && memory.size == argument.size, "TFLite has a tensor of ", memory.size,
               " bytes where ", argument.size, " were expected");
    argument = memory;
    return {};
  };
  for (size_t position = 0; position < part.inputs.size(); ++position) {
    const tfl::Tensor& tensor = tensors[part.inputs[position]];
    std::vector<uint8_t>& staged = variant.stagedInputs[position];
    if (staged.empty()) {
      NNSL_TRY(point(variant.inputs[position], {tensor.data, tensor.bytes}));
    } else {
      NNSL_TRY(point(variant.inputs[position], {staged.data(), tensor.bytes / 2}));
      NNSL_TRY(narrow(tensor, staged));
    }
  }
  for (size_t position = 0; position < part.outputs.size(); ++position) {
    const tfl::Tensor& tensor = tensors[part.outputs[position]];
    if (variant.stagedOutputs[position].empty())
      NNSL_TRY(point(variant.outputs[position], {tensor.data, tensor.bytes}));
  }
  for (const tflite::State& state : part.states) {
    if (state.input < 0) continue;
    Buffer& argument = variant.inputs[state.input];
    NNSL_TRY(point(argument, stateOf(state, tensors, argument.size)));
  }
  return {};
}

Result<void> Kernel::invoke(tfl::Context* context) {
  if (generation_ == 0) return badState("the partition is not prepared");
  Variant& variant = variants_.front();
  const tflite::Part& part = *variant.part;
  tfl::Tensor* tensors = context->tensors;
  if (variant.program) {
    NNSL_TRY(setArguments(variant, tensors));
    NNSL_TRY(variant.program->run(variant.inputs, variant.outputs));
  }
  for (size_t position = 0; position < part.outputs.size(); ++position) {
    const std::vector<uint8_t>& staged = variant.stagedOutputs[position];
    if (!staged.empty())
      NNSL_TRY(store(staged.data(), staged.size(), tensors[part.outputs[position]]));
  }
  for (const tflite::State& state : part.states) {
    if (state.output < 0) continue;
    const std::vector<uint8_t>& next = variant.stagedOutputs[state.output];
    const Buffer kept = stateOf(state, tensors, next.size());
    NNSL_CHECK(kept.data && kept.size == next.size(), "a state has changed its size");
    std::memcpy(kept.data, next.data(), next.size());
  }
  for (size_t position = 0; position < part.constants.size(); ++position) {
    const Bytes& value = variant.constants[position];
    NNSL_TRY(store(value.data(), value.size(), tensors[part.constants[position]]));
  }
  return {};
}

}  // namespace nnsl::delegate
