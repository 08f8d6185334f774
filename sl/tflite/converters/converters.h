// The table of converters. Each family is in the source file of its name, and lists its operators
// in a function such as `layerConverters()`.
#pragma once

#include "tflite/arithmetic.h"
#include "tflite/movement.h"
#include "tflite/scope.h"

namespace nnsl::tflite {

// Writes each output of a node, or refuses.
using Converter = void (*)(Context& node);
// By the schema's name of a built-in operator, or by the name of a custom one.
using Converters = std::vector<std::pair<const char*, Converter>>;

Converters controlFlowConverters();
Converters customConverters();
Converters elementwiseConverters();
Converters functionConverters();
Converters indexingConverters();
Converters layerConverters();
Converters recurrentConverters();
Converters reductionConverters();
Converters shapeConverters();
Converters stablehloConverters();

// Returns null for an operator that has none.
Converter converterOf(const Node& node);
Converter converterNamed(const std::string& name);

// Compositions that more than one family uses.

// Returns the error function of floats.
Value errorFunction(const Value& x);
// Multiplies matrices of any rank, and broadcasts their batches.
Value matrixProduct(const Value& a, const Value& b, bool transposesA, bool transposesB,
                    const Type& output);
// Returns the slices of `value` that the last axis of `indexes` names along its leading axes.
Value gatheredSlices(const Value& value, const Value& indexes);
// Returns `sizes` elements along each axis. The starts are int32 scalars, and are moved as little
// as is needed for the slice to lie inside.
Value slicedAt(const Value& value, const Values& starts, const Dims& sizes);
// Returns `value` with the slice at `starts` replaced. The starts are as above.
Value updatedAt(const Value& value, const Values& starts, const Value& update);

// A transposed convolution's strides, and the cells that it drops before its output starts.
struct Upsampling {
  int64_t strideY, strideX, top, left;
};
// Returns an output of the given height and width. The filter is [output, height, width, input].
Value transposedConvolution(const Value& image, const Value& filter, const Value& bias,
                            const Upsampling& upsampling, int64_t height, int64_t width,
                            const Type& output, int32_t activation);

}  // namespace nnsl::tflite
