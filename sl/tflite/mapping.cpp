// A first pass over all nodes finds the refusals, the shapes and the constants. Each part then runs
// the converters of its own nodes again, with what that pass has found.
#include "tflite/mapping.h"

#include <numeric>
#include <set>

#include "base/fingerprint.h"
#include "base/guard.h"
#include "tflite/constants.h"
#include "tflite/graph_checks.h"
#include "tflite/scope.h"

namespace nnsl::tflite {
namespace {

// What a pass over all nodes of a subgraph has found.
struct Findings {
  // By node.
  std::vector<std::string> refusals, variables;
  // By tensor.
  std::vector<Dims> dims;
  // The values that nodes compute without a run.
  std::map<int32_t, Value> folded;
  std::map<int32_t, std::string> handles;
  std::map<std::string, Value> initialValues;
};

// Calls a function that returns a Result, and turns a Refusal into an error too.
template <typename Function>
auto catchingRefusals(Function function) {
  return guarded([&]() -> decltype(function()) {
    try {
      return function();
    } catch (const Refusal& refusal) {
      return badData("the model ", refusal.reason);
    }
  });
}

// The state of one pass of the converters over a subgraph.
struct Pass {
  Pass(const Graph& graph, const Subgraph& subgraph, const PartRequest& request)
      : session(graph),
        builder(request.keepsWeightsAsStored),
        scope(session, builder, subgraph, 0) {
    session.forNpus = request.forNpus;
    session.relaxed = request.relaxed;
    scope.hasVariables = true;
  }

  Session session;
  Builder builder;
  Scope scope;
};

void convertOutermost(Scope& scope, int32_t node) {
  scope.session.steps = 0;
  scope.builder.beginNode(node);
  scope.convert(node);
}

std::string variableOf(const Scope& scope, const Node& node) {
  const auto& initial = scope.session.initialValues;
  if (nameOf(node) == "CALL_ONCE" && !initial.empty()) return initial.begin()->first;
  for (const auto* side : {&node.inputs, &node.outputs}) {
    if (!side->empty() && scope.handles.count(side->front()))
      return scope.handles.at(side->front());
  }
  return "";
}

Findings survey(Scope& scope) {
  const Subgraph& subgraph = scope.subgraph;
  Findings findings;
  findings.refusals.resize(subgraph.nodes.size());
  findings.variables.resize(subgraph.nodes.size());
  std::vector<bool> isFixed, hasUnknownShape(subgraph.tensors.size());
  const std::vector<bool> overwrites = findOverwritingNodes(subgraph);
  bool marksOpenShapes = false;
  for (const Tensor& tensor : subgraph.tensors) {
    isFixed.push_back(tensor.data.size() > 0);
    marksOpenShapes |= tensor.isOpen;
  }
  for (size_t position = 0; position < subgraph.nodes.size(); ++position) {
    const Node& node = subgraph.nodes[position];
    bool readsUnknownShape = false;
    for (const int32_t tensor : node.inputs)
      readsUnknownShape |= tensor >= 0 && hasUnknownShape[tensor];
    try {
      NNSL_REQUIRE(!overwrites[position], "writes a tensor that is already in use");
      NNSL_REQUIRE(!readsUnknownShape, "reads a tensor whose shape depends on data");
      convertOutermost(scope, position);
      findings.variables[position] = variableOf(scope, node);
    } catch (const Refusal& refusal) {
      findings.refusals[position] = refusal.reason;
      for (const int32_t tensor : node.outputs) {
        const Tensor& output = subgraph.tensors[tensor];
        // A file without shape signatures does not say which shapes are fixed again.
        hasUnknownShape[tensor] = (readsUnknownShape && (output.isOpen || !marksOpenShapes)) ||
                                  shapeDependsOnData(subgraph, node, output, isFixed);
      }
      continue;
    }
    for (const int32_t tensor : node.outputs) {
      const std::optional<Value>& value = scope.values[tensor];
      if (value) scope.dims[tensor] = value->dims;
      if (value && value->isConstant()) findings.folded[tensor] = *value;
      isFixed[tensor] = findings.folded.count(tensor) > 0;
    }
  }
  findings.dims = scope.dims;
  findings.handles = scope.handles;
  findings.initialValues = scope.session.initialValues;
  return findings;
}

// Makes one part, in a pass that either is new or has surveyed the same nodes.
class PartMaker {
 public:
  PartMaker(Pass& pass, const Findings& findings, const PartRequest& request,
            Span<const int32_t> nodes)
      : findings_(findings),
        request_(request),
        subgraph_(pass.scope.subgraph),
        builder_(pass.builder),
        scope_(pass.scope),
        nodes_(nodes.begin(), nodes.end()),
        writers_(subgraph_.tensors.size(), -1) {
    std::sort(nodes_.begin(), nodes_.end());
    nodes_.erase(std::unique(nodes_.begin(), nodes_.end()), nodes_.end());
  }

