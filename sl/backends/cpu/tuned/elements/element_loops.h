// The interface between the kernels of this folder and the inner loops that each instruction set
// supplies for them.
//
// The loops' files are compiled with other flags than the rest. So this header must have no inline
// functions: the linker could pick a copy with AVX-512 instructions for every caller.
#pragma once

#include "backends/cpu/tuned/microkernels.h"

namespace nnsl::cpu {

// A function that computes each element from the elements at the same position of its inputs,
// which are called a, b and c. The comments name the MapConstants that each one uses.
enum class Map : uint8_t {
  // From floats to floats. The first five clamp their results to `low` and `high`.
  Add,
  Subtract,
  Multiply,
  Divide,
  Clamp,
  MultiplyAdd,        // a * b + c, rounded twice, and never of float16
  Polynomial,         // of a, by Horner's rule with `coefficients`, and never of float16
  SquaredDifference,  // never of float16
  Blend,              // a * (1 - factor) + b * factor
  Maximum,
  Minimum,
  Power,
  Prelu,
  Abs,
  Negate,
  Floor,
  Sqrt,
  Rsqrt,
  Exp,
  Log,
  Sin,
  Sigmoid,
  Gate,  // a * sigmoid(b)
  // This is a * sigmoid(a * p), as in a GELU, and never of float16. p is the polynomial with
  // `coefficients` of a * a * `factor`, clamped to `low` and `high`.
  PolynomialGate,
  Tanh,
  HardSwish,
  Elu,  // `factor` is alpha

  // From int32s to int32s.
  AddInts,
  SubtractInts,
  MultiplyInts,
  DivideInts,
  MaximumOfInts,
  MinimumOfInts,
  AbsOfInts,
  NegateInts,

  // These give booleans, and compare by `relation`. CompareBytes also uses `codings[0]`, and takes
  // any value above `bytes.high` for that.
  CompareFloats,
  CompareInts,
  CompareBytes,
  // From booleans to booleans.
  And,
  Or,
  Not,
  Truth,
  // These give b where the boolean a is true, and c elsewhere.
  SelectWords,
  SelectBytes,

  // From 8-bit values to 8-bit values. `codings` describes the inputs, and `bytes` the output.
  AddBytes,         // the arithmetic of QuantizedSum, with `multipliers` and `signs`
  AddBytesQuickly,  // the same results, which also needs `line`
  MultiplyBytes,    // `multipliers[1]`
  MaximumOfBytes,
  MinimumOfBytes,
  ClampBytes,
  LookUp,  // `table`

