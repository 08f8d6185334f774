// A FlexBuffer is read from its end, and each offset in it counts backwards from where it stands.
#include "tflite/flexbuffer.h"

#include "tflite/value.h"

namespace nnsl::tflite {
namespace {

// The upper six bits of a value's type byte. The lower two are the logarithm of a width in bytes.
enum Kind { kInteger = 1, kUnsigned = 2, kFloat = 3, kMap = 9, kBoolean = 26 };

class Reader {
 public:
  explicit Reader(const std::vector<uint8_t>& bytes) : bytes_(bytes) {}

  static void require(bool isValid) {
    NNSL_REQUIRE(isValid, "has options that are no FlexBuffer map");
  }

  uint64_t unsignedAt(uint64_t position, uint64_t width) const {
    require(width >= 1 && width <= 8 && position <= bytes_.size() &&
            width <= bytes_.size() - position);
    uint64_t number = 0;
    std::memcpy(&number, &bytes_[position], width);
    return number;
  }

  uint64_t follow(uint64_t position, uint64_t width) const {
    return position - unsignedAt(position, width);
  }

  std::string textAt(uint64_t position) const {
    constexpr size_t kLongestKey = 256;
    std::string text;
    while (const char letter = unsignedAt(position + text.size(), 1)) {
      require(text.size() < kLongestKey);
      text += letter;
    }
    return text;
  }

  std::optional<double> numberAt(uint64_t position, uint64_t width, uint64_t kind) const {
    const uint64_t bits = unsignedAt(position, width), unused = 64 - 8 * width;
    if (kind == kUnsigned || kind == kBoolean) return bits;
    if (kind == kInteger) return static_cast<int64_t>(bits << unused) >> unused;
    if (kind != kFloat) return {};
    float narrow;
    double wide;
    std::memcpy(&narrow, &bits, sizeof narrow);
    std::memcpy(&wide, &bits, sizeof wide);
    return width == sizeof narrow ? narrow : wide;
  }

 private:
  const std::vector<uint8_t>& bytes_;
};

}  // namespace

std::map<std::string, double> readFlexMap(const std::vector<uint8_t>& bytes) {
  const Reader reader(bytes);
  const uint64_t rootWidth = reader.unsignedAt(bytes.size() - 1, 1),
                 rootType = reader.unsignedAt(bytes.size() - 2, 1);
  Reader::require(rootType >> 2 == kMap);
  // Before a map's values stand the offset of its keys, their width, and the number of entries.
  // After them stands a type byte for each.
  const uint64_t values = reader.follow(bytes.size() - 2 - rootWidth, rootWidth),
                 width = 1 << (rootType & 3);
  const uint64_t keys = reader.follow(values - 3 * width, width),
                 keyWidth = reader.unsignedAt(values - 2 * width, width);
  const uint64_t count = reader.unsignedAt(values - width, width);
  std::map<std::string, double> entries;
  for (uint64_t entry = 0; entry < count; ++entry) {
    const uint64_t kind = reader.unsignedAt(values + count * width + entry, 1) >> 2;
    if (const auto number = reader.numberAt(values + entry * width, width, kind)) {
      entries[reader.textAt(reader.follow(keys + entry * keyWidth, keyWidth))] = *number;
    }
  }
  return entries;
}

}  // namespace nnsl::tflite
