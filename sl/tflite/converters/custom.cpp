// Converters for the custom operators that many public models have: TFLite's detection
// post-processor, MediaPipe's layers, and TensorFlow's error function.
#include <cmath>

#include "tflite/converters/converters.h"
#include "tflite/flexbuffer.h"

namespace nnsl::tflite {
namespace {

// Whether the nodes before `position` show that a tensor holds probabilities.
bool holdsProbabilities(const Subgraph& subgraph, int32_t tensor, int32_t position) {
  while (position-- > 0) {
    const Node& node = subgraph.nodes[position];
    if (node.outputs.empty() || node.outputs[0] != tensor) continue;
    const std::string name = nameOf(node);
    if (name == "LOGISTIC" || name == "SOFTMAX") return true;
    if (name != "DEQUANTIZE" && name != "QUANTIZE" && name != "RESHAPE") return false;
    tensor = node.inputs.at(0);
  }
  return false;
}

// All of its outputs are floats in TFLite, even the classes and the count.
void postProcessDetections(Context& node) {
  const auto options = readFlexMap(node.node.customOptions);
  const auto number = [&](const char* name, std::optional<double> fallback = {}) {
    NNSL_REQUIRE(fallback || options.count(name), "lacks the option ", name);
    return static_cast<float>(options.count(name) ? options.at(name) : *fallback);
  };
  const auto whole = [&](const char* name, std::optional<double> fallback = {}) {
    return static_cast<int32_t>(std::fmin(std::fmax(number(name, fallback), -1), 1 << 24));
  };
  const Value deltas = real(node.input(0, 3));
  Value scores = real(node.input(1, 3));
  // NNAPI expects the scores of a background class first.
  if (scores.dims[2] == whole("num_classes")) scores = padded(scores, {0, 0, 1}, {0, 0, 0});
  // TFLite keeps a score that equals the threshold. NNAPI does not, and has no threshold below 0.
  // So the threshold is lowered by the least amount, or else the scores of 0 are raised by it.
  const float threshold = number("nms_score_threshold");
  NNSL_REQUIRE(
      threshold >= 0 || holdsProbabilities(node.scope.subgraph, node.node.inputs[1], node.position),
      "has a threshold below 0, for scores that may be negative");
  if (threshold <= 0) scores = scores + std::numeric_limits<float>::min();
  const float lowered = threshold > 0 ? std::nextafter(threshold, 0.0f) : 0.0f;
  const Values results = node.builder.add(
      Op::DETECTION_POSTPROCESSING,
      {scores, deltas, real(node.input(2)), number("y_scale"), number("x_scale"), number("h_scale"),
       number("w_scale"), number("use_regular_nms", 0) != 0, whole("max_detections"),
       whole("max_classes_per_detection"), whole("detections_per_class", 100), lowered,
       number("nms_iou_threshold"), false},
      {floats(), floats(), integers(), integers()});
  node.write(results[1], 0);
  node.write(cast(results[2], floats()), 1);
  node.write(results[0], 2);
  node.write(cast(results[3], floats()), 3);
}

// MediaPipe stores the start of a struct of TFLite's C API as its options. Those of a convolution
// end after the strides.
struct Window {
  int32_t padding, strideX, strideY, width, height, activation;

  static Window of(const Context& node, size_t fields) {
    Window window{};
    NNSL_REQUIRE(node.node.customOptions.size() >= fields * sizeof(int32_t), "lacks its options");
    std::memcpy(&window, node.node.customOptions.data(), fields * sizeof(int32_t));
    NNSL_REQUIRE(window.strideX > 0 && window.strideY > 0, "has a stride that is not positive");
    return window;
  }

  static Window ofPool(const Context& node) {
    const Window window = of(node, 6);
    NNSL_REQUIRE(window.width == window.strideX && window.height == window.strideY,
                 "has windows that overlap or leave gaps");
    return window;
  }

  bool isSame() const { return padding == 1; }
};

void transposeConvolutionWithBias(Context& node) {
  const Value image = node.input(0, 4), filter = node.input(1, 4);
  const Window window = Window::of(node, 3);
  const auto dropped = [&](int axis, int64_t stride) {
    return window.isSame() ? std::max<int64_t>(0, filter.dims[axis] - stride) : 0;
  };
  const auto size = [&](int axis, int64_t stride) {
    return (image.dims[axis] - 1) * stride + (window.isSame() ? stride : filter.dims[axis]);
  };
  const int64_t strideY = window.strideY, strideX = window.strideX;
  node.write(
      transposedConvolution(image, filter, node.input(2),
                            {strideY, strideX, dropped(1, strideY) / 2, dropped(2, strideX) / 2},
                            size(1, strideY), size(2, strideX), node.outputType(), 0));
}

// The second output is the position of each maximum within its window, as a float.
void maxPoolWithPositions(Context& node) {
  const Value x = real(node.input(0, 4));
  const Window window = Window::ofPool(node);
  const auto excess = [&](int axis, int64_t size) {
    return window.isSame() ? (size - x.dims[axis] % size) % size : -(x.dims[axis] % size);
  };
  const int64_t extraRows = excess(1, window.height), extraColumns = excess(2, window.width);
  const int64_t top = std::max<int64_t>(extraRows, 0) / 2,
                left = std::max<int64_t>(extraColumns, 0) / 2;
  const Value whole = padded(x, {0, top, left, 0}, {0, extraRows - top, extraColumns - left, 0},
                             scalar(x, -INFINITY));
  const Dims dims{x.dims[0], whole.dims[1] / window.height, whole.dims[2] / window.width,
                  x.dims[3]};
  const Value blocks =
      reshaped(whole, {dims[0] * dims[1], window.height, dims[2], window.width * dims[3]});
  const Value cells =
      reshaped(transposed(blocks, {0, 2, 1, 3}),
               {countOf(dims, 0, 3), int64_t{window.height} * window.width, dims[3]});
  node.write(
      activated(reshaped(reduced(Op::REDUCE_MAX, cells, {1}, false), dims), window.activation), 0);
  node.write(reshaped(cast(applied(Op::ARGMAX, {cells, 1}, integers()), floats()), dims), 1);
}

void unpool(Context& node) {
  const Value x = real(node.input(0, 4));
  const Window window = Window::ofPool(node);
  const Dims column{countOf(x.dims, 0, 3), 1, x.dims[3]};
  const Value positions =
      cast(positionsAlong(x, int64_t{window.height} * window.width, 1), floats());
  const Value isChosen =
      compared(Op::EQUAL, unary(Op::FLOOR, reshaped(real(node.input(1)), column)), positions);
  const Value cells = selected(isChosen, reshaped(x, column), scalar(x, 0));
  const Value blocks =
      reshaped(cells, {x.dims[0] * x.dims[1], x.dims[2], window.height, window.width * x.dims[3]});
  node.write(reshaped(transposed(blocks, {0, 2, 1, 3}),
                      {x.dims[0], x.dims[1] * window.height, x.dims[2] * window.width, x.dims[3]}));
}

}  // namespace

Converters customConverters() {
  return {
      {"Convolution2DTransposeBias", transposeConvolutionWithBias},
      {"FlexErf", [](Context& node) { node.write(errorFunction(real(node.input()))); }},
      {"MaxPoolingWithArgmax2D", maxPoolWithPositions},
      {"MaxUnpooling2D", unpool},
      {"TFLite_Detection_PostProcess", postProcessDetections},
  };
}

}  // namespace nnsl::tflite
