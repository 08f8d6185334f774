#include "ops/convolution.h"

#include "backends/npu/lowering/layout.h"

namespace nnsl::npu {
namespace {

Window unpadded(Window window) {
  window.y.padBefore = window.y.padAfter = window.x.padBefore = window.x.padAfter = 0;
  return window;
}

// Some entries of a constant's first axis.
Value rowsOf(Value constant, uint32_t first, uint32_t count) {
  constant.graph->constantData(constant.id);
  Tensor part = withShape(constant.tensor(), resized(constant.shape(), 0, count));
  part.data = part.write<uint8_t>() + part.byteSize() / count * first;
  ChannelQuant channels;
  if (part.channels) {
    channels.scales.assign(&part.channels->scales[first],
                           part.channels->scales.data() + first + count);
    part.channels = &channels;
  }
  return constant.graph->constant(part);
}

// Moves each tap of a filter to `place(row, column)` in a new one, whose other taps are zero.
template <typename Place>
Value withTapsMoved(Value filter, uint32_t height, uint32_t width, Place place) {
  const Shape from = filter.shape(), to{from[0], height, width, from[3]};
  const auto* taps = static_cast<const uint8_t*>(filter.graph->constantData(filter.id));
  const size_t run = from[3] * elementSize(filter.type());
  std::vector<uint8_t> bytes(to.count(0, 3) * run, filter.tensor().zeroPoint);
  for (size_t tap = 0; tap < from.count(0, 3); ++tap) {
    const auto [y, x] = place(tap / from[2] % from[1], tap % from[2]);
    std::copy_n(taps + tap * run, run,
                &bytes[((tap / from[2] / from[1] * height + y) * width + x) * run]);
  }
  return filter.graph->constant(withShape(filter.tensor(), to), std::move(bytes));
}

Values withDriversFilter(Kind kind, Values inputs) {
  const Traits traits = inputs[0].graph->driver().traits();
  inputs[1] = transposed(
      inputs[1], kind == Kind::DepthwiseConvolution ? traits.depthwiseOrder : traits.filterOrder);
  return inputs;
}

// Each way asks less of the driver than the one before.
Value convolved(Kind kind, const Layout& layout, const Values& inputs, const Tensor& output,
                const Window& window, uint32_t groups) {
  Graph& graph = *inputs[0].graph;
  const Value image = inputs[0], filter = inputs[1], bias = inputs[2];
  const Integers integers =
      integersOf(window, {window.y.dilation, window.x.dilation, int32_t(groups)});
  return graph.firstOf(
      [&] { return natively(kind, withDriversFilter(kind, inputs), output, integers); },
      [&] {
        if (kind == Kind::Convolution && groups > 1) {
          const uint32_t depth = filter.shape()[3], units = filter.shape()[0] / groups;
          const Tensor part = withShape(output, resized(output.shape, layout.channels(), units));
          Values parts;
          for (uint32_t group = 0; group < groups; ++group) {
            const Values own{sliced(image, layout.channels(), group * depth, depth),
                             rowsOf(filter, group * units, units),
                             rowsOf(bias, group * units, units)};
            parts.push_back(convolved(kind, layout, own, part, window, 1));
          }
          return joined(parts, layout.channels());
        }
        if (const uint32_t channels = output.shape[layout.channels()];
            kind == Kind::DepthwiseConvolution && channels > groups) {
          Integers sources;
          while (sources.size() < channels) sources.push_back(sources.size() / (channels / groups));
          return convolved(kind, layout, {picked(image, layout.channels(), sources), filter, bias},
                           output, window, channels);
        }
        if (kind == Kind::DepthwiseConvolution && groups == 1 && !filter.tensor().channels)
          return convolved(Kind::Convolution, layout, inputs, output, window, 1);
        if (window.y.dilation > 1 || window.x.dilation > 1) {
          Window dense = window;
          dense.y.size = window.y.span(), dense.x.size = window.x.span(),
          dense.y.dilation = dense.x.dilation = 1;
          const Value spread =
              withTapsMoved(filter, dense.y.size, dense.x.size, [&](size_t y, size_t x) {
                return std::pair(y * window.y.dilation, x * window.x.dilation);
              });
          return convolved(kind, layout, {image, spread, bias}, output, dense, groups);
        }
        if (integersOf(window, {}) != integersOf(unpadded(window), {}))
          return convolved(kind, layout, {layout.pad(image, window), filter, bias}, output,
                           unpadded(window), groups);
        return compute(kind, withDriversFilter(kind, inputs), output, integers);
      });
}

Result<void> convolution(const Step& step) {
  NNSL_ASSIGN(const Convolution conv, decodeConvolution(step));
  const Layout layout(step, conv.input);
  const Kind kind =
      step.type() == Op::DEPTHWISE_CONV_2D ? Kind::DepthwiseConvolution : Kind::Convolution;
  const Value result =
      convolved(kind, layout, {layout.enter(step.read(0)), step.read(1), readBias(step)},
                layout.of(step.out()), conv.window, conv.groups);
  step.write(layout.leave(activated(result, conv.activation)));
  return {};
}

// Puts zeros between the pixels along an axis, and around them, for a filter to slide over.
Value spreadOut(Value image, uint32_t axis, const WindowAxis& window, uint32_t outputs) {
  const int32_t extent = image.shape()[axis], lead = window.size - 1 - window.padBefore;
  Integers indexes(outputs + window.size - 1);
  for (size_t position = 0; position < indexes.size(); ++position) {
    const int32_t offset = int32_t(position) - lead, pixel = offset / window.stride;
    indexes[position] =
        offset >= 0 && offset % window.stride == 0 && pixel < extent ? pixel : extent;
  }
  const Shape none{0, 0, 0, 0};
  return picked(padded(image, none, resized(none, axis, 1)), axis, indexes);
}

Result<void> transposedConvolution(const Step& step) {
  NNSL_ASSIGN(const Convolution conv, decodeConvolution(step));
  const Layout layout(step, conv.input);
  const Value image = layout.enter(step.read(0)), filter = step.read(1), bias = readBias(step);
  const Tensor output = layout.of(step.out());
  const Window& window = conv.window;
  const Value result = step.graph.firstOf(
      [&] {
        return natively(Kind::TransposedConvolution,
                        withDriversFilter(Kind::Convolution, {image, filter, bias}), output,
                        integersOf(window, {1, 1, 1}));
      },
      [&] {
        const Value rows = spreadOut(image, layout.rows(), window.y, conv.output.height);
        const Value spread = spreadOut(rows, layout.rows() + 1, window.x, conv.output.width);
        const Value turned =
            withTapsMoved(filter, window.y.size, window.x.size, [&](size_t y, size_t x) {
              return std::pair(window.y.size - 1 - y, window.x.size - 1 - x);
            });
        return convolved(Kind::Convolution, layout, {spread, turned, bias}, output,
                         {{window.y.size}, {window.x.size}}, 1);
      });
  step.write(layout.leave(activated(result, conv.activation)));
  return {};
}

}  // namespace

Lowerings convolutionLowerings() {
  return {
      {Op::CONV_2D, {convolution, Late::Weights}},
      {Op::DEPTHWISE_CONV_2D, {convolution, Late::Weights}},
      {Op::GROUPED_CONV_2D, {convolution, Late::Weights}},
      {Op::TRANSPOSE_CONV_2D, {transposedConvolution, Late::Weights}},
  };
}

}  // namespace nnsl::npu
