// Walks down the levels of a sparse tensor, and keeps the dense position of each entry so far.
#include "tflite/sparsity.h"

#include "tflite/value.h"

namespace nnsl::tflite {
namespace {

void requireConsistent(bool isConsistent) {
  NNSL_REQUIRE(isConsistent, "has a sparse tensor whose description does not fit its shape");
}

Span<const int32_t> wordsOf(const Bytes& bytes) {
  return {reinterpret_cast<const int32_t*>(bytes.data()), bytes.size() / sizeof(int32_t)};
}

// The number of entries along a level, and how far apart they lie in the dense tensor.
struct Extent {
  int64_t size, stride;
};

// Returns an extent for each of the tensor's own dimensions, and then for each of a block's.
std::vector<Extent> extentsOf(const Sparsity& sparsity, const Dims& dims) {
  std::vector<Extent> extents;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    extents.push_back({dims[axis], countOf(dims, axis + 1)});
  }
  const auto& order = sparsity.traversalOrder;
  for (const uint32_t axis : sparsity.blockMap) {
    const size_t level = std::find(order.begin(), order.end(), extents.size()) - order.begin();
    requireConsistent(axis < dims.size() && level < order.size());
    const int64_t block = sparsity.levels[level].denseSize;
    requireConsistent(block > 0 && extents[axis].size % block == 0);
    const Extent whole = extents[axis];
    extents.push_back({block, whole.stride});
    extents[axis] = {whole.size / block, whole.stride * block};
  }
  return extents;
}

}  // namespace

std::vector<int32_t> densePositions(const Sparsity& sparsity, const Dims& dims, size_t stored) {
  const int64_t count = countOf(dims);
  NNSL_REQUIRE(count <= kMaxConstantElements, "has a sparse tensor of ", count,
               " elements, above the limit of ", kMaxConstantElements);
  requireConsistent(count > 0 && sparsity.levels.size() == sparsity.traversalOrder.size());
  const std::vector<Extent> extents = extentsOf(sparsity, dims);
  std::vector<int32_t> positions{0};
  for (size_t number = 0; number < sparsity.levels.size(); ++number) {
    const Sparsity::Level& level = sparsity.levels[number];
    requireConsistent(static_cast<uint32_t>(sparsity.traversalOrder[number]) < extents.size());
    const Extent extent = extents[sparsity.traversalOrder[number]];
    const Span<const int32_t> segments = wordsOf(level.segments), indices = wordsOf(level.indices);
    requireConsistent(level.isDense || segments.size() > positions.size());
    std::vector<int32_t> below;
    below.reserve(std::min<int64_t>(
        level.isDense ? int64_t(positions.size()) * extent.size : indices.size(), count));
    for (size_t parent = 0; parent < positions.size(); ++parent) {
      const int64_t first = level.isDense ? 0 : segments[parent];
      const int64_t end = level.isDense ? extent.size : segments[parent + 1];
      requireConsistent(level.isDense || (first >= 0 && end <= int64_t(indices.size())));
      for (int64_t entry = first; entry < end; ++entry) {
        const int64_t index = level.isDense ? entry : indices[entry];
        const int64_t position = positions[parent] + index * extent.stride;
        requireConsistent(index >= 0 && position < count && int64_t(below.size()) < count);
        below.push_back(position);
      }
    }
    positions = std::move(below);
  }
  requireConsistent(positions.size() <= stored);
  return positions;
}

}  // namespace nnsl::tflite
