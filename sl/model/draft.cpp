// The ways to hold a constant's bytes, and the view of an operand as a tensor.
#include "model/draft.h"

#include <array>

namespace nnsl {

Bytes Bytes::copyOf(const void* data, size_t size) {
  const auto* first = static_cast<const uint8_t*>(data);
  // Most of a model's constants are scalars. They share one allocation with their reference count.
  using Small = std::array<uint64_t, 2>;
  if (size <= sizeof(Small)) {
    const auto copy = std::make_shared<Small>();
    std::copy_n(first, size, reinterpret_cast<uint8_t*>(copy->data()));
    return borrow(copy->data(), size, copy);
  }
  const auto copy = std::make_shared<std::vector<uint8_t>>(first, first + size);
  return borrow(copy->data(), size, copy);
}

Bytes Bytes::borrow(const void* data, size_t size, std::shared_ptr<const void> owner) {
  Bytes bytes;
  bytes.data_ = static_cast<const uint8_t*>(data);
  bytes.size_ = size;
  bytes.owner_ = std::move(owner);
  return bytes;
}

Bytes Bytes::inMemory(std::shared_ptr<const Memory> memory, size_t offset, size_t size) {
  Bytes bytes = borrow(memory->data() + offset, size, memory);
  bytes.memory_ = memory.get();
  return bytes;
}

Tensor Operand::view() const {
  Tensor tensor{type, shape, scale, zeroPoint};
  if (!channels.scales.empty()) tensor.channels = &channels;
  if (lifetime == Lifetime::Constant) tensor.data = const_cast<uint8_t*>(value.data());
  tensor.omitted = lifetime == Lifetime::Omitted;
  return tensor;
}

}  // namespace nnsl
