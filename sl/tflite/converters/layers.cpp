// Converters for convolutions, matrix products, pools and resizing.
#include "tflite/constants.h"
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

using namespace types;

bool hasSamePadding(const Context& node) { return node.option("padding") == 0; }

int64_t positiveOption(const Context& node, const char* name, int64_t fallback = 0) {
  const int64_t number = node.option(name, fallback);
  NNSL_REQUIRE(number > 0, "has ", number, " for its option ", name);
  return number;
}

// Returns the padding scheme and the strides, in NNAPI's order.
Inputs window(const Context& node) {
  const auto scheme = hasSamePadding(node) ? PaddingScheme::Same : PaddingScheme::Valid;
  return {static_cast<int32_t>(scheme), positiveOption(node, "stride_w"),
          positiveOption(node, "stride_h")};
}

Inputs operator+(Inputs head, const Inputs& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

// Returns the cells with which SAME pads an axis, before and after it together.
int64_t samePadding(int64_t extent, int64_t reach, int64_t stride) {
  return std::max<int64_t>(0, ((extent + stride - 1) / stride - 1) * stride + reach - extent);
}

// Returns the bias of a layer for `data` and `weights`. NNAPI always needs one, and its scale must
// be exactly the data's times the weights'. TFLite assumes that scale, whatever the file states.
Value biasOf(Context& node, size_t position, const Value& data, const Value& weights,
             int64_t channels) {
  const Type type = data.type.is(kQuant8)
                        ? Type{integers().code, data.type.scale * weights.type.scale}
                        : data.type;
  if (!node.has(position) || countOf(node.dims(position)) == 0)
    return node.builder.constant(type, {channels}, {0});
  Value bias = node.input(position);
  if (!bias.type.is(kInt32) || !bias.isConstant())
    return reshaped(data.type.is(kFloat32) ? real(bias) : bias, {channels});
  if (type.is(kInt32)) return reshaped(reinterpreted(bias, type), {channels});
  const Type quantizedData = typeOf(node.inputTensor(position == 3 ? 2 : 0));
  const auto& scales = node.inputTensor(1).quantization.scales;
  std::vector<double> numbers = numbersOf(bias);
  for (size_t channel = 0; channel < numbers.size(); ++channel) {
    numbers[channel] *= double{quantizedData.scale} * scales.at(scales.size() > 1 ? channel : 0);
  }
  return reshaped(node.builder.constant(type, bias.dims, numbers), {channels});
}

// Lets weights with a scale for each channel be rearranged as plain bytes.
Value withoutChannels(const Value& weights) {
  if (!weights.type.is(kPerChannel)) return weights;
  return reinterpreted(weights, plainBytes(OperandType::TENSOR_QUANT8_ASYMM_SIGNED));
}

// Gives rearranged weights their scales back, which must now run along the first axis.
Value withChannelsFirst(const Value& weights, Type type) {
  if (!type.is(kPerChannel)) return weights;
  type.channels = std::make_shared<ChannelQuant>(ChannelQuant{0, type.channels->scales});
  return reinterpreted(weights, type);
}

void convolution(Context& node) {
  const Value image = node.input(0, 4), filter = node.input(1, 4);
  const Value bias = biasOf(node, 2, image, filter, filter.dims[0]);
  const int64_t dilationX = node.option("dilation_w_factor", 1),
                dilationY = node.option("dilation_h_factor", 1);
  const int64_t groups = image.dims[3] / std::max<int64_t>(filter.dims[3], 1);
  if (groups <= 1) {
    return node.write(applied(Op::CONV_2D,
                              Inputs{image, filter, bias} + window(node) +
                                  Inputs{node.activation(), false, dilationX, dilationY},
                              node.outputType()));
  }
  // NNAPI's grouped convolution has no dilation, so the filter gets zeros between its cells.
  NNSL_REQUIRE(!filter.type.channels || filter.type.channels->axis == 0,
               "has scales along a wrong axis");
  const Value spread = dilated(dilated(withoutChannels(filter), 1, dilationY), 2, dilationX);
  node.write(applied(Op::GROUPED_CONV_2D,
                     Inputs{image, withChannelsFirst(spread, filter.type), bias} + window(node) +
                         Inputs{groups, node.activation(), false},
                     node.outputType()));
}

void depthwiseConvolution(Context& node) {
  const Value image = node.input(0, 4), filter = node.input(1, 4);
  const int64_t channels = filter.dims[3],
                multiplier = channels / std::max<int64_t>(image.dims[3], 1);
  node.write(
      applied(Op::DEPTHWISE_CONV_2D,
              Inputs{image, filter, biasOf(node, 2, image, filter, channels)} + window(node) +
                  Inputs{multiplier, node.activation(), false, node.option("dilation_w_factor", 1),
                         node.option("dilation_h_factor", 1)},
              node.outputType()));
}

Dims outputShapeOf(const Context& node) {
  return node.isConstant(0) ? node.list(0) : node.declaredDims();
}

void transposeConvolution(Context& node) {
  const Value image = node.input(2, 4), filter = node.input(1, 4);
  const Dims dims = outputShapeOf(node);
  const int64_t strideY = positiveOption(node, "stride_h"),
                strideX = positiveOption(node, "stride_w");
  const auto before = [&](int axis, int64_t stride) {
    return hasSamePadding(node) ? samePadding(dims.at(axis), filter.dims[axis], stride) / 2 : 0;
  };
  node.write(transposedConvolution(image, filter, biasOf(node, 3, image, filter, filter.dims[0]),
                                   {strideY, strideX, before(1, strideY), before(2, strideX)},
                                   dims.at(1), dims.at(2), node.outputType(), node.activation()));
}

// A convolution of volumes without padding, as one of images. The slices that the filter sees along
// the depth become further channels, and the depth becomes part of the batch.
Value convolveVolume(Context& node, const Value& volume, const Value& filter, size_t biasInput,
                     const Dims& strides, const Dims& dilations) {
  const int64_t reach = (filter.dims[0] - 1) * dilations[0] + 1;
  NNSL_REQUIRE(volume.dims[1] >= reach, "has a filter that is deeper than its input");
  const int64_t depth = (volume.dims[1] - reach) / strides[0] + 1, channels = filter.dims[4];
  Values slices;
  for (int64_t tap = 0; tap < filter.dims[0]; ++tap) {
    const Value slice = sliced(volume, 1, {tap * dilations[0], depth, strides[0]});
    slices.push_back(reshaped(slice, operandDims(slice.dims)));
  }
  const Value image = concatenated(slices, 3);
  const Value flatFilter =
      reshaped(transposed(filter, {4, 1, 2, 0, 3}),
               {channels, filter.dims[1], filter.dims[2], filter.dims[0] * filter.dims[3]});
  const Value result =
      applied(Op::CONV_2D,
              {image, flatFilter, biasOf(node, biasInput, image, flatFilter, channels),
               static_cast<int32_t>(PaddingScheme::Valid), strides[2], strides[1],
               node.activation(), false, dilations[2], dilations[1]},
              node.outputType());
  return reshaped(result, joined({volume.dims[0], depth}, subrange(result.dims, 1)));
}

Dims volumeStrides(const Context& node) {
  return {positiveOption(node, "stride_d"), positiveOption(node, "stride_h"),
          positiveOption(node, "stride_w")};
}

Dims volumeDilations(const Context& node) {
  return {positiveOption(node, "dilation_d_factor", 1),
          positiveOption(node, "dilation_h_factor", 1),
          positiveOption(node, "dilation_w_factor", 1)};
}

void volumeConvolution(Context& node) {
  const Value volume = node.input(0, 5), filter = node.input(1, 5);
  const Dims strides = volumeStrides(node), dilations = volumeDilations(node);
  Dims before(5, 0), after(5, 0);
  for (int axis = 1; axis <= 3 && hasSamePadding(node); ++axis) {
    const int64_t reach = (filter.dims[axis - 1] - 1) * dilations[axis - 1] + 1;
    const int64_t total = samePadding(volume.dims[axis], reach, strides[axis - 1]);
    before[axis] = total / 2;
    after[axis] = total - total / 2;
  }
  node.write(convolveVolume(node, padded(volume, before, after), filter, 2, strides, dilations));
}

// This is a convolution, with the filter mirrored, of the input with zeros between its cells.
void transposedVolumeConvolution(Context& node) {
  Value volume = node.input(2, 5), filter = transposed(node.input(1, 5), {0, 1, 2, 4, 3});
  const Dims dims = outputShapeOf(node), strides = volumeStrides(node),
             dilations = volumeDilations(node);
  Dims before(5, 0), after(5, 0);
  for (int axis = 1; axis <= 3; ++axis) {
    filter = reversed(filter, axis - 1);
    volume = dilated(volume, axis, strides[axis - 1]);
    const int64_t reach = (filter.dims[axis - 1] - 1) * dilations[axis - 1] + 1;
    const int64_t dropped =
        hasSamePadding(node) ? samePadding(dims.at(axis), reach, strides[axis - 1]) / 2 : 0;
    before[axis] = reach - 1 - dropped;
    after[axis] = dims.at(axis) + dropped - volume.dims[axis];
  }
  node.write(convolveVolume(node, padded(volume, before, after), filter, 3, {1, 1, 1}, dilations));
}

// Multiplies the rows of `data` by `weights`, which are [units, depth], and returns a matrix.
Value dense(const Value& data, const Value& weights, const Value& bias, const Type& output,
            int32_t activation) {
  const int64_t units = weights.dims[0], depth = weights.dims[1];
  const int64_t rows = data.count() / std::max<int64_t>(depth, 1);
  if (!weights.type.is(kPerChannel)) {
    return applied(Op::FULLY_CONNECTED,
                   {data.rank() == 4 && rows == data.dims[0] ? data : reshaped(data, {rows, depth}),
                    weights, bias, activation},
                   output);
  }
  // In NNAPI only convolutions take a scale for each channel, so this becomes a 1x1 one.
  const Inputs inputs{reshaped(data, {rows, 1, 1, depth}),
                      reshaped(weights, {units, 1, 1, depth}),
                      bias,
                      static_cast<int32_t>(PaddingScheme::Valid),
                      1,
                      1,
                      activation};
  return reshaped(applied(Op::CONV_2D, inputs, output), {rows, units});
}

void fullyConnected(Context& node) {
  NNSL_REQUIRE(node.option("weights_format") == 0, "has shuffled weights");
  const Value data = node.input(), weights = node.input(1, 2);
  const Value bias = biasOf(node, 2, data, weights, weights.dims[0]);
  const int64_t activation = node.option("fused_activation_function"),
                fused = activation <= 3 ? activation : 0;
  const Value rows =
      activated(dense(data, weights, bias, node.outputType(), fused), activation - fused);
  node.write(node.option("keep_num_dims")
                 ? reshaped(rows, withSize(data.dims, data.axis(-1), weights.dims[0]))
                 : rows);
}

Value swapLastAxes(const Value& x) {
  Dims order = ascending(x.rank());
  std::swap(order[x.axis(-1)], order[x.axis(-2)]);
  return transposed(x, order);
}

// A product with one constant matrix is a fully connected layer, which more devices take.
Value productWithWeights(const Value& a, const Value& b, bool transposesB, const Type& output) {
  const auto& channels = b.type.channels;
  NNSL_REQUIRE(!channels || int(channels->axis) == b.axis(transposesB ? -2 : -1),
               "has scales along a wrong axis");
  const Value matrix = reshaped(withoutChannels(b), subrange(b.dims, b.rank() - 2));
  const Value weights = withChannelsFirst(transposesB ? matrix : swapLastAxes(matrix), b.type);
  NNSL_REQUIRE(a.size(-1) == weights.dims[1], "cannot multiply the shapes ", a.dims, " and ",
               b.dims);
  const Type biasType =
      a.type.is(kQuant8) ? Type{integers().code, a.type.scale * b.type.scale} : a.type;
  const Value rows =
      dense(a, weights, a.builder->constant(biasType, {weights.dims[0]}, {0}), output, 0);
  return reshaped(rows, withRank(withSize(a.dims, a.rank() - 1, weights.dims[0]), b.rank()));
}

template <Op kType>
void pool(Context& node) {
  const Inputs size{node.option("filter_width"), node.option("filter_height"), node.activation()};
  node.write(applied(kType, Inputs{node.input(0, 4)} + window(node) + size));
}

template <Op kType>
void resize(Context& node) {
  const Dims size = node.isConstant(1) ? node.list(1) : subrange(node.declaredDims(), 1, 3);
  node.write(
      applied(kType, {node.input(0, 4), size.at(1), size.at(0), false,
                      node.option("align_corners") != 0, node.option("half_pixel_centers") != 0}));
}

}  // namespace

