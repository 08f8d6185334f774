// Pools and resizes.
#include "backends/npu/lowering/layout.h"
#include "ops/pooling.h"
#include "ops/resize.h"

namespace nnsl::npu {
namespace {

// Multiplies along an axis by a matrix, whose `row(position, weights)` fills in the weights of the
// inputs for an output.
template <typename Row>
Value mixedAlong(Value image, uint32_t axis, uint32_t outputs, Row row) {
  const uint32_t inputs = image.shape()[axis];
  std::vector<double> weights(size_t{outputs} * inputs);
  for (uint32_t position = 0; position < outputs; ++position)
    row(position, &weights[size_t{position} * inputs]);
  const Value matrix =
      constantOf(*image.graph, withShape(image.tensor(), {outputs, inputs}), weights);
  return alongLastAxis(image, axis, [&](Value lines) {
    const Value flat = reshaped(lines, {uint32_t(lines.shape().count(0, 3)), inputs});
    return reshaped(dense(flat, matrix), resized(lines.shape(), 3, outputs));
  });
}

Value averageAlong(Value image, uint32_t axis, const WindowAxis& window, uint32_t outputs) {
  return mixedAlong(image, axis, outputs, [&](uint32_t position, double* weights) {
    const Range<int64_t> cells = coveredCells(window, position, image.shape()[axis]);
    std::fill(weights + cells.low, weights + cells.high, 1.0 / (cells.high - cells.low));
  });
}

Value pooled(Kind kind, const Layout& layout, Value image, const Pool& pool, const Shape& shape) {
  const Window& window = pool.window;
  const Integers integers = integersOf(window, {window.y.size, window.x.size});
  return image.graph->firstOf(
      [&] { return compute(kind, {image}, withShape(image.tensor(), shape), integers); },
      [&] {
        if (kind == Kind::AveragePool) {
          const Value rows =
              averageAlong(floating(image), layout.rows(), window.y, pool.output.height);
          return averageAlong(rows, layout.rows() + 1, window.x, pool.output.width);
        }
        // The largest of a window's cells, one axis and one tap at a time.
        Value result = image;
        for (const uint32_t axis : {layout.rows(), layout.rows() + 1}) {
          const WindowAxis& along = axis == layout.rows() ? window.y : window.x;
          const Value source = result;
          for (int32_t tap = 0; tap < along.size; ++tap) {
            Integers cells;
            for (uint32_t position = 0; position < shape[axis]; ++position)
              cells.push_back(
                  std::clamp<int64_t>(along.source(position, tap), 0, source.shape()[axis] - 1));
            result = tap == 0 ? picked(source, axis, cells)
                              : mapped(Kind::Max, {result, picked(source, axis, cells)});
          }
        }
        return result;
      });
}

Result<void> pool(const Step& step) {
  NNSL_ASSIGN(const Pool pool, decodePool(step));
  const Layout layout(step, pool.input);
  const bool isL2 = step.type() == Op::L2_POOL_2D;
  Value value = layout.enter(step.read(0));
  if (isL2) value = floating(value), value = value * value;
  value = pooled(step.type() == Op::MAX_POOL_2D ? Kind::MaxPool : Kind::AveragePool, layout, value,
                 pool, layout.of(step.out()).shape);
  step.write(layout.leave(activated(isL2 ? mapped(Kind::Sqrt, {value}) : value, pool.activation)));
  return {};
}

Value blendAlong(Value image, uint32_t axis, const ResizeAxis& resize) {
  return mixedAlong(image, axis, resize.output, [&](uint32_t position, double* weights) {
    const Blend blend = resize.blend(position);
    weights[blend.low] += 1 - blend.weight;
    weights[blend.high] += blend.weight;
  });
}

Result<void> resizeBilinear(const Step& step) {
  NNSL_ASSIGN(const Resize resize, decodeResize(step));
  const Layout layout(step, resize.input);
  const Value image = layout.enter(step.read(0));
  step.write(layout.leave(step.graph.firstOf(
      [&] {
        return compute(Kind::ResizeBilinear, {image}, layout.of(step.out()),
                       {resize.alignCorners, resize.halfPixelCenters});
      },
      [&] {
        return blendAlong(blendAlong(floating(image), layout.rows(), resize.y()), layout.rows() + 1,
                          resize.x());
      })));
  return {};
}

// By index, since each driver rounds positions its own way.
Result<void> resizeNearest(const Step& step) {
  NNSL_ASSIGN(const Resize resize, decodeResize(step));
  Value image = step.read(0);
  uint32_t axis = resize.input.nchw ? 2 : 1;
  for (const ResizeAxis& along : {resize.y(), resize.x()}) {
    Integers indexes;
    while (indexes.size() < along.output) indexes.push_back(along.nearest(indexes.size()));
    image = picked(image, axis++, indexes);
  }
  step.write(image);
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
