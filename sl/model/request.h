// What goes into an execution, and what comes out of it.
#pragma once

#include <memory>
#include <vector>

#include "base/clock.h"
#include "model/memory.h"
#include "ops/shape.h"

namespace nnsl {

// An input or output of an execution.
struct Argument {
  // Null if the caller omits it. It may have any alignment.
  uint8_t* data = nullptr;
  // The buffer's size. Padding can make it larger than the tensor.
  size_t length = 0;
  // Complete for an input. For an output, as much as the model and the caller fix.
  Shape shape;
  // The shared memory that `data` points into, if any.
  std::shared_ptr<const Memory> memory;

  bool omitted() const { return data == nullptr; }
};

// Validated against the model: an argument whose shape is static has room for its tensor.
struct Request {
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  Nanos deadline = kNever;
  Nanos loopTimeout = kDefaultLoopTimeoutNanos;
  bool measureTiming = false;
};

struct OutputShape {
  Shape shape;
  bool isSufficient = true;
};

// When an operation ended, counted from the start of the first.
struct StepTime {
  uint32_t operation;
  Nanos end;
};

// Arrives filled with what is known before the run, so only dynamic shapes need to be written.
struct Outcome {
  std::vector<OutputShape> outputs;
  Nanos hardwareTime = kUnknownDuration;
  // Of a timed execution, if the device runs one operation after another.
  std::vector<StepTime> steps = {};
  // How many inputs and outputs an NPU used where they lie.
  uint32_t argumentsInPlace = 0;
};

}  // namespace nnsl
