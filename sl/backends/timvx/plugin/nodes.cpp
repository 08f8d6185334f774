#include "nodes.h"

#include <array>
#include <stdexcept>
#include <vector>

#include "tim/vx/ops.h"

namespace nnsl::timvx {

std::shared_ptr<tim::vx::Operation> createOperation(tim::vx::Graph& graph, const NodeView& node,
                                                    const TensorView& output) {
  using namespace tim::vx;
  const std::vector<int32_t> numbers(node.integers.begin(), node.integers.end());
  const std::vector<uint32_t> sizes(numbers.begin(), numbers.end());
  const auto pair = [&](size_t first) {
    return std::array<uint32_t, 2>{sizes.at(first), sizes.at(first + 1)};
  };
  const auto padding = [&] {
    return std::array<uint32_t, 4>{sizes.at(0), sizes.at(1), sizes.at(2), sizes.at(3)};
  };
  switch (node.kind) {
    case Kind::Add:
      return graph.CreateOperation<ops::Add>();
    case Kind::Sub:
      return graph.CreateOperation<ops::Sub>();
    case Kind::Multiply:
      return graph.CreateOperation<ops::Multiply>();
    case Kind::Relu:
      return graph.CreateOperation<ops::Relu>();
    case Kind::Relu1:
      return graph.CreateOperation<ops::Relu1>();
    case Kind::Relu6:
      return graph.CreateOperation<ops::Relu6>();
    case Kind::Sigmoid:
      return graph.CreateOperation<ops::Sigmoid>();
    case Kind::Tanh:
      return graph.CreateOperation<ops::Tanh>();
    case Kind::Convert:
      return graph.CreateOperation<ops::DataConvert>();
    case Kind::Convolution:
      return graph.CreateOperation<ops::Conv2d>(padding(), pair(4), pair(6), numbers.at(8));
    case Kind::AveragePool:
      return graph.CreateOperation<ops::Pool2d>(PoolType::AVG_ANDROID, padding(), pair(6), pair(4));
    case Kind::MaxPool:
      return graph.CreateOperation<ops::Pool2d>(PoolType::MAX, padding(), pair(6), pair(4));
    case Kind::FullyConnected:
      return graph.CreateOperation<ops::FullyConnected>(0u, sizes.at(0));
    case Kind::Softmax:
      return graph.CreateOperation<ops::Softmax>(node.real, numbers.at(0));
    case Kind::Mean:
      return graph.CreateOperation<ops::ReduceMean>(numbers, true);
    case Kind::Concatenate:
      return graph.CreateOperation<ops::Concat>(sizes.at(0), static_cast<int>(node.inputs.count));
    case Kind::Pad: {
      std::vector<uint32_t> before, after;
      for (size_t index = 1; index < sizes.size(); ++index)
        (index % 2 ? before : after).push_back(sizes[index]);
      return graph.CreateOperation<ops::Pad>(before, after, numbers.at(0));
    }
    case Kind::ResizeBilinear:
      return graph.CreateOperation<ops::Resize>(ResizeType::BILINEAR, 0.0f, numbers.at(2) != 0,
                                                numbers.at(3) != 0, numbers.at(1), numbers.at(0));
    case Kind::Reshape:
      return graph.CreateOperation<ops::Reshape>(
          std::vector<uint32_t>(output.dimensions.begin(), output.dimensions.end()));
    case Kind::Transpose:
      return graph.CreateOperation<ops::Transpose>(sizes);
  }
  throw std::runtime_error("the plug-in does not know a kind of node");
}

}  // namespace nnsl::timvx
