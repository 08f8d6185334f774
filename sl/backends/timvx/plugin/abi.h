// The C boundary between libnnsl.so and the plug-in that is linked to TIM-VX. Dimensions and axes
// count from the slowest, as in NNAPI.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../../npu/kind.h"

namespace nnsl::timvx {

// Changes with anything in this file, and in kind.h.
constexpr uint32_t kAbiVersion = 3;

template <typename T>
struct List {
  const T* items;
  size_t count;

  const T* begin() const { return items; }
  const T* end() const { return items + count; }
};

enum class Element : uint32_t { Float32, Float16, Int32, Uint8, Int8, Bool };
enum class Role : uint32_t { Temporary, Constant, Input, Output };

struct TensorView {
  Element element;
  Role role;
  List<uint32_t> dimensions;
  // None, one, or one for each position on `channelAxis`.
  List<float> scales;
  int32_t zeroPoint;
  int32_t channelAxis;
  const void* data;
};

struct NodeView {
  npu::Kind kind;
  List<uint32_t> inputs;
  uint32_t output;
  List<int32_t> integers;
  List<float> reals;
};

struct GraphView {
  List<TensorView> tensors;
  List<NodeView> nodes;
  List<uint32_t> inputs, outputs;
  uint32_t device;
};

struct Compiled;

// Only one call may run at a time. Each returns null, or why it failed.
struct PluginApi {
  uint32_t version;
  const char* (*countDevices)(uint32_t* count);
  // With a network binary, only the graph's inputs and outputs count, and the binary is copied.
  const char* (*compile)(const GraphView* graph, List<uint8_t> binary, Compiled** compiled);
  // The bytes last until the next call.
  const char* (*compileToBinary)(const GraphView* graph, List<uint8_t>* binary);
  // Loads the network binary of `source` again, on the caller's buffers: one for each input and
  // then each output, or null to have it copied. Every run must be given these same buffers.
  const char* (*bind)(const Compiled* source, void* const* buffers, Compiled** compiled);
  const char* (*run)(Compiled* compiled, const void* const* inputs, void* const* outputs);
  void (*free)(Compiled* compiled);
};

constexpr char kPluginEntryPoint[] = "nnsl_timvxPlugin";

}  // namespace nnsl::timvx
