// The part of TFLite's C interface that an external delegate uses, declared here so that the build
// needs no TensorFlow tree. TFLite only ever appends to these structures. The comments name the
// release that added a field, and host.h finds out which of those the running TFLite has.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/span.h"

namespace nnsl::delegate::tfl {

enum class Status : int32_t { Ok = 0, Error = 1, DelegateError = 2 };

// TfLiteIntArray and TfLiteFloatArray, whose elements follow their length.
template <typename T>
struct Array {
  int32_t size;
};
using IntArray = Array<int32_t>;

template <typename T>
Span<const T> elements(const Array<T>* array) {
  if (!array || array->size <= 0) return {};
  return {reinterpret_cast<const T*>(array + 1), static_cast<size_t>(array->size)};
}

template <typename T>
std::vector<T> copyOf(const Array<T>* array) {
  return {elements(array).begin(), elements(array).end()};
}

// TfLiteType. From Float64 on, a type's number in a file is one less.
enum class Type : int32_t {
  None = 0,
  Float32 = 1,
  Int32 = 2,
  UInt8 = 3,
  Int64 = 4,
  String = 5,
  Bool = 6,
  Int16 = 7,
  Complex64 = 8,
  Int8 = 9,
  Float16 = 10,
  Float64 = 11,
};

enum class Allocation : int32_t { None = 0, Constant = 1, Arena = 2, Persistent = 3, Dynamic = 4 };
enum class QuantizationKind : int32_t { None = 0, Affine = 1, Blockwise = 2 };

struct AffineQuantization {
  const Array<float>* scales;
  const IntArray* zeroPoints;
  int32_t axis;
};

// The scales and zero points are tensors.
struct BlockwiseQuantization {
  int32_t scales;
  int32_t zeroPoints;
  int32_t blockSize;
};

struct SparseDimension {
  int32_t isCompressed;
  int32_t denseSize;
  const IntArray* segments;
  const IntArray* indices;
};

struct Sparsity {
  const IntArray* traversalOrder;
  const IntArray* blockMap;
  const SparseDimension* dimensions;
  int32_t dimensionCount;
};

// tflite::Allocation, the C++ object that holds a model's file, with its virtual functions.
struct File {
  struct Methods {
    void (*destructors[2])();
    const void* (*base)(const File*);
    size_t (*bytes)(const File*);
  };
  const Methods* methods;
};

struct Context;
struct Delegate;

constexpr int32_t kOmittedTensor = -1;
constexpr int32_t kNoBufferHandle = -1;

struct Tensor {
  Type type;
  void* data;
  IntArray* dimensions;
  float scale;
  int32_t zeroPoint;
  Allocation allocation;
  size_t bytes;
  const File* file;
  const char* name;
  Delegate* delegate;
  int32_t bufferHandle;
  uint8_t isStale;
  uint8_t isVariable;
  struct {
    QuantizationKind kind;
    const void* parameters;
  } quantization;
  const Sparsity* sparsity;
  const IntArray* shapeSignature;
};

struct Node {
  const IntArray* inputs;
  const IntArray* outputs;
  const IntArray* intermediates;
  const IntArray* temporaries;
  void* kernel;
  const void* builtinOptions;
  const void* customOptions;
  int32_t customOptionsSize;
  Delegate* delegate;
  bool mayHaveSideEffects;
};

// What a kernel's `init` is given about its partition.
struct Partition {
  Delegate* delegate;
  const IntArray* nodes;
  const IntArray* inputs;
  const IntArray* outputs;
};

// TfLiteRegistration as 2.9 has it. Later releases add fields, which may all be zero.
struct Registration {
  void* (*init)(Context*, const char* partition, size_t);
  void (*free)(Context*, void* kernel);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  const void* profilingString;
  int32_t code;
  const char* customName;
  int32_t version;
};

// Values of `code`, from the schema's BuiltinOperator.
constexpr int32_t kDelegateKernelCode = 51, kCallOnceCode = 129, kVariableHandleCode = 142;

struct Context {
  size_t tensorCount;
  Status (*getExecutionPlan)(Context*, IntArray** plan);
  // Adding a tensor moves them all, so a pointer to one must not be kept.
  Tensor* tensors;
  void* subgraph;
  // It takes over `shape`, and releases it with free().
  Status (*resizeTensor)(Context*, Tensor*, IntArray* shape);
  void (*reportError)(Context*, const char* format, ...);
  void (*addTensors)();
  Status (*getNode)(Context*, int index, Node**, Registration**);
  // Its type depends on the size of a Registration. Host::replaceNodes() calls it.
  void (*replaceNodes)();
  int32_t threadCount;
  void (*externalContextFunctions[2])();
  bool allowsFloat16;
  void* profiler;
  void (*microcontrollerFunctions[5])();
  Status (*previewPartitions)(Context*, const IntArray* nodes, Partition**, int* count);
  void (*tensorFunctions[2])();
  void (*getMetadata)();                                      // 2.7
  Status (*acquireSubgraph)(Context*, int index, Context**);  // 2.14
  Status (*releaseSubgraph)(Context*, int index);             // 2.14
};

// Without this flag, TFLite refuses to apply a delegate to a graph with any dynamic tensor.
constexpr int64_t kAllowsDynamicTensors = 1;

struct Delegate {
  void* owner;
  Status (*prepare)(Context*, Delegate*);
  void (*bufferHandleFunctions[3])();
  int64_t flags;
  // 2.11 adds one pointer. The rest is room for later releases, which read zero as "not used".
  void* laterFields[8];
};

}  // namespace nnsl::delegate::tfl
