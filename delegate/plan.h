// What the kernels of one subgraph share: its graph, the mapping for its present input shapes, and
// the values of its resource variables.
#pragma once

#include <map>
#include <memory>

#include "graph_reader.h"
#include "options.h"
#include "tflite/mapping.h"

namespace nnsl::delegate {

class Plan {
 public:
  static Result<std::shared_ptr<Plan>> create(std::shared_ptr<const Target> target, HostGraph graph,
                                              const Host& host);

  const Target& target() const { return *target_; }
  const HostGraph& source() const { return source_; }
  const tflite::Subgraph& subgraph() const { return source_.subgraph(); }
  const tflite::Mapping& mapping() const { return *mapping_; }
  // It grows by one whenever the mapping is made anew.
  uint64_t generation() const { return generation_; }
  bool relaxed() const { return relaxed_; }

  // Maps the graph again if TFLite has resized a tensor on whose shape the mapping relies.
  Result<void> followShapes(const tfl::Context& context);

  // Maps one of TFLite's partitions. Constants that only other partitions read are left out, since
  // those compute them for themselves.
  Result<tflite::Part> part(const PartitionTensors& partition) const;

  // The value of a resource variable, which is empty until it is first used.
  std::vector<uint8_t>& variable(const std::string& name) { return variables_[name]; }

 private:
  Plan(std::shared_ptr<const Target> target, HostGraph source, bool relaxed);
  Result<void> map();
  Result<void> tryLargerInputs(const Host& host);
  size_t refusalCount() const;

  std::shared_ptr<const Target> target_;
  HostGraph source_;
  bool relaxed_;
  std::map<int32_t, int32_t> positionOfNode_;
  std::optional<tflite::Mapping> mapping_;
  uint64_t generation_ = 0;
  std::map<std::string, std::vector<uint8_t>> variables_;
};

}  // namespace nnsl::delegate
