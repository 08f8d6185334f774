// What a vendor's library must do to become a device.
#pragma once

#include "backends/device.h"
#include "backends/npu/graph.h"

namespace nnsl::npu {

// A compiled graph. It may be run from several threads.
class Executable {
 public:
  virtual ~Executable() = default;
  // One pointer for each of the graph's inputs and outputs. An output's may be null.
  virtual Result<void> run(const void* const* inputs, void* const* outputs, const Request& request,
                           Outcome& outcome) const = 0;
  virtual std::vector<uint8_t> save() const = 0;
};

struct Traits {
  bool hasChannelsFirst = false;
  // What compositions compute in. With float16, float32 is taken only from relaxed models.
  OperandType workingFloat = OperandType::TENSOR_FLOAT32;
  // The permutations from NNAPI's filters to its own.
  Shape filterOrder, depthwiseOrder;
};

class Driver {
 public:
  virtual ~Driver() = default;
  virtual Traits traits() const = 0;
  // Whether it computes a node, and computes it right. Constants do not hold their values yet.
  virtual Result<void> check(const Graph& graph, const Node& node) const = 0;
  // With `options.saved`, the constants hold no values, and only the inputs and outputs count.
  virtual Result<std::unique_ptr<Executable>> compile(const Graph& graph,
                                                      const CompileOptions& options) const = 0;
  virtual Result<Files> exportGraph(const Graph& graph, std::string_view format) const = 0;
};

std::unique_ptr<Device> createDevice(DeviceInfo info, std::unique_ptr<Driver> driver);

}  // namespace nnsl::npu
