// Reaches the model's file through a constant tensor, and reads two lists from its FlatBuffer.
#include "model_file.h"

#include <cstring>

namespace nnsl::delegate {
namespace {

// The positions of fields in the schema's tables Model and SubGraph.
constexpr size_t kSubgraphsField = 2, kInputsField = 1, kOutputsField = 2;

// Reads a FlatBuffer by offsets. Whatever lies outside it reads as 0, which also means "absent".
class Reader {
 public:
  explicit Reader(Span<const uint8_t> bytes) : bytes_(bytes) {}

  template <typename T>
  T at(size_t offset) const {
    T value = 0;
    if (offset < bytes_.size() && sizeof value <= bytes_.size() - offset)
      std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

  size_t follow(size_t offset) const { return offset + at<uint32_t>(offset); }

  // Returns where the elements of a table's vector start, and how many of four bytes it has.
  std::pair<size_t, size_t> vector(size_t table, size_t field) const {
    const size_t fields = table - at<int32_t>(table), entry = 4 + 2 * field;
    const size_t offset = entry < at<uint16_t>(fields) ? at<uint16_t>(fields + entry) : 0;
    if (offset == 0) return {0, 0};
    const size_t start = follow(table + offset);
    return {start + 4, std::min<size_t>(at<uint32_t>(start), bytes_.size() / 4)};
  }

  std::vector<int32_t> integers(size_t table, size_t field) const {
    const auto [start, count] = vector(table, field);
    std::vector<int32_t> values(count);
    for (size_t index = 0; index < count; ++index) values[index] = at<int32_t>(start + 4 * index);
    return values;
  }

 private:
  Span<const uint8_t> bytes_;
};

}  // namespace

Span<const uint8_t> findModelFile(const std::vector<Host>& subgraphs) {
  for (const Host& subgraph : subgraphs) {
    for (const tfl::Tensor& tensor : subgraph.tensors()) {
      if (tensor.allocation != tfl::Allocation::Constant || !tensor.file) continue;
      const auto* start = static_cast<const uint8_t*>(tensor.file->methods->base(tensor.file));
      const size_t size = tensor.file->methods->bytes(tensor.file);
      if (start && size >= 8 && std::memcmp(start + 4, "TFL3", 4) == 0) return {start, size};
      return {};
    }
  }
  return {};
}

std::optional<Ports> readPorts(Span<const uint8_t> file, size_t subgraph) {
  if (file.empty()) return std::nullopt;
  const Reader reader(file);
  const auto [start, count] = reader.vector(reader.follow(0), kSubgraphsField);
  if (subgraph >= count) return std::nullopt;
  const size_t table = reader.follow(start + 4 * subgraph);
  return Ports{reader.integers(table, kInputsField), reader.integers(table, kOutputsField)};
}

}  // namespace nnsl::delegate