  // A new pass starts with the constants that other nodes compute.
  Result<void> convertNodes() {
    scope_.dims = findings_.dims;
    for (const auto& [tensor, value] : findings_.folded) scope_.values[tensor] = value;
    scope_.handles = findings_.handles;
    scope_.session.initialValues = findings_.initialValues;
    for (const int32_t node : nodes_) NNSL_TRY(convert(node));
    return {};
  }

  Result<Part> make() {
    for (const int32_t node : nodes_) {
      for (const int32_t tensor : subgraph_.nodes[node].outputs) writers_[tensor] = node;
    }
    for (const int32_t tensor : request_.outputs ? *request_.outputs : wantedTensors()) {
      NNSL_TRY(addOutput(tensor));
    }
    addStateOutputs();
    if (outputs_.empty()) return Part{nullptr, {}, {}, {}, part_.constants, {}, {}};
    NNSL_TRY(addInputs());
    addStateInputs();
    NNSL_CHECK(!inputs_.empty(), "the model has no input, and NNAPI needs one");
    Builder::Finished finished = builder_.finish(inputs_, outputs_);
    part_.draft = finished.draft;
    part_.nodeOfOperation = std::move(finished.nodeOfOperation);
    nameOperands(finished.operands);
    if (request_.relaxed || computesFloatsOnlyOnDetours()) relax(*part_.draft);
    return std::move(part_);
  }

 private:
  Result<void> checkTensor(int32_t tensor) const {
    NNSL_CHECK(static_cast<uint32_t>(tensor) < subgraph_.tensors.size(), "there is no tensor ",
               tensor);
    return {};
  }

  Result<void> convert(int32_t position) {
    NNSL_CHECK(static_cast<uint32_t>(position) < subgraph_.nodes.size(), "there is no node ",
               position);
    const Node& node = subgraph_.nodes[position];
    NNSL_CHECK(findings_.refusals[position].empty(), "operator ", position, " ('", nameOf(node),
               "') ", findings_.refusals[position]);
    bool isFolded = !node.outputs.empty();
    for (const int32_t tensor : node.outputs) isFolded &= findings_.folded.count(tensor) > 0;
    if (!isFolded) convertOutermost(scope_, position);
    return {};
  }

  std::vector<int32_t> wantedTensors() const {
    std::set<int32_t> read(subgraph_.outputs.begin(), subgraph_.outputs.end());
    for (size_t position = 0; position < subgraph_.nodes.size(); ++position) {
      const auto& inputs = subgraph_.nodes[position].inputs;
      if (!std::binary_search(nodes_.begin(), nodes_.end(), int32_t(position)))
        read.insert(inputs.begin(), inputs.end());
    }
    std::vector<int32_t> wanted;
    for (const int32_t tensor : read) {
      if (tensor >= 0 && writers_[tensor] >= 0) wanted.push_back(tensor);
    }
    return wanted;
  }

  Result<void> addOutput(int32_t tensor) {
    NNSL_TRY(checkTensor(tensor));
    if (findings_.handles.count(tensor)) return {};
    const Value value = scope_.value(tensor);
    if (findings_.folded.count(tensor) && !request_.writesConstants) {
      part_.constants.push_back(tensor);
      return {};
    }
    // A tensor that no node here writes is copied, and the copy counts for the last node.
    const int32_t lastNode = nodes_.empty() ? -1 : nodes_.back();
    builder_.beginNode(writers_[tensor] >= 0 ? writers_[tensor] : lastNode);
    outputs_.push_back(builder_.output(value, withRank(value.dims, 1)));
    part_.outputs.push_back(tensor);
    return {};
  }

  void addState(State state, const Variable& variable) {
    if (const auto& value = variable.assigned) {
      builder_.beginNode(variable.node);
      state.output = outputs_.size();
      outputs_.push_back(builder_.output(*value, operandDims(value->dims)));
    }
    if (const auto& start = variable.start) {
      // TFLite resets int8 to its zero point, and everything else to zero.
      const double zero = start->type.is(types::kInt8) ? start->type.zeroPoint : 0;
      const auto initial = findings_.initialValues.find(state.name);
      state.initial = initial != findings_.initialValues.end()
                          ? initial->second.bytes()
                          : encode(start->type.code, start->count(), {zero});
    }
    part_.states.push_back(state);
    starts_.push_back(variable.start ? variable.start->operand : -1);
  }

