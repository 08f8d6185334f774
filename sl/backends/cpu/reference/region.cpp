// Reference kernels for ROI_ALIGN, ROI_POOLING and HEATMAP_MAX_KEYPOINT.
#include "ops/region.h"

#include "backends/cpu/reference/box.h"
#include "backends/cpu/reference/families.h"
#include "ops/activation.h"
#include "ops/resize.h"

namespace nnsl::cpu {
namespace {

// A box in pixel coordinates, and the image of the batch that it lies in.
struct Region {
  Box box;
  uint32_t batch;
};

Result<Region> readRegion(const KernelCall& call, const RegionPool& pool, size_t index) {
  const Box given = Box::in(call.in(1), index);
  NNSL_TRY(given.checkOrder());
  const float scaleX = 1 / pool.strideX, scaleY = 1 / pool.strideY;
  const Box box{given.left * scaleX, given.top * scaleY, given.right * scaleX,
                given.bottom * scaleY};
  NNSL_CHECK(box.left >= 0 && box.top >= 0 && box.right <= pool.input.width &&
                 box.bottom <= pool.input.height,
             "box ", index, " reaches outside the image");
  NNSL_ASSIGN(const uint32_t batch, readBatch(call.in(2), index, pool.input.batches));
  return Region{box, batch};
}

// Fills the output. `compute(region, y, x, results)` gives the real values of one pixel's channels.
template <typename Compute>
Result<void> poolRegions(const KernelCall& call, const RegionPool& pool, Compute compute) {
  const Image& out = pool.output;
  const Span<double> results(call.scratch<double>(out.channels), out.channels);
  for (size_t index = 0; index < out.batches; ++index) {
    NNSL_ASSIGN(const Region region, readRegion(call, pool, index));
    for (uint32_t y = 0; y < out.height; ++y) {
      for (uint32_t x = 0; x < out.width; ++x) {
        compute(region, y, x, results);
        for (size_t channel = 0; channel < out.channels; ++channel)
          store(call.out(), out.index(index, y, x, channel), results[channel]);
      }
    }
  }
  return {};
}

// The evenly spaced sampling points of one output cell, along one axis.
struct Samples {
  Samples(float start, float length, uint32_t cells, uint32_t cell, int32_t wanted, uint32_t extent)
      : extent(extent) {
    const float cellSize = std::max(length, 1.0f) / cells;
    count = wanted > 0 ? wanted : saturate<uint32_t>(std::ceil(cellSize));
    gap = cellSize / count;
    first = cellSize * cell + start + gap / 2;
  }
  Blend operator[](uint32_t sample) const {
    const float position = first + gap * sample;
    const uint32_t low = saturate<uint32_t>(position);
    return low >= extent - 1 ? Blend{extent - 1, extent - 1, 0}
                             : Blend{low, low + 1, position - low};
  }

