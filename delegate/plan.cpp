// Keeps a subgraph's mapping in step with TFLite's shapes.
#include "plan.h"

#include <algorithm>
#include <utility>

namespace nnsl::delegate {
namespace {

// TFLite rounds the input of a layer that reads 8-bit weights itself, but not of one that gets them
// from a DEQUANTIZE. The two look the same in NNAPI.
bool dequantizesWeights(const tflite::Graph& graph) {
  for (const tflite::Subgraph& subgraph : graph.subgraphs) {
    for (const tflite::Node& node : subgraph.nodes) {
      if (nameOf(node) != "DEQUANTIZE" || node.inputs.empty() || node.inputs[0] < 0) continue;
      const tflite::Tensor& input = subgraph.tensors[node.inputs[0]];
      if (input.data.size() > 0 && !input.quantization.scales.empty()) return true;
    }
  }
  return false;
}

}  // namespace

Plan::Plan(std::shared_ptr<const Target> target, HostGraph source, bool relaxed)
    : target_(std::move(target)), source_(std::move(source)), relaxed_(relaxed) {
  const std::vector<int32_t>& indexes = source_.nodeIndexes;
  if (!indexes.empty())
    positionOfNode_.resize(*std::max_element(indexes.begin(), indexes.end()) + 1);
  for (size_t position = 0; position < indexes.size(); ++position)
    positionOfNode_[indexes[position]] = position;
}

Result<std::shared_ptr<Plan>> Plan::create(std::shared_ptr<const Target> target, HostGraph graph,
                                           const Host& host) {
  const bool relaxed = target->options.allowsFloat16 || host.context()->allowsFloat16;
  std::shared_ptr<Plan> plan(new Plan(std::move(target), std::move(graph), relaxed));
  NNSL_TRY(plan->map());
  plan->quantizesDynamically_ =
      plan->target_->options.quantizesDynamically && !dequantizesWeights(*plan->source_.graph);
  NNSL_TRY(plan->tryLargerInputs(host));
  return plan;
}

Result<void> Plan::map() {
  // A failure must not leave the old mapping looking as if it were for the new shapes.
  mapping_.reset();
  builtByNodes_.clear();
  NNSL_ASSIGN(mapping_, tflite::Mapping::of(source_.graph, source_.position,
                                            requestFor(subgraph().outputs), whole_));
  ++generation_;
  return {};
}

size_t Plan::refusalCount() const {
  size_t count = 0;
  for (size_t node = 0; node < subgraph().nodes.size(); ++node)
    count += !mapping_->refusal(node).empty();
  return count;
}

// A file gives an open dimension the size 1, with which a convolution may have no output at all.
// The caller is going to resize it, but only after the delegate has chosen its nodes. So the choice
// is made for a larger size, if more nodes can be mapped with that.
Result<void> Plan::tryLargerInputs(const Host& host) {
  for (const int64_t size : {256, 4096}) {
    const size_t refusals = refusalCount();
    if (refusals == 0) break;
    std::shared_ptr<tflite::Graph> enlarged;
    for (const int32_t input : subgraph().inputs) {
      const auto signature = tfl::elements(host.tensors()[input].shapeSignature);
      const tflite::Dims given = dimsOf(host.tensors()[input]);
      if (signature.size() != given.size()) continue;
      // The first of several axes is the batch, whose size makes no difference.
      for (size_t axis = given.size() > 1; axis < given.size(); ++axis) {
        if (signature[axis] != -1 || given[axis] != 1) continue;
        if (!enlarged) enlarged = std::make_shared<tflite::Graph>(*source_.graph);
        enlarged->subgraphs[source_.position].tensors[input].dims[axis] = size;
      }
    }
    if (!enlarged) break;
    Plan larger = *this;
    larger.source_.graph = enlarged;
    if (larger.map().ok() && larger.refusalCount() < refusals) *this = std::move(larger);
  }
  return {};
}

// The mapping shares the graph, but is made anew as soon as a shape in it has changed.
Result<void> Plan::followShapes(const tfl::Context& context) {
  tflite::Subgraph& own = source_.graph->subgraphs[source_.position];
  bool isStale = !mapping_;
  const auto follow = [&](int32_t index) {
    if (index == tfl::kOmittedTensor) return;
    const auto sizes = tfl::elements(context.tensors[index].dimensions);
    tflite::Dims& known = own.tensors[index].dims;
    if (std::equal(sizes.begin(), sizes.end(), known.begin(), known.end())) return;
    known.assign(sizes.begin(), sizes.end());
    isStale = true;
  };
  for (const int32_t input : own.inputs) follow(input);
  for (size_t index = 0; index < own.tensors.size(); ++index) {
    if (own.tensors[index].isVariable) follow(index);
  }
  // TFLite updates the shapes of what it computes itself, and of nothing within a partition.
  for (size_t node = 0; node < own.nodes.size(); ++node) {
    if (mapping_ && mapping_->refusal(node).empty()) continue;
    for (const int32_t output : own.nodes[node].outputs) follow(output);
  }
  return isStale ? map() : Result<void>();
}

void Plan::useFormsForNpus(bool uses) {
  usesFormsForNpus_ = uses;
  whole_.reset();
  builtByNodes_.clear();
}

Result<std::shared_ptr<const BuiltPartition>> Plan::build(const PartitionTensors& partition) {
  if (const auto kept = builtByNodes_.find(partition.nodes); kept != builtByNodes_.end())
    return kept->second;
  auto built = std::make_shared<BuiltPartition>();
  NNSL_ASSIGN(built->part, part(partition));
  built->quantizesDynamically = quantizesDynamically_;
  if (built->part.draft) {
    NNSL_ASSIGN(auto model, consumer::BuiltModel::build(target_->library, built->part.draft));
    NNSL_ASSIGN(built->answers, model.support(target_->device.handle));
    built->model.emplace(std::move(model));
  }
  return builtByNodes_[partition.nodes] = built;
}

void Plan::keepOnly(const std::vector<PartitionTensors>& partitions) {
  auto all = std::exchange(builtByNodes_, {});
  for (const PartitionTensors& partition : partitions)
    builtByNodes_.insert(all.extract(partition.nodes));
}

tflite::PartRequest Plan::requestFor(const std::vector<int32_t>& outputs) const {
  tflite::PartRequest request;
  request.relaxed = relaxed_;
  request.forNpus = usesFormsForNpus_;
  request.keepsWeightsAsStored = target_->library.isNnsl() && target_->device.name == "nnsl-cpu";
  request.outputs.emplace();
  const auto& results = subgraph().outputs;
  for (const int32_t output : outputs) {
    if (subgraph().tensors[output].type == tflite::ElementType::Resource) continue;
    // Constants that only other partitions read are left out, since those compute them themselves.
    const bool isResult = std::count(results.begin(), results.end(), output) > 0;
    if (isResult || !mapping_->isConstant(output)) request.outputs->push_back(output);
  }
  return request;
}

Result<tflite::Part> Plan::part(const PartitionTensors& partition) {
  std::optional<tflite::Part> whole = std::exchange(whole_, std::nullopt);
  if (whole && partition.nodes.size() == subgraph().nodes.size()) return std::move(*whole);
  tflite::PartRequest request = requestFor(partition.outputs);
  for (const int32_t index : partition.nodes) {
    const int32_t node = positionOf(index);
    NNSL_CHECK(mapping_->refusal(node).empty(), "with these input shapes, node ", index, " (",
               nameOf(subgraph().nodes[node]), ") ", mapping_->refusal(node));
    request.nodes.push_back(node);
  }
  return mapping_->part(request);
}

}  // namespace nnsl::delegate
