// What the kernels of one subgraph share: its graph, the mapping for its present input shapes, and
// the values of its resource variables.
#pragma once

#include <map>
#include <memory>

#include "consumer/built_model.h"
#include "graph_reader.h"
#include "options.h"
#include "tflite/mapping.h"

namespace nnsl::delegate {

// A partition as a model of the support library, with the device's answer for each operation.
struct BuiltPartition {
  tflite::Part part;
  // It is absent if the partition computes nothing at run time.
  std::optional<consumer::BuiltModel> model;
  std::vector<Result<void>> answers;
  // Whether its float layers with 8-bit weights may round their inputs, as TFLite's do.
  bool quantizesDynamically = false;
};

class Plan {
 public:
  static Result<std::shared_ptr<Plan>> create(std::shared_ptr<const Target> target, HostGraph graph,
                                              const Host& host);

  const Target& target() const { return *target_; }
  const HostGraph& source() const { return source_; }
  const tflite::Subgraph& subgraph() const { return source_.subgraph(); }
  const tflite::Mapping& mapping() const { return *mapping_; }
  // Returns the position in subgraph() of the node that has this index in TFLite.
  int32_t positionOf(int32_t index) const { return positionOfNode_.at(index); }
  // It grows by one whenever the mapping is made anew.
  uint64_t generation() const { return generation_; }

  // Chooses the less exact forms of some operators that more NPUs take.
  void useFormsForNpus(bool uses);

  // Maps the graph again if TFLite has resized a tensor on whose shape the mapping relies.
  Result<void> followShapes(const tfl::Context& context);

  // Builds one of TFLite's partitions, and asks the device about it. The result is kept until the
  // mapping changes, so that the kernel need not repeat what choosing the nodes has done.
  Result<std::shared_ptr<const BuiltPartition>> build(const PartitionTensors& partition);
  // Frees what was built for any other partition than these.
  void keepOnly(const std::vector<PartitionTensors>& partitions);

  // The value of a resource variable, which is empty until it is first used.
  std::vector<uint8_t>& variable(const std::string& name) { return variables_[name]; }

 private:
  Plan(std::shared_ptr<const Target> target, HostGraph source, bool relaxed);
  Result<void> map();
  tflite::PartRequest requestFor(const std::vector<int32_t>& outputs) const;
  Result<tflite::Part> part(const PartitionTensors& partition);
  Result<void> tryLargerInputs(const Host& host);
  size_t refusalCount() const;

  std::shared_ptr<const Target> target_;
  HostGraph source_;
  bool relaxed_;
  bool usesFormsForNpus_ = false;
  bool quantizesDynamically_ = false;
  std::vector<int32_t> positionOfNode_;
  std::optional<tflite::Mapping> mapping_;
  // The part of all nodes, from when the mapping has made it until it is built.
  std::optional<tflite::Part> whole_;
  uint64_t generation_ = 0;
  std::map<std::vector<int32_t>, std::shared_ptr<const BuiltPartition>> builtByNodes_;
  std::map<std::string, std::vector<uint8_t>> variables_;
};

}  // namespace nnsl::delegate