  uint32_t extent, count;
  float first, gap;
};

Result<void> roiAlign(const KernelCall& call) {
  NNSL_ASSIGN(const RegionPool pool, decodeRegionPool(call));
  const Image &in = pool.input, &out = pool.output;
  const size_t step = in.index(0, 0, 0, 1);
  return poolRegions(
      call, pool, [&](const Region& region, uint32_t y, uint32_t x, Span<double> sums) {
        const Box& box = region.box;
        const Samples rows(box.top, box.height(), out.height, y, pool.samplesY, in.height);
        const Samples columns(box.left, box.width(), out.width, x, pool.samplesX, in.width);
        const auto pixel = [&](uint32_t row, uint32_t column) {
          return in.index(region.batch, row, column, 0);
        };
        std::fill(sums.begin(), sums.end(), 0);
        for (uint32_t i = 0; i < rows.count; ++i) {
          for (uint32_t j = 0; j < columns.count; ++j) {
            const Blend row = rows[i], column = columns[j];
            const size_t corners[]{pixel(row.low, column.low), pixel(row.low, column.high),
                                   pixel(row.high, column.low), pixel(row.high, column.high)};
            withLoader(call.in(0), [&](auto valueAt) {
              for (size_t channel = 0; channel < sums.size(); ++channel) {
                const auto at = [&](size_t corner) {
                  return valueAt(corners[corner] + channel * step);
                };
                sums[channel] +=
                    blendCorners(at(0), at(1), at(2), at(3), row.weight, column.weight);
              }
            });
          }
        }
        for (double& sum : sums) sum = sum / rows.count / columns.count;
      });
}

// Returns the pixels under one output cell along an axis, after the box's ends are rounded to whole
// pixels.
Range<uint32_t> pixelsOf(float start, float end, uint32_t cells, uint32_t cell, uint32_t extent) {
  const float first = std::round(start), cellSize = (std::round(end) - first + 1) / cells;
  const auto inside = [&](float position) {
    return std::min(saturate<uint32_t>(position), extent);
  };
  return {inside(cellSize * cell + first), inside(std::ceil(cellSize * (cell + 1) + first))};
}

Result<void> roiPooling(const KernelCall& call) {
  NNSL_ASSIGN(const RegionPool pool, decodeRegionPool(call));
  const Image &in = pool.input, &out = pool.output;
  const size_t step = in.index(0, 0, 0, 1);
  return poolRegions(
      call, pool, [&](const Region& region, uint32_t y, uint32_t x, Span<double> largest) {
        const auto rows = pixelsOf(region.box.top, region.box.bottom, out.height, y, in.height);
        const auto columns = pixelsOf(region.box.left, region.box.right, out.width, x, in.width);
        std::fill(largest.begin(), largest.end(),
                  rows.low < rows.high && columns.low < columns.high ? -INFINITY : 0);
        for (uint32_t row = rows.low; row < rows.high; ++row) {
          for (uint32_t column = columns.low; column < columns.high; ++column) {
            const size_t pixel = in.index(region.batch, row, column, 0);
            withLoader(call.in(0), [&](auto valueAt) {
              for (size_t channel = 0; channel < largest.size(); ++channel)
                largest[channel] =
                    std::max<double>(largest[channel], valueAt(pixel + channel * step));
            });
          }
        }
      });
}

struct Peak {
  float x, y, score;
};

// Refines a heatmap's maximum, by fitting a quadratic to its cell and the eight neighbours. Returns
// the quadratic's peak, as an offset of at most 1.5 cells. `at(down, across)` reads a neighbour.
template <typename Neighbour>
Peak refine(Neighbour at, float tolerance) {
  const float center = at(0, 0), slopeX = (at(0, 1) - at(0, -1)) / 2,
              slopeY = (at(1, 0) - at(-1, 0)) / 2;
  const float xx = at(0, -1) - 2 * center + at(0, 1), yy = at(-1, 0) - 2 * center + at(1, 0);
  const float xy = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1)) / 4;
  const float determinant = xx * yy - xy * xy;
  if (std::fabs(determinant) < tolerance + tolerance * xx * yy) return {0, 0, center};
  float x = (xy * slopeY - yy * slopeX) / determinant,
        y = (xy * slopeX - xx * slopeY) / determinant;
  if (const float reach = std::max(std::fabs(x), std::fabs(y)); reach > 1.5f) {
    x *= 1.5f / reach;
    y *= 1.5f / reach;
  }
  return {x, y, center + slopeX * x + slopeY * y + (xx * x * x + 2 * xy * x * y + yy * y * y) / 2};
}

Result<void> heatmapMaxKeypoint(const KernelCall& call) {
  NNSL_ASSIGN(const Image maps, decodeHeatmap(call));
  const int64_t size = maps.width;
  const float tolerance = types::kFloat16.contains(call.in(0).type) ? 1e-3f : 1e-5f;
  // A neighbour just outside the heatmap is mirrored back into it.
  const auto mirror = [&](int64_t along) {
    if (along < 0) return int64_t{1};
    return along < size ? along : size - 2;
  };
  for (size_t index = 0; index < call.out(0).count(); ++index) {
    const size_t batch = index / maps.channels, keypoint = index % maps.channels;
    const Box box = Box::in(call.in(1), batch);
    NNSL_TRY(box.checkOrder());
    const auto at = [&](int64_t y, int64_t x) {
      return load(call.in(0), maps.index(batch, mirror(y), mirror(x), keypoint));
    };
    int64_t best = 0;
    withLoader(call.in(0), [&, first = maps.index(batch, 0, 0, keypoint),
                            step = maps.index(0, 0, 1, 0)](auto valueAt) {
      float highest = valueAt(first);
      for (int64_t cell = 1; cell < size * size; ++cell) {
        if (const float value = valueAt(first + cell * step); value > highest)
          highest = value, best = cell;
      }
    });
    const int64_t y = best / size, x = best % size;
    const Peak peak =
        refine([&](int down, int across) { return at(y + down, x + across); }, tolerance);
    store(call.out(0), index, peak.score);
    store(call.out(1), 2 * index, (x + peak.x + 0.5f) / size * box.width() + box.left);
    store(call.out(1), 2 * index + 1, (y + peak.y + 0.5f) / size * box.height() + box.top);
  }
  return {};
}

}  // namespace

KernelList regionKernels() {
  return {{Op::ROI_ALIGN, roiAlign},
          {Op::ROI_POOLING, roiPooling},
          {Op::HEATMAP_MAX_KEYPOINT, heatmapMaxKeypoint}};
}

}  // namespace nnsl::cpu
