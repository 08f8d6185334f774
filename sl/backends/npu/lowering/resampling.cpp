// Lowers the pools and the resizes.
#include "backends/npu/lowering/layout.h"
#include "ops/pooling.h"
#include "ops/resize.h"

namespace nnsl::npu {
namespace {

// Computes each output position along an axis as a weighted sum of the input positions, by a
// product with a constant matrix. `row(position, weights)` fills in one row of that matrix.
template <typename Row>
TensorRef weightedSumsAlong(TensorRef image, uint32_t axis, uint32_t outputs, Row row) {
  const uint32_t inputs = image.shape()[axis];
  std::vector<double> weights(size_t{outputs} * inputs);
  for (uint32_t position = 0; position < outputs; ++position)
    row(position, &weights[size_t{position} * inputs]);
  const TensorRef matrix =
      constantOf(*image.graph, withShape(image.tensor(), {outputs, inputs}), weights);
  return alongLastAxis(image, axis, [&](TensorRef lines) {
    const TensorRef flat = reshaped(lines, {uint32_t(lines.shape().count(0, 3)), inputs});
    return reshaped(dense(flat, matrix), withDimension(lines.shape(), 3, outputs));
  });
}

TensorRef averageAlong(TensorRef image, uint32_t axis, const WindowAxis& window, uint32_t outputs) {
  return weightedSumsAlong(image, axis, outputs, [&](uint32_t position, double* weights) {
    const Range<int64_t> cells = coveredCells(window, position, image.shape()[axis]);
    std::fill(weights + cells.low, weights + cells.high, 1.0 / (cells.high - cells.low));
  });
}

TensorRef pooled(Kind kind, const Layout& layout, TensorRef image, const Pool& pool,
                 const Shape& shape) {
  // Drivers are unreliable on the strides of a window that has only one cell along an axis.
  Window window = pool.window;
  image = layout.dropSkippedPixels(image, window, shape);
  if (window.y.size == 1 && window.x.size == 1 && image.shape() == shape) return image;
  const PoolParameters parameters{placementOf(window), window.y.size, window.x.size};
  return image.graph->firstAccepted(
      [&] {
        return addWithFloatFallback(kind, {image}, withShape(image.tensor(), shape), parameters);
      },
      [&] {
        if (kind == Kind::AveragePool) {
          const TensorRef rows =
              averageAlong(asFloat(image), layout.rows(), window.y, pool.output.height);
          return averageAlong(rows, layout.rows() + 1, window.x, pool.output.width);
        }
        // A maximum is taken one axis at a time, over one gather for each tap. A tap in the
        // padding reads the nearest cell instead, which is in the window anyway.
        TensorRef result = image;
        for (const uint32_t axis : {layout.rows(), layout.rows() + 1}) {
          const WindowAxis& along = axis == layout.rows() ? window.y : window.x;
          const TensorRef source = result;
          for (int32_t tap = 0; tap < along.size; ++tap) {
            Integers cells;
            for (uint32_t position = 0; position < shape[axis]; ++position)
              cells.push_back(
                  std::clamp<int64_t>(along.source(position, tap), 0, source.shape()[axis] - 1));
            result = tap == 0 ? gatheredAt(source, axis, cells)
                              : extreme(Kind::Max, result, gatheredAt(source, axis, cells));
          }
        }
        return result;
      });
}

Result<void> pool(const LoweringContext& context) {
  NNSL_ASSIGN(const Pool pool, decodePool(context));
  const Layout layout(context, pool.input);
  const bool isL2 = context.type() == Op::L2_POOL_2D;
  TensorRef value = layout.toDriver(context.read(0));
  if (isL2) {
    value = asFloat(value);
    value = value * value;
  }
  value = pooled(context.type() == Op::MAX_POOL_2D ? Kind::MaxPool : Kind::AveragePool, layout,
                 value, pool, layout.of(context.out()).shape);
  context.write(layout.fromDriver(
      activated(isL2 ? elementwise(Kind::Sqrt, {value}) : value, pool.activation)));
  return {};
}

TensorRef blendAlong(TensorRef image, uint32_t axis, const ResizeAxis& resize) {
  return weightedSumsAlong(image, axis, resize.output, [&](uint32_t position, double* weights) {
    const Blend blend = resize.blend(position);
    weights[blend.low] += 1 - blend.weight;
    weights[blend.high] += blend.weight;
  });
}

Result<void> resizeBilinear(const LoweringContext& context) {
  NNSL_ASSIGN(const Resize resize, decodeResize(context));
  const Layout layout(context, resize.input);
  const TensorRef image = layout.toDriver(context.read(0));
  const Tensor output = layout.of(context.out());
  const ResizeParameters parameters{resize.alignCorners, resize.halfPixelCenters};
  const auto inAnyType = [&] {
    return addWithFloatFallback(Kind::ResizeBilinear, {image}, output, parameters);
  };
  const auto byBlending = [&] {
    return blendAlong(blendAlong(asFloat(image), layout.rows(), resize.y()), layout.rows() + 1,
                      resize.x());
  };
  // This rounds twice, but stays in 8 bits, which a chip without floats needs.
  const auto oneAxisAtATime = [&] {
    const Shape taller = withDimension(image.shape(), layout.rows(), resize.y().output);
    const TensorRef rows =
        addWithUint8Fallback(Kind::ResizeBilinear, {image}, withShape(output, taller), parameters);
    return addWithUint8Fallback(Kind::ResizeBilinear, {rows}, output, parameters);
  };
  context.write(
      layout.fromDriver(context.graph.firstAccepted({inAnyType, byBlending, oneAxisAtATime})));
  return {};
}

// This gathers by index, because each driver's own resize rounds positions in its own way.
Result<void> resizeNearest(const LoweringContext& context) {
  NNSL_ASSIGN(const Resize resize, decodeResize(context));
  TensorRef image = context.read(0);
  uint32_t axis = resize.input.nchw ? 2 : 1;
  for (const ResizeAxis& along : {resize.y(), resize.x()}) {
    Integers indexes;
    while (indexes.size() < along.output) indexes.push_back(along.nearest(indexes.size()));
    image = gatheredAt(image, axis++, indexes);
  }
  context.write(image);
  return {};
}

}  // namespace

Lowerings resamplingLowerings() {
  return {
      {Op::AVERAGE_POOL_2D, {pool}},
      {Op::MAX_POOL_2D, {pool}},
      {Op::L2_POOL_2D, {pool}},
      {Op::RESIZE_BILINEAR, {resizeBilinear}},
      {Op::RESIZE_NEAREST_NEIGHBOR, {resizeNearest}},
  };
}

}  // namespace nnsl::npu
