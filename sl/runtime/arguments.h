// The inputs and outputs of one execution.
#pragma once

#include "runtime/device_memory.h"

namespace nnsl::runtime {

// Which input or output a caller sets, and the shape that it gives. A rank of 0 gives no shape.
struct ArgumentSpec {
  Side side;
  int32_t position;
  Shape shape;
};

// Checks each argument as the caller sets it, and collects them into the Request for the devices.
class Arguments {
 public:
  explicit Arguments(std::shared_ptr<const Compilation> compilation);

  // Allows buffers that are longer than their tensors. It must come before any argument is set.
  Result<void> allowPadding(bool allowed);
  // Sets an argument to a buffer, which may lie inside `memory`. Null data omits the argument.
  Result<void> set(const ArgumentSpec& spec, uint8_t* data, size_t length,
                   std::shared_ptr<const Memory> memory);
  Result<void> set(const ArgumentSpec& spec, std::shared_ptr<DeviceMemory> memory);

  // Checks what can be checked only once all arguments are there. Fails with BAD_DATA if one is not
  // set, or if a device memory that is written is also used for another argument.
  Result<void> validate() const;
  // A fenced execution cannot report output shapes, so it needs them all to be declared.
  Result<void> checkOutputsAreSpecified() const;

  Request& request() { return request_; }
  const Request& request() const { return request_; }
  const Outcome& outcome() const { return outcome_; }
  // Leaves in the outcome only what is known before a run.
  void resetOutcome();

  // Runs the arguments' compilation, or its fallback. After OUTPUT_INSUFFICIENT_SIZE, outcome()
  // still has every output's shape.
  Result<void> run(const Compilation& compilation);

 private:
  struct Binding {
    bool isSet = false;
    // The dimensions that the model and the caller declare, without those that are inferred.
    Shape declared;
    std::shared_ptr<DeviceMemory> deviceMemory;
  };

  const std::vector<Binding>& bindings(Side side) const {
    return side == Side::Input ? inputs_ : outputs_;
  }
  Result<Shape> declaredShape(const ArgumentSpec& spec, const Shape& memoryShape) const;
  void bind(const ArgumentSpec& spec, Binding binding, Argument argument);
  const Tensor& outputTensor(size_t position) const;
  size_t outputSize(size_t position) const;
  bool hasRoomFor(size_t position) const;
  Result<void> checkDeviceMemories() const;
  void setOutputsInitialized(bool initialized) const;
  Result<void> runDevices(const Compilation& compilation);

  std::shared_ptr<const Compilation> compilation_;
  const Model& model_;
  bool allowsPadding_ = false;
  std::vector<Binding> inputs_, outputs_;
  Request request_;
  Outcome outcome_;
};

}  // namespace nnsl::runtime
