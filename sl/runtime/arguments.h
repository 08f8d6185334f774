#pragma once

#include "runtime/device_memory.h"

namespace nnsl::runtime {

// Which input or output a caller sets, and the shape that it gives for it: rank 0 for none.
struct Port {
  Side side;
  int32_t position;
  Shape shape;
};

// An execution's inputs and outputs: checked as they are set, and bound to the compilation.
class Arguments {
 public:
  explicit Arguments(std::shared_ptr<const Compilation> compilation);

  Result<void> allowPadding(bool allowed);
  // Null data omits the argument.
  Result<void> set(const Port& port, uint8_t* data, size_t length,
                   std::shared_ptr<const Memory> memory);
  Result<void> set(const Port& port, std::shared_ptr<DeviceMemory> memory);

  // Fails unless all are set.
  Result<void> checkComplete() const;
  Result<void> checkOutputsAreSpecified() const;

  Request& request() { return request_; }
  const Request& request() const { return request_; }
  const Outcome& outcome() const { return outcome_; }

  // Runs the compilation. With OUTPUT_INSUFFICIENT_SIZE, the outcome still has each shape.
  Result<void> run();

 private:
  struct Binding {
    bool isSet = false;
    // What the model and the caller declare, without inference.
    Shape declared;
    std::shared_ptr<DeviceMemory> deviceMemory;
  };

  Result<Shape> declare(const Port& port, const Shape& further) const;
  void bind(const Port& port, Binding binding, Argument argument);
  const Tensor& outputTensor(size_t position) const;
  size_t outputSize(size_t position) const;
  Result<void> attachDeviceMemories();
  Result<void> runOnce();

  std::shared_ptr<const Compilation> compilation_;
  const Model& model_;
  bool allowsPadding_ = false;
  std::vector<Binding> inputs_, outputs_;
  Request request_;
  Outcome outcome_;
};

}  // namespace nnsl::runtime