  // Conversions. Those that write bytes use `bytes`, and those that read them `codings[0]`.
  Dequantize,    // `factor` is the scale
  Quantize,      // `factor` is the scale
  BlendToBytes,  // Blend, which must be exact, rounded with ties away from zero
  Rescale,       // from int32s, by `multipliers[1]`
  BytesToInts,
  IntsToBytes,
  IntsToFloats,
  FloatsToInts,
  HalvesToFloats,
  FloatsToHalves,
};

enum class Relation : uint8_t { Equal, NotEqual, Less, LessEqual };

// An 8-bit sum in fixed point: (a * slopes[0] + b * slopes[1] + offset) >> shift, of the bytes as
// unsigned numbers. It is off by less than kLineError before the shift, which the offset includes.
struct FixedLine {
  int32_t slopes[2], offset, shift;
};
constexpr int32_t kLineError = 320;

struct MapConstants {
  float low = -__builtin_inff(), high = __builtin_inff(), factor = 1;
  // Whether the floats that the map reads and writes are stored as float16.
  bool isHalf = false;
  Relation relation = Relation::Equal;
  ByteCoding codings[2] = {};
  ByteOutput bytes = {{0, 0}, 0, UINT8_MAX};
  // For AddBytes, a must be the input with the larger scale. The multipliers are those of b and of
  // the result, and the signs, which are 1 or -1, those of a and b.
  struct {
    int32_t mantissa, exponent;
  } multipliers[2] = {};
  int32_t signs[2] = {1, 1};
  FixedLine line = {};
  const uint8_t* table = nullptr;
  // There are `degree` + 1 of them, and the first is that of the highest power.
  const float* coefficients = nullptr;
  size_t degree = 0;
};

// The loops work on batches of four times as many elements as a vector has floats.
constexpr size_t kMaxBatch = 64;

// The element at index i of a row is data[i & mask], and `data` moves on by `rowStep` bytes after
// each row of the call. With a mask of 0, `data` holds a batch of copies of one value.
struct MapInput {
  const void* data = nullptr;
  size_t mask = SIZE_MAX, rowStep = 0;
};

// Maps `rows` consecutive rows of `count` elements. If there are several, `count` must be a whole
// number of batches. The output may be the same memory as an input whose elements have its size.
struct MapCall {
  Map map;
  const MapConstants& constants;
  void* output;
  size_t count;
  MapInput inputs[3];
  size_t rows = 1;
};

// Copies a matrix of cells, each of which is a run of bytes. The steps are in bytes.
struct PlaneCopy {
  const uint8_t* source;
  uint8_t* target;
  size_t rows, columns, cellBytes;
  ptrdiff_t sourceRowStep, sourceColumnStep, targetRowStep, targetColumnStep;
};

// Copies the cells that `indexes` names to consecutive memory. The source has `extent` cells.
struct CellGather {
  const uint8_t* source;
  uint8_t* target;
  const int32_t* indexes;
  size_t count, cellBytes, extent;
};

// What is computed from each line of a tensor, which is its elements along one axis.
enum class LineFunction : uint8_t {
  // These give one value for each line.
  SumOfFloats,
  SumOfInts,
  SumOfBytes,  // gives int32s, and takes lines of up to kMaxByteSum vectors
  Product,
  // These look for the maximum after XORing with `flip`, and so can find a minimum too.
  MaximumOfFloats,
  MaximumOfBytes,
  PlaceOfFloat,
  PlaceOfInt,
  PlaceOfByte,
  PlaceOfByteInFew,  // takes only columns, of up to kMaxByteSum bytes
  // These give a line of floats for each line, in the same layout.
  Softmax,
  LogSoftmax,
  UnitLength,   // `epsilon` is the shortest length
  Standardize,  // (x - mean) / sqrt(variance + epsilon) * gain + bias
};
constexpr size_t kMaxByteSum = 256;

struct LineConstants {
  LineFunction function;
  uint32_t flip = 0;
  // `gain` is also a softmax's beta.
  float gain = 1, bias = 0, epsilon = 0;
  // SumOfFloats and MaximumOfFloats can read float16. They give float32 all the same.
  bool readsHalves = false;
};

// `count` lines of `size` elements. If `step` is 0, the lines are consecutive rows, which must be
// at least one vector long. Otherwise they are adjacent columns, of which there must be at least a
// vector's worth, and `step` is the distance between two rows, in elements.
struct Lines {
  LineConstants constants;
  const void* source;
  void* target;
  size_t count, size, step;
};

// The two cells of an input row from which a resize computes an output pixel, as offsets in
// floats, and their weights.
struct PixelBlend {
  uint32_t left, right;
  float leftWeight, rightWeight;
};

// Blends a row of floats horizontally. It may read and write up to a vector beyond each pixel.
struct RowBlend {
  const float* source;
  float* target;
  const PixelBlend* pixels;
  size_t width, channels;
};

// Rounds blendCorners() of `count` stored 8-bit values, which must be a multiple of kMaxBatch.
struct CornerBlend {
  const uint8_t *topLeft, *topRight, *bottomLeft, *bottomRight;
  const float* across;
  float down;
  uint8_t flip;
  uint8_t* target;
  size_t count;
};

// The loops that only move data.
struct CopyLoops {
  void (*plane)(const PlaneCopy&);
  // Stops and returns false at an index that is out of range.
  bool (*gather)(const CellGather&);
};

// All the loops of one instruction set.
struct ElementLoops {
  // The number of floats in a vector. The line functions of bytes, apart from PlaceOfByte, take
  // four times as many bytes.
  size_t lanes;
  void (*map)(const MapCall&);
  void (*lines)(const Lines&);
  void (*blendRow)(const RowBlend&);
  void (*blendCorners)(const CornerBlend&);
  const CopyLoops& copy;
};

extern const CopyLoops kPortableCopies, kAvx2Copies, kAvx512Copies;
extern const ElementLoops kPortableElements, kAvx2Elements, kAvx512Elements, kAvx512VbmiElements,
    kNeonElements;

}  // namespace nnsl::cpu
