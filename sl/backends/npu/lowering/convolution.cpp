// Lowers the four convolutions, with fallbacks for drivers that lack groups, depth multipliers,
// dilation, padding or transposed convolution.
#include "ops/convolution.h"

#include "backends/npu/lowering/layout.h"
#include "backends/npu/weights.h"

namespace nnsl::npu {
namespace {

// TIM-VX splits a grouped convolution into one node for each group, and so does our own fallback.
// The time to compile grows with the square of their number, so more groups than this are merged.
constexpr uint32_t kMaxGroups = 32;

Window unpadded(Window window) {
  window.y.padBefore = window.y.padAfter = 0;
  window.x.padBefore = window.x.padAfter = 0;
  return window;
}

// Returns a range of the first axis of a constant filter or bias, with its per-channel scales.
TensorRef outputChannelsOf(TensorRef constant, uint32_t first, uint32_t count) {
  constant.graph->constantData(constant.id);
  Tensor part = withShape(constant.tensor(), withDimension(constant.shape(), 0, count));
  part.data = part.write<uint8_t>() + part.byteSize() / count * first;
  ChannelQuant channels;
  if (part.channels) {
    channels.scales.assign(&part.channels->scales[first],
                           part.channels->scales.data() + first + count);
    part.channels = &channels;
  }
  return constant.graph->constant(part);
}

// Builds a filter of a new size. Each tap of the old one moves to `place(row, column)`, unless that
// is outside it, and all other taps are zero.
template <typename Place>
TensorRef withTapsMoved(TensorRef filter, uint32_t height, uint32_t width, Place place) {
  const Shape from = filter.shape(), to{from[0], height, width, from[3]};
  const auto* taps = static_cast<const uint8_t*>(filter.graph->constantData(filter.id));
  const size_t tapBytes = from[3] * elementSize(filter.type());
  std::vector<uint8_t> bytes(to.count(0, 3) * tapBytes, filter.tensor().zeroPoint);
  for (size_t outer = 0; outer < from[0]; ++outer) {
    for (size_t row = 0; row < from[1]; ++row) {
      for (size_t column = 0; column < from[2]; ++column) {
        const auto [y, x] = place(row, column);
        if (y >= height || x >= width) continue;
        const size_t source = (outer * from[1] + row) * from[2] + column;
        const size_t target = (outer * height + y) * width + x;
        std::copy_n(taps + source * tapBytes, tapBytes, &bytes[target * tapBytes]);
      }
    }
  }
  return filter.graph->constant(withShape(filter.tensor(), to), std::move(bytes));
}

// Transposes input 1 into the driver's filter layout.
TensorRefs withDriversFilter(Kind kind, TensorRefs inputs) {
  const DriverTraits traits = inputs[0].graph->driver().traits();
  inputs[1] = transposed(
      inputs[1], kind == Kind::DepthwiseConvolution ? traits.depthwiseOrder : traits.filterOrder);
  return inputs;
}

// One convolution node that is to be added. The image and the output are in the driver's layout,
// and the filter is still in NNAPI's.
struct ConvolutionNode {
  Kind kind;
  TensorRef image, filter, bias;
  Tensor output;
  Window window;
  uint32_t groups;