Value transposedConvolution(const Value& image, const Value& filter, const Value& bias,
                            const Upsampling& upsampling, int64_t height, int64_t width,
                            const Type& output, int32_t activation) {
  const auto [strideY, strideX, top, left] = upsampling;
  int64_t bottom = (image.dims[1] - 1) * strideY + filter.dims[1] - top - height;
  int64_t right = (image.dims[2] - 1) * strideX + filter.dims[2] - left - width;
  // If the output reaches past the last cell that the filter touches, the image gets more cells.
  const int64_t rows = bottom < 0 ? (strideY - 1 - bottom) / strideY : 0;
  const int64_t columns = right < 0 ? (strideX - 1 - right) / strideX : 0;
  bottom += rows * strideY;
  right += columns * strideX;
  return applied(Op::TRANSPOSE_CONV_2D,
                 {padded(image, {0, 0, 0, 0}, {0, rows, columns, 0}), filter, bias, left, right,
                  top, bottom, strideX, strideY, activation, false},
                 output);
}

Value matrixProduct(const Value& a, const Value& b, bool transposesA, bool transposesB,
                    const Type& output) {
  const int rank = std::max(a.rank(), b.rank());
  const Dims left = subrange(a.dims, 0, a.axis(-2)), right = subrange(b.dims, 0, b.axis(-2));
  // A fully connected layer would need a transposed copy of the weights.
  const bool staysAsStored = a.builder->keepsWeightsAsStored && !transposesB && !b.expansion &&
                             a.type.is(kFloat) && b.type == a.type;
  if (b.isConstant() && countOf(right) == 1 && !b.type.is(kInt32) && !staysAsStored) {
    return productWithWeights(transposesA ? swapLastAxes(a) : a, b, transposesB, output);
  }
  const Dims batches = broadcastDims(left, right);
  const auto factor = [&](const Value& x) {
    if (rank <= kMaxOperandRank) return reshaped(x, withRank(x.dims, rank));
    const Dims matrix = subrange(x.dims, x.rank() - 2);
    if (x.count() == countOf(matrix)) return reshaped(x, withRank(matrix, 3));
    return reshaped(broadcastTo(x, joined(batches, matrix)), joined({countOf(batches)}, matrix));
  };
  const Value product =
      applied(Op::BATCH_MATMUL, {factor(a), factor(b), transposesA, transposesB}, output);
  return reshaped(product, joined(batches, subrange(product.dims, product.rank() - 2)));
}

Converters layerConverters() {
  return {
      {"AVERAGE_POOL_2D", pool<Op::AVERAGE_POOL_2D>},
      {"BATCH_MATMUL",
       [](Context& node) {
         node.write(matrixProduct(node.input(0), node.input(1), node.option("adj_x"),
                                  node.option("adj_y"), node.outputType()));
       }},
      {"CONV_2D", convolution},
      {"CONV_3D", volumeConvolution},
      {"CONV_3D_TRANSPOSE", transposedVolumeConvolution},
      {"DEPTHWISE_CONV_2D", depthwiseConvolution},
      {"FULLY_CONNECTED", fullyConnected},
      {"L2_POOL_2D", pool<Op::L2_POOL_2D>},
      {"MAX_POOL_2D", pool<Op::MAX_POOL_2D>},
      {"RESIZE_BILINEAR", resize<Op::RESIZE_BILINEAR>},
      {"RESIZE_NEAREST_NEIGHBOR", resize<Op::RESIZE_NEAREST_NEIGHBOR>},
      {"TRANSPOSE_CONV", transposeConvolution},
  };
}

}  // namespace nnsl::tflite
