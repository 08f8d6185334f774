// Memory made from a descriptor: one tensor, for given inputs and outputs of given compilations.
#pragma once

#include <set>
#include <tuple>

#include "runtime/compilation.h"

namespace nnsl::runtime {

enum class Side { Input, Output };

inline const char* nameOf(Side side) { return side == Side::Input ? "input" : "output"; }

// The index among the model's operands of one of its inputs or outputs.
Result<uint32_t> findPort(const Model& model, Side side, int64_t position);

class MemoryDescription {
 public:
  Result<void> addRole(std::shared_ptr<const Compilation> compilation, Side side,
                       uint32_t position);
  Result<void> narrow(const Shape& shape);

  bool hasRoles() const { return !roles_.empty(); }
  bool hasRole(const std::shared_ptr<const Compilation>& compilation, Side side,
               uint32_t position) const {
    return roles_.count({compilation, side, position}) > 0;
  }
  bool holdsSameType(const MemoryDescription& other) const;
  OperandType type() const { return operand_->type; }
  const Shape& shape() const { return shape_; }

 private:
  std::set<std::tuple<std::shared_ptr<const Compilation>, Side, uint32_t>> roles_;
  // Of the first role.
  const Operand* operand_ = nullptr;
  Shape shape_;
};

class DeviceMemory {
 public:
  struct Contents {
    std::shared_ptr<const Memory> memory;
    Shape shape;
    size_t size;
  };

  explicit DeviceMemory(MemoryDescription description) : description_(std::move(description)) {}

  const MemoryDescription& description() const { return description_; }

  // Fails unless the last write succeeded.
  Result<Contents> read() const;
  // Room for at least `size` bytes. The memory has no contents until commit().
  Result<std::shared_ptr<const Memory>> startWriting(size_t size);
  void commit(const Shape& shape);

  Result<void> copyFrom(const Memory& source);
  Result<void> copyFrom(const DeviceMemory& source);
  Result<void> copyTo(const Memory& target) const;

 private:
  Result<void> write(const uint8_t* data, const Shape& shape);

  const MemoryDescription description_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Memory> memory_;
  std::optional<Shape> shape_;
};

Result<void> copyMemory(const Memory& source, const Memory& target);

}  // namespace nnsl::runtime
