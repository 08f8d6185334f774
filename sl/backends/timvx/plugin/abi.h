// The boundary between libnnsl.so and the plug-in that is linked to TIM-VX. Only plain structs and
// function pointers cross it, since the two sides may have different C++ runtimes. Dimensions and
// axes count from the outermost, as in NNAPI.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../../npu/kind.h"

namespace nnsl::timvx {

// libnnsl.so refuses a plug-in with any other version, and asks the user to rebuild it. Raise it
// with any change to the structs here, to the order of the fields in packing.h, or to the set of
// kinds in kind.h and their numbers.
constexpr uint32_t kAbiVersion = 3;

// An array that the other side owns.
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
  // There are no scales, or one, or one for each position along `channelAxis`.
  List<float> scales;
  int32_t zeroPoint;
  int32_t channelAxis;
  // This is null unless the tensor is a constant.
  const void* data;
};

struct NodeView {
  npu::Kind kind;
  List<uint32_t> inputs;
  uint32_t output;
  // The node's parameters. packing.h converts them to and from their named structs.
  List<int32_t> integers;
  List<float> reals;
};

// Tensors are identified by their index in `tensors`. Everything that a view points to needs to
// live only during the call that receives it, except for the constants' data.
struct GraphView {
  List<TensorView> tensors;
  List<NodeView> nodes;
  List<uint32_t> inputs, outputs;
  uint32_t device;
};

// A compiled graph, which only the plug-in can look into.
struct Compiled;

// Only one call may run at a time. Each function returns null on success, and otherwise a message
// that is valid until the next call.
struct PluginApi {
  uint32_t version;
  const char* (*countDevices)(uint32_t* count);
  // If `binary` is not empty, it is a network binary, which is copied and loaded. Only the graph's
  // inputs and outputs are then read.
  const char* (*compile)(const GraphView* graph, List<uint8_t> binary, Compiled** compiled);
  // The binary's bytes are valid until the next call.
  const char* (*compileToBinary)(const GraphView* graph, List<uint8_t>* binary);
  // Loads the network binary of `source` a second time, bound to the caller's buffers. There is an
  // entry for each input and then each output, which is null if that one is to be copied. Every run
  // of the result must be given the same buffers.
  const char* (*bind)(const Compiled* source, void* const* buffers, Compiled** compiled);
  const char* (*run)(Compiled* compiled, const void* const* inputs, void* const* outputs);
  void (*free)(Compiled* compiled);
};

// The plug-in exports a C function of this name, which returns a pointer to its PluginApi.
constexpr char kPluginEntryPoint[] = "nnsl_timvxPlugin";

// A plug-in that is built against an old TIM-VX also exports this function. It says whether that
// TIM-VX lacks the operation for a kind of node, so that the lowering uses other nodes.
using LacksKind = bool(npu::Kind kind);
constexpr char kLacksKindEntryPoint[] = "nnsl_timvxLacksKind";

}  // namespace nnsl::timvx