  void addStateOutputs() {
    for (const auto& [tensor, variable] : scope_.variableTensors)
      addState({tensor, "", -1, -1, {}}, variable);
    for (const auto& [name, variable] : scope_.resources)
      addState({-1, name, -1, -1, {}}, variable);
  }

  void addStateInputs() {
    for (size_t state = 0; state < starts_.size(); ++state) {
      if (starts_[state] < 0) continue;
      part_.states[state].input = inputs_.size();
      inputs_.push_back(starts_[state]);
    }
  }

  Result<void> addInputs() {
    std::set<int32_t> added;
    const auto add = [&](int32_t tensor) {
      if (!added.insert(tensor).second) return;
      inputs_.push_back(scope_.values[tensor]->operand);
      part_.inputs.push_back(tensor);
    };
    for (const int32_t tensor : request_.inputs) {
      NNSL_TRY(checkTensor(tensor));
      NNSL_CHECK(writers_[tensor] < 0 && !scope_.value(tensor).isConstant() &&
                     !subgraph_.tensors[tensor].isVariable,
                 "tensor ", tensor, " cannot be an input, since it is empty or has a value");
      add(tensor);
    }
    const std::vector<bool> isRead = builder_.readOperands();
    for (const int32_t tensor : scope_.inputs) {
      const Value& value = *scope_.values[tensor];
      if (!value.isConstant() && isRead[value.operand]) add(tensor);
    }
    return {};
  }

  void nameOperands(const std::vector<int32_t>& renumbered) {
    part_.tensorOfOperand.assign(part_.draft->operands.size(), -1);
    for (size_t tensor = 0; tensor < scope_.values.size(); ++tensor) {
      const std::optional<Value>& value = scope_.values[tensor];
      if (!value || value->isConstant() || renumbered[value->operand] < 0) continue;
      part_.tensorOfOperand[renumbered[value->operand]] = tensor;
    }
    for (size_t position = 0; position < part_.outputs.size(); ++position) {
      part_.tensorOfOperand[part_.draft->outputs[position]] = part_.outputs[position];
    }
  }

  // Whether all arithmetic in float32 is rounded to 8 bits or to float16 by the node that does it.
  // A device that has only float16 may then take it, although the user has not relaxed the model.
  bool computesFloatsOnlyOnDetours() const {
    const ModelDraft& draft = *part_.draft;
    bool hasDetour = false;
    for (size_t index = 0; index < draft.operations.size(); ++index) {
      const Operation& operation = draft.operations[index];
      if (operation.type == Op::QUANTIZE || operation.type == Op::DEQUANTIZE) continue;
      bool hasFloats = false;
      for (const auto* side : {&operation.inputs, &operation.outputs}) {
        for (const uint32_t operand : *side) {
          const OperandType type = draft.operands[operand].type;
          hasFloats |= type == OperandType::TENSOR_FLOAT32 || type == OperandType::MODEL;
        }
      }
      if (!hasFloats) continue;
      const int32_t node = part_.nodeOfOperation[index];
      if (node < 0 || !isNarrow(subgraph_.nodes[node])) return false;
      hasDetour = true;
    }
    return hasDetour;
  }

  bool isNarrow(const Node& node) const {
    using E = ElementType;
    const auto isNarrowTensor = [&](int32_t tensor) {
      const E type = tensor < 0 ? E::Float32 : subgraph_.tensors[tensor].type;
      return type == E::Int8 || type == E::Uint8 || type == E::Float16;
    };
    return std::any_of(node.inputs.begin(), node.inputs.end(), isNarrowTensor) &&
           std::all_of(node.outputs.begin(), node.outputs.end(), isNarrowTensor);
  }

  // The subgraphs were made for this part alone, so nothing else sees them change.
  static void relax(const ModelDraft& draft) {
    const_cast<ModelDraft&>(draft).relaxed = true;
    for (const Operand& operand : draft.operands) {
      if (operand.subgraph) relax(*operand.subgraph);
    }
  }