  TensorRefs driverInputs() const { return withDriversFilter(kind, {image, filter, bias}); }
  ConvolutionParameters parameters() const {
    return {placementOf(window), window.y.dilation, window.x.dilation, int32_t(groups)};
  }
};

TensorRef convolved(const ConvolutionNode& conv, const Layout& layout);

// Runs one convolution for each group, and concatenates the results.
TensorRef convolvedByGroup(const ConvolutionNode& conv, const Layout& layout) {
  const uint32_t depth = conv.filter.shape()[3], units = conv.filter.shape()[0] / conv.groups;
  ConvolutionNode part = conv;
  part.groups = 1;
  part.output.shape[layout.channels()] = units;
  TensorRefs results;
  for (uint32_t group = 0; group < conv.groups; ++group) {
    part.image = sliced(conv.image, layout.channels(), group * depth, depth);
    part.filter = outputChannelsOf(conv.filter, group * units, units);
    part.bias = outputChannelsOf(conv.bias, group * units, units);
    results.push_back(convolved(part, layout));
  }
  return concatenated(results, layout.channels());
}

// Merges at least two groups into one, and as many as it takes to leave at most kMaxGroups.
ConvolutionNode withMergedGroups(ConvolutionNode conv) {
  const TensorRef filter = conv.filter;
  const uint32_t depth = filter.shape()[3];
  uint32_t merged = 2;
  while (conv.groups % merged != 0 || conv.groups / merged > kMaxGroups) ++merged;
  // Each output now reads the channels of `merged` groups, with zero weights for all but its own.
  const size_t tapsPerGroup = filter.shape().count(0, 3) / conv.groups;
  const Tensor wide = withShape(filter.tensor(), withDimension(filter.shape(), 3, depth * merged));
  conv.groups /= merged;
  conv.filter = filter.graph->lazyConstant(wide, [=] {
    const auto* taps = static_cast<const uint8_t*>(filter.graph->constantData(filter.id));
    const size_t tapBytes = depth * elementSize(filter.type());
    std::vector<uint8_t> bytes(wide.byteSize(), wide.zeroPoint);
    for (size_t tap = 0; tap < wide.shape.count(0, 3); ++tap) {
      const size_t place = tap / tapsPerGroup % merged;
      std::copy_n(taps + tap * tapBytes, tapBytes, &bytes[(tap * merged + place) * tapBytes]);
    }
    return bytes;
  });
  return conv;
}

// A depthwise convolution is a grouped one with one input channel in each group. This turns either
// into the other, which swaps the first and the last axis of the filter.
ConvolutionNode rewrittenAs(Kind kind, ConvolutionNode conv) {
  conv.kind = kind;
  conv.filter = transposed(conv.filter, {3, 1, 2, 0});
  return conv;
}

// Rewrites a grouped convolution so that it has at most kMaxGroups, or is depthwise.
ConvolutionNode withFewGroups(const ConvolutionNode& conv) {
  if (conv.kind != Kind::Convolution || conv.groups == 1) return conv;
  if (conv.filter.shape()[3] == 1) return rewrittenAs(Kind::DepthwiseConvolution, conv);
  return conv.groups > kMaxGroups ? withMergedGroups(conv) : conv;
}

// Repeats each input channel of a depthwise convolution, so that its depth multiplier becomes 1.
ConvolutionNode withoutMultiplier(ConvolutionNode conv, const Layout& layout) {
  const uint32_t channels = conv.output.shape[layout.channels()],
                 multiplier = channels / conv.groups;
  Integers sources;
  for (uint32_t channel = 0; channel < channels; ++channel) sources.push_back(channel / multiplier);
  conv.image = gatheredAt(conv.image, layout.channels(), sources);
  conv.groups = channels;
  return conv;
}

// Replaces dilation by a larger filter, with zeros between the original taps.
ConvolutionNode withoutDilation(ConvolutionNode conv) {
  const Window dilated = conv.window;
  for (WindowAxis* axis : {&conv.window.y, &conv.window.x}) {
    axis->size = axis->span();
    axis->dilation = 1;
  }
  conv.filter =
      withTapsMoved(conv.filter, conv.window.y.size, conv.window.x.size, [&](size_t y, size_t x) {
        return std::pair(y * dilated.y.dilation, x * dilated.x.dilation);
      });
  return conv;
}

// Drops the filter's outer taps along each axis, if they meet nothing but padding. The convolution
// must have no dilation.
ConvolutionNode withoutIdleTaps(ConvolutionNode conv, const Layout& layout) {
  const Window whole = conv.window;
  for (const uint32_t axis : {layout.rows(), layout.rows() + 1}) {
    WindowAxis& along = axis == layout.rows() ? conv.window.y : conv.window.x;
    const int64_t lastStart = int64_t{along.stride} * (conv.output.shape[axis] - 1);
    const int64_t first = std::max<int64_t>(along.padBefore - lastStart, 0),
                  end = std::min<int64_t>(along.size, along.padBefore + conv.image.shape()[axis]);
    if (first >= end) continue;
    along.padBefore -= first;
    along.padAfter -= along.size - end;
    along.size = end - first;
  }
  const Window& kept = conv.window;
  conv.filter = withTapsMoved(conv.filter, kept.y.size, kept.x.size, [&](size_t y, size_t x) {
    return std::pair(y - (whole.y.padBefore - kept.y.padBefore),
                     x - (whole.x.padBefore - kept.x.padBefore));
  });
  return conv;
}

// Moves the filter's zero point to the middle of its range, as weights.h describes. Returns nothing
// if the convolution must first lose its groups or its dilation.
std::optional<ConvolutionNode> withCentredFilter(ConvolutionNode conv, const Layout& layout) {
  if (conv.kind == Kind::Convolution && conv.groups == 1) {
    const auto [image, filter] = withCentredWeights(conv.image, layout.channels(), conv.filter);
    conv.image = image;
    conv.filter = filter;
    return conv;
  }
  const int32_t shares = sharesNeeded(conv.filter);
  if (shares > 1 && (conv.kind == Kind::Convolution || conv.window.y.dilation > 1))
    return std::nullopt;
  // A depthwise convolution does not sum over channels, so its rows are repeated instead.
  const auto repeatedRows = [&](uint32_t count) {
    Integers rows(count * shares);
    for (size_t row = 0; row < rows.size(); ++row) rows[row] = row / shares;
    return rows;
  };
  conv.image =
      gatheredAt(conv.image, layout.rows(), repeatedRows(conv.image.shape()[layout.rows()]));
  conv.filter = centredShares(conv.filter, 1, repeatedRows(conv.window.y.size));
  WindowAxis& y = conv.window.y;
  for (int32_t* rows : {&y.size, &y.stride, &y.padBefore, &y.padAfter}) *rows *= shares;
  return conv;
}

// Handles a convolution that the driver has refused, by removing one feature and trying again.
// When there is none left to remove, the convolution is computed in floats.
TensorRef simplified(ConvolutionNode conv, const Layout& layout) {
  const Window strided = conv.window;
  conv.image = layout.dropSkippedPixels(conv.image, conv.window, conv.output.shape);
  if (conv.window.y.stride != strided.y.stride || conv.window.x.stride != strided.x.stride)
    return convolved(conv, layout);
  if (isOffCentre(conv.filter.tensor())) {
    if (const auto centred = withCentredFilter(conv, layout)) return convolved(*centred, layout);
  }
  const bool isDepthwise = conv.kind == Kind::DepthwiseConvolution;
  if (!isDepthwise && conv.groups > 1) return convolvedByGroup(conv, layout);
  if (isDepthwise && conv.output.shape[layout.channels()] > conv.groups)
    return convolved(withoutMultiplier(conv, layout), layout);
  if (isDepthwise) {
    // A driver would take groups of one channel for a depthwise convolution again.
    const ConvolutionNode grouped = rewrittenAs(Kind::Convolution, conv);
    return convolved(conv.groups > 1 ? withMergedGroups(grouped) : grouped, layout);
  }
  if (conv.window.y.dilation > 1 || conv.window.x.dilation > 1)
    return convolved(withoutDilation(conv), layout);
  if (placementOf(conv.window).isPadded()) {
    const ConvolutionNode smaller = withoutIdleTaps(conv, layout);
    if (smaller.filter.shape() != conv.filter.shape()) return convolved(smaller, layout);
    conv.image = layout.pad(conv.image, conv.window);
    conv.window = unpadded(conv.window);
    return convolved(conv, layout);
  }
  return addWithFloatFallback(conv.kind, conv.driverInputs(), conv.output, conv.parameters());
}

TensorRef convolved(const ConvolutionNode& conv, const Layout& layout) {
  return conv.image.graph->firstAccepted(
      [&] {
        return addWithUint8Fallback(conv.kind, conv.driverInputs(), conv.output, conv.parameters());
      },
      [&] { return simplified(conv, layout); });
}

// Takes a padding with zeros before a convolution into its window, if that is then padded by at
// most half of its size. Drivers do this themselves, but not always rightly.
ConvolutionNode withPaddingAbsorbed(const ConvolutionNode& conv, const Layout& layout) {
  LoweredGraph& graph = *conv.image.graph;
  const Shape order = sharedPermutation({conv.image}).value_or(Shape{0, 1, 2, 3});
  const Node* before = graph.producer(transposed(conv.image, inverse(order)).id);
  if (!before || before->kind != Kind::Pad) return conv;
  const PadParameters pad = before->get<PadParameters>();
  const auto amountOf = [&](uint32_t axis) { return pad.amounts[order[axis]]; };
  const auto isPadded = [&](uint32_t axis) {
    return amountOf(axis).before || amountOf(axis).after;
  };
  if (pad.value != 0 || isPadded(0) || isPadded(layout.channels())) return conv;
  ConvolutionNode merged = conv;
  for (const uint32_t axis : {layout.rows(), layout.rows() + 1}) {
    WindowAxis& along = axis == layout.rows() ? merged.window.y : merged.window.x;
    along.padBefore += amountOf(axis).before;
    along.padAfter += amountOf(axis).after;
    if (2 * std::max(along.padBefore, along.padAfter) > along.span()) return conv;
  }
  merged.image = transposed({&graph, before->inputs[0]}, order);
  return merged;
}

Result<void> convolution(const LoweringContext& context) {
  NNSL_ASSIGN(const Convolution conv, decodeConvolution(context));
  const Layout layout(context, conv.input);
  const Kind kind =
      context.type() == Op::DEPTHWISE_CONV_2D ? Kind::DepthwiseConvolution : Kind::Convolution;
  const ConvolutionNode given{kind,
                              layout.toDriver(context.read(0)),
                              context.read(1),
                              readBias(context),
                              layout.of(context.out()),
                              conv.window,
                              conv.groups};
  const TensorRef result = convolved(withFewGroups(withPaddingAbsorbed(given, layout)), layout);
  context.write(layout.fromDriver(activated(result, conv.activation)));
  return {};
}

// Inserts zeros between the pixels along an axis, and around them. An ordinary convolution with a
// flipped filter over the result equals the transposed convolution. The zeros are gathered from one
// padded cell, whose index is `extent`.
TensorRef spreadOut(TensorRef image, uint32_t axis, const WindowAxis& window, uint32_t outputs) {
  const int32_t extent = image.shape()[axis], lead = window.size - 1 - window.padBefore;
  Integers indexes(outputs + window.size - 1);
  for (size_t position = 0; position < indexes.size(); ++position) {
    const int32_t offset = int32_t(position) - lead, pixel = offset / window.stride;
    indexes[position] =
        offset >= 0 && offset % window.stride == 0 && pixel < extent ? pixel : extent;
  }
  const Shape none{0, 0, 0, 0};
  return gatheredAt(padded(image, none, withDimension(none, axis, 1)), axis, indexes);
}

// Cuts off the taps of a transposed convolution that write only into its padding, and that padding
// with them. Returns the number of taps that were cut off at the start.
size_t dropUnusedTaps(WindowAxis& axis, uint32_t inputs) {
  const int32_t reach = (inputs - 1) * axis.stride;
  const int32_t first = std::max(axis.padBefore - reach, 0),
                last = std::max(axis.padAfter - reach, 0);
  axis.padBefore -= first;
  axis.padAfter -= last;
  axis.size -= first + last;
  return first;
}

Result<void> transposedConvolution(const LoweringContext& context) {
  NNSL_ASSIGN(const Convolution conv, decodeConvolution(context));
  const Layout layout(context, conv.input);
  const TensorRef image = layout.toDriver(context.read(0)), bias = readBias(context);
  const Tensor output = layout.of(context.out());
  // The HTP takes many minutes to compile a filter with hundreds of taps in a row.
  Window window = conv.window;
  const size_t top = dropUnusedTaps(window.y, conv.input.height),
               left = dropUnusedTaps(window.x, conv.input.width);
  TensorRef filter = context.read(1);
  if (window.y.size < conv.window.y.size || window.x.size < conv.window.x.size) {
    filter = withTapsMoved(filter, window.y.size, window.x.size,
                           [&](size_t y, size_t x) { return std::pair(y - top, x - left); });
  }
  const auto direct = [&](TensorRef input, TensorRef weights) {
    return addWithUint8Fallback(
        Kind::TransposedConvolution, withDriversFilter(Kind::Convolution, {input, weights, bias}),
        output,
        ConvolutionParameters{placementOf(window), /*dilationY=*/1, /*dilationX=*/1, /*groups=*/1});
  };
  const auto bySpreading = [&] {
    const TensorRef rows = spreadOut(image, layout.rows(), window.y, conv.output.height);
    const TensorRef spread = spreadOut(rows, layout.rows() + 1, window.x, conv.output.width);
    const TensorRef flipped =
        withTapsMoved(filter, window.y.size, window.x.size, [&](size_t y, size_t x) {
          return std::pair(window.y.size - 1 - y, window.x.size - 1 - x);
        });
    const Window unitStride{{window.y.size}, {window.x.size}};
    return convolved({Kind::Convolution, spread, flipped, bias, output, unitStride, 1}, layout);
  };
  const auto byCentring = [&] {
    const auto centred = withCentredWeights(image, layout.channels(), filter);
    return direct(centred.input, centred.weights);
  };
  const TensorRef result = context.graph.firstAccepted(
      [&] { return direct(image, filter); },
      [&] {
        return isOffCentre(filter.tensor()) ? context.graph.firstAccepted(byCentring, bySpreading)
                                            : bySpreading();
      });
  context.write(layout.fromDriver(activated(result, conv.activation)));
  return {};
}

}  // namespace

Lowerings convolutionLowerings() {
  return {
      {Op::CONV_2D, {convolution, Deferrable::Weights}},
      {Op::DEPTHWISE_CONV_2D, {convolution, Deferrable::Weights}},
      {Op::GROUPED_CONV_2D, {convolution, Deferrable::Weights}},
      {Op::TRANSPOSE_CONV_2D, {transposedConvolution, Deferrable::Weights}},
  };
}

}  // namespace nnsl::npu
