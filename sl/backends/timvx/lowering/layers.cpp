#include "backends/timvx/lowering/lowering.h"
#include "ops/convolution.h"
#include "ops/fully_connected.h"
#include "ops/pooling.h"
#include "ops/resize.h"
#include "ops/softmax.h"

namespace nnsl::timvx {
namespace {

Layout layoutOf(const Image& image) {
  return image.nchw ? Layout::AsDeclared : Layout::ChannelsFirst;
}

std::vector<int32_t> windowOf(const Window& window, std::initializer_list<int32_t> further) {
  std::vector<int32_t> integers{window.x.padBefore, window.x.padAfter, window.y.padBefore,
                                window.y.padAfter,  window.x.stride,   window.y.stride};
  integers.insert(integers.end(), further);
  return integers;
}

// TIM-VX wants the bias to state the scales that NNAPI leaves implied.
Result<Graph::Id> readBias(const Operands& op, Graph& graph) {
  NNSL_CHECK(op.in(1).data && op.in(2).data, "the weights and the bias must be constants");
  Tensor bias = op.in(2);
  ChannelQuant channels;
  bias.scale = op.in(0).scale * op.in(1).scale;
  if (op.in(1).channels) {
    for (const float scale : op.in(1).channels->scales)
      channels.scales.push_back(scale * op.in(0).scale);
    bias.channels = &channels;
  }
  return graph.add(bias);
}

Result<void> convolution(const Operands& op, Graph& graph) {
  NNSL_ASSIGN(const Convolution conv, decodeConvolution(op));
  NNSL_ASSIGN(const Graph::Id bias, readBias(op, graph));
  const bool isDepthwise = op.type() == Op::DEPTHWISE_CONV_2D;
  const int32_t multiplier = isDepthwise ? conv.output.channels / conv.input.channels : 0;
  const Layout layout = layoutOf(conv.input);
  const std::vector inputs{graph.read(op, 0, layout), graph.read(op, 1, Layout::ChannelsFirst),
                           bias};
  const Fused fused(graph, conv.activation, graph.write(op, layout));
  graph.node(Kind::Convolution, inputs, fused.target(),
             windowOf(conv.window, {conv.window.x.dilation, conv.window.y.dilation, multiplier}));
  fused.activate();
  return {};
}

Result<void> fullyConnected(const Operands& op, Graph& graph) {
  NNSL_ASSIGN(const FullyConnected layer, decodeFullyConnected(op));
  NNSL_ASSIGN(const Graph::Id bias, readBias(op, graph));
  const std::vector inputs{graph.reshaped(graph.read(op, 0), {layer.batches, layer.depth}),
                           graph.read(op, 1), bias};
  const Fused fused(graph, layer.activation, graph.write(op));
  graph.node(Kind::FullyConnected, inputs, fused.target(), {static_cast<int32_t>(layer.units)});
  fused.activate();
  return {};
}

template <Kind kKind>
Result<void> pool(const Operands& op, Graph& graph) {
  NNSL_ASSIGN(const Pool pool, decodePool(op));
  const Layout layout = layoutOf(pool.input);
  const Graph::Id input = graph.read(op, 0, layout);
  const Fused fused(graph, pool.activation, graph.write(op, layout));
  graph.node(kKind, {input}, fused.target(),
             windowOf(pool.window, {pool.window.x.size, pool.window.y.size}));
  fused.activate();
  return {};
}

Result<void> resize(const Operands& op, Graph& graph) {
  NNSL_ASSIGN(const Resize resize, decodeResize(op));
  const Layout layout = layoutOf(resize.input);
  const Graph::Id input = graph.read(op, 0, layout);
  graph.node(Kind::ResizeBilinear, {input}, graph.write(op, layout),
             {int32_t(resize.output.width), int32_t(resize.output.height), resize.alignCorners,
              resize.halfPixelCenters});
  return {};
}

Result<void> softmax(const Operands& op, Graph& graph) {
  NNSL_ASSIGN(const Softmax softmax, decodeSoftmax(op));
  const Graph::Id input = graph.read(op, 0);
  graph.node(Kind::Softmax, {input}, graph.write(op),
             {axisIn(Layout::AsDeclared, softmax.axis, op.in(0).shape.rank())}, softmax.beta);
  return {};
}

}  // namespace

Lowerings layerLowerings() {
  return {
      {Op::CONV_2D, convolution},
      {Op::DEPTHWISE_CONV_2D, convolution},
      {Op::FULLY_CONNECTED, fullyConnected},
      {Op::AVERAGE_POOL_2D, pool<Kind::AveragePool>},
      {Op::MAX_POOL_2D, pool<Kind::MaxPool>},
      {Op::RESIZE_BILINEAR, resize},
      {Op::SOFTMAX, softmax},
  };
}

}  // namespace nnsl::timvx
