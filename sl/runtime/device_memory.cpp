#include "runtime/device_memory.h"

#include <sys/mman.h>

namespace nnsl::runtime {
namespace {

bool isSameType(const Operand& a, const Operand& b) {
  return a.type == b.type && a.scale == b.scale && a.zeroPoint == b.zeroPoint &&
         a.channels.axis == b.channels.axis && a.channels.scales == b.channels.scales;
}

Result<Shape> combine(OperandType type, const Shape& a, const Shape& b) {
  NNSL_ASSIGN(const Shape shape, merge(a, b));
  NNSL_CHECK(isTensor(type) || shape.rank() == 0, "a scalar cannot have the shape ", shape);
  NNSL_TRY(checkedByteSize(type, shape));
  return shape;
}

Result<void> checkSameSize(size_t source, size_t target) {
  NNSL_CHECK(source == target, "the source has ", source, " bytes, and the target ", target);
  return {};
}

}  // namespace

Result<uint32_t> findPort(const Model& model, Side side, int64_t position) {
  const auto& ports = side == Side::Input ? model.inputs() : model.outputs();
  NNSL_CHECK(static_cast<uint64_t>(position) < ports.size(), "the model has no ", nameOf(side), " ",
             position, " among its ", ports.size());
  return ports[position];
}

Result<void> MemoryDescription::addRole(std::shared_ptr<const Compilation> compilation, Side side,
                                        uint32_t position) {
  NNSL_ASSIGN(const uint32_t index, findPort(compilation->model(), side, position));
  const Operand& operand = compilation->model().draft().operands[index];
  NNSL_CHECK(!hasRole(compilation, side, position), "the memory has that role already");
  NNSL_CHECK(!operand_ || isSameType(*operand_, operand), nameOf(side), " ", position,
             " differs in type or quantization from the memory's other roles");
  NNSL_ASSIGN(shape_, combine(operand.type, shape_, operand.shape));
  roles_.emplace(std::move(compilation), side, position);
  operand_ = &operand;
  return {};
}

Result<void> MemoryDescription::narrow(const Shape& shape) {
  NNSL_ASSIGN(shape_, operand_ ? combine(type(), shape_, shape) : merge(shape_, shape));
  return {};
}

bool MemoryDescription::holdsSameType(const MemoryDescription& other) const {
  return isSameType(*operand_, *other.operand_);
}

Result<DeviceMemory::Contents> DeviceMemory::read() const {
  const std::lock_guard lock(mutex_);
  NNSL_CHECK(shape_, "the memory has not been written, or its last write failed");
  return Contents{memory_, *shape_, shape_->count() * elementSize(description_.type())};
}

Result<std::shared_ptr<const Memory>> DeviceMemory::startWriting(size_t size) {
  const std::lock_guard lock(mutex_);
  shape_.reset();
  if (!memory_ || memory_->size() < size) {
    NNSL_ASSIGN(memory_, Memory::allocate(std::max<size_t>(size, 1)));
  }
  return memory_;
}

void DeviceMemory::commit(const Shape& shape) {
  const std::lock_guard lock(mutex_);
  shape_ = shape;
}

Result<void> DeviceMemory::write(const uint8_t* data, const Shape& shape) {
  const size_t size = shape.count() * elementSize(description_.type());
  NNSL_ASSIGN(const auto memory, startWriting(size));
  std::memcpy(memory->data(), data, size);
  commit(shape);
  return {};
}

Result<void> DeviceMemory::copyFrom(const Memory& source) {
  NNSL_TRY(startWriting(0));
  const Shape& shape = description_.shape();
  NNSL_CHECK(isFullySpecified(description_.type(), shape), "plain bytes cannot settle the shape ",
             shape);
  NNSL_TRY(checkSameSize(source.size(), shape.count() * elementSize(description_.type())));
  NNSL_TRY(source.checkRange(0, source.size(), PROT_READ));
  return write(source.data(), shape);
}

Result<void> DeviceMemory::copyFrom(const DeviceMemory& source) {
  NNSL_TRY(startWriting(0));
  NNSL_ASSIGN(const Contents contents, source.read());
  NNSL_CHECK(
      description_.holdsSameType(source.description_) && fits(description_.shape(), contents.shape),
      "the memories differ in type, quantization or shape");
  return write(contents.memory->data(), contents.shape);
}

Result<void> DeviceMemory::copyTo(const Memory& target) const {
  NNSL_ASSIGN(const Contents contents, read());
  NNSL_TRY(checkSameSize(contents.size, target.size()));
  NNSL_TRY(target.checkRange(0, target.size(), PROT_WRITE));
  std::memmove(target.data(), contents.memory->data(), contents.size);
  return {};
}

Result<void> copyMemory(const Memory& source, const Memory& target) {
  NNSL_TRY(checkSameSize(source.size(), target.size()));
  NNSL_TRY(source.checkRange(0, source.size(), PROT_READ));
  NNSL_TRY(target.checkRange(0, target.size(), PROT_WRITE));
  std::memmove(target.data(), source.data(), source.size());
  return {};
}

}  // namespace nnsl::runtime