  const Findings& findings_;
  const PartRequest& request_;
  const Subgraph& subgraph_;
  Builder& builder_;
  Scope& scope_;
  // In ascending order.
  std::vector<int32_t> nodes_;
  // The node of the part that writes each tensor, or -1.
  std::vector<int32_t> writers_;
  std::vector<uint32_t> inputs_, outputs_;
  // For each state, the operand that holds it when a run starts, or -1.
  std::vector<int32_t> starts_;
  Part part_;
};

}  // namespace

struct Mapping::Analysis {
  std::shared_ptr<const Graph> graph;
  const Subgraph& subgraph;
  Findings findings;
};

Result<Mapping> Mapping::of(std::shared_ptr<const Graph> graph, size_t index) {
  return analyse(std::move(graph), index, {}, nullptr);
}

Result<Mapping> Mapping::of(std::shared_ptr<const Graph> graph, size_t index,
                            const PartRequest& request, std::optional<Part>& whole) {
  whole.reset();
  return analyse(std::move(graph), index, request, &whole);
}

Result<Mapping> Mapping::analyse(std::shared_ptr<const Graph> graph, size_t index,
                                 const PartRequest& request, std::optional<Part>* whole) {
  return catchingRefusals([&]() -> Result<Mapping> {
    NNSL_CHECK(index < graph->subgraphs.size(), "there is no subgraph ", index);
    NNSL_TRY(checkGraph(*graph));
    const Subgraph& subgraph = graph->subgraphs[index];
    std::optional<Pass> pass(std::in_place, *graph, subgraph, request);
    Findings findings = survey(pass->scope);
    if (sharesVariablesWithTflite(*graph, subgraph, findings.refusals)) {
      const std::vector<std::string> ownReasons = findings.refusals;
      pass.emplace(*graph, subgraph, request).scope.hasVariables = false;
      findings = survey(pass->scope);
      for (size_t node = 0; node < ownReasons.size(); ++node) {
        if (!ownReasons[node].empty() && !findings.refusals[node].empty()) {
          findings.refusals[node] = ownReasons[node];
        }
      }
    }
    const auto isEmpty = [](const std::string& refusal) { return refusal.empty(); };
    if (whole && std::all_of(findings.refusals.begin(), findings.refusals.end(), isEmpty)) {
      std::vector<int32_t> all(subgraph.nodes.size());
      std::iota(all.begin(), all.end(), 0);
      // A failure is left for part() to report, since the mapping itself is sound.
      auto part = catchingRefusals([&] { return PartMaker(*pass, findings, request, all).make(); });
      if (part.ok()) *whole = std::move(*part);
    }
    Mapping mapping;
    mapping.analysis_.reset(new Analysis{graph, subgraph, std::move(findings)});
    return mapping;
  });
}

const std::string& Mapping::refusal(size_t node) const {
  return analysis_->findings.refusals.at(node);
}
const std::string& Mapping::variable(size_t node) const {
  return analysis_->findings.variables.at(node);
}
const Dims& Mapping::dims(size_t tensor) const { return analysis_->findings.dims.at(tensor); }

bool Mapping::isConstant(size_t tensor) const {
  return analysis_->findings.folded.count(tensor) > 0;
}

const Bytes& Mapping::constant(size_t tensor) const {
  return analysis_->findings.folded.at(tensor).bytes();
}

uint64_t Mapping::fingerprintOf(size_t tensor) const {
  if (!isConstant(tensor)) return 0;
  const Value& value = analysis_->findings.folded.at(tensor);
  const Bytes& bytes = value.expansion ? value.expansion->stored().data : value.data;
  return fingerprint({bytes.data(), bytes.size()});
}

Result<Operand> Mapping::operand(size_t index) const {
  return catchingRefusals([&]() -> Result<Operand> {
    const Tensor& tensor = analysis_->subgraph.tensors.at(index);
    std::optional<Value> value;
    if (isConstant(index)) value = analysis_->findings.folded.at(index);
    if (tensor.data.size() > 0) value = loadConstant(analysis_->subgraph, index);
    if (!value) value = Value{nullptr, typeOf(tensor), dims(index), 0, {}};
    Operand operand = describe(*value, withRank(value->dims, 1));
    operand.value = value->bytes();
    return operand;
  });
}

Result<Part> Mapping::part(const PartRequest& request) const {
  return catchingRefusals([&]() -> Result<Part> {
    Pass pass(*analysis_->graph, analysis_->subgraph, request);
    PartMaker maker(pass, analysis_->findings, request, request.nodes);
    NNSL_TRY(maker.convertNodes());
    return maker.make();
  });
}

}  // namespace nnsl::tflite
