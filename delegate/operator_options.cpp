// The layouts of the structures in TFLite's builtin_op_data.h, as one table.
#include "operator_options.h"

#include <algorithm>
#include <cstring>

#include "tflite/mapping.h"

namespace nnsl::delegate {
namespace {

enum class Kind {
  Int,
  Float,
  Flag,
  Text,          // a pointer to a C string
  EnumFromOne,   // the C API keeps 0 for "unknown", so its values are the schema's plus one
  Ints,          // an array of int32, and then how many are used
  Longs,         // the same of int64
  LongsPerAxis,  // an array of int64, of which the first input's rank decides how many are used
  Long,
  Floats,  // a count, and then a pointer
};

struct Field {
  const char* name;
  Kind kind = Kind::Int;
  size_t capacity = 0;
  // Releases before 2.14 may lack the field. An operator that sets it has at least this version,
  // which such a release would not have loaded.
  int32_t fromVersion = 0;
};

// The most axes that TFLite's structures have room for.
constexpr size_t kAxes = 8;

// The fields of the structure that some operators share.
struct Layout {
  std::vector<const char*> operators;
  std::vector<Field> fields;
};

const std::vector<Layout>& layouts() {
  constexpr auto flag = [](const char* name) { return Field{name, Kind::Flag}; };
  constexpr auto real = [](const char* name) { return Field{name, Kind::Float}; };
  constexpr auto longs = [](const char* name) { return Field{name, Kind::Longs, kAxes}; };
  constexpr auto perAxis = [](const char* name) { return Field{name, Kind::LongsPerAxis, kAxes}; };
  static const auto table = [&] {
    const Field padding{"padding", Kind::EnumFromOne}, activation{"fused_activation_function"},
        strideW{"stride_w"}, strideH{"stride_h"}, dilationW{"dilation_w_factor"},
        dilationH{"dilation_h_factor"}, cellClip = real("cell_clip"), projClip = real("proj_clip"),
                                        timeMajor = flag("time_major"),
                                        mergeOutputs = flag("merge_outputs");
    std::vector<Layout> all;
    const auto add = [&](std::vector<const char*> names, std::vector<Field> fields) {
      all.push_back({std::move(names), std::move(fields)});
    };
    add({"ADD", "SUB", "MUL", "DIV", "L2_NORMALIZATION", "RNN"}, {activation});
    add({"CONV_2D"}, {padding, strideW, strideH, activation, dilationW, dilationH});
    add({"DEPTHWISE_CONV_2D"},
        {padding, strideW, strideH, {"depth_multiplier"}, activation, dilationW, dilationH});
    add({"TRANSPOSE_CONV"}, {padding, strideW, strideH, {activation.name, Kind::Int, 0, 4}});
    add({"CONV_3D", "CONV_3D_TRANSPOSE"}, {padding,
                                           strideW,
                                           strideH,
                                           {"stride_d"},
                                           dilationW,
                                           dilationH,
                                           {"dilation_d_factor"},
                                           activation});
    add({"AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"},
        {padding, strideW, strideH, {"filter_width"}, {"filter_height"}, activation});
    add({"FULLY_CONNECTED"}, {activation, {"weights_format"}, flag("keep_num_dims")});
    add({"BATCH_MATMUL"}, {flag("adj_x"), flag("adj_y")});
    add({"SVDF"}, {{"rank"}, activation});
    add({"UNIDIRECTIONAL_SEQUENCE_RNN"}, {timeMajor, activation});
    add({"BIDIRECTIONAL_SEQUENCE_RNN"}, {timeMajor, activation, mergeOutputs});
    add({"LSTM"}, {activation, cellClip, projClip, {"kernel_type"}});
    add({"UNIDIRECTIONAL_SEQUENCE_LSTM"}, {activation,
                                           cellClip,
                                           projClip,
                                           timeMajor,
                                           flag("asymmetric_quantize_inputs"),
                                           {"diagonal_recurrent_tensors", Kind::Flag, 0, 4}});
    add({"BIDIRECTIONAL_SEQUENCE_LSTM"}, {activation, cellClip, projClip, mergeOutputs, timeMajor});
    add({"LSH_PROJECTION"}, {{"type"}});
    add({"SOFTMAX"}, {real("beta")});
    add({"LEAKY_RELU"}, {real("alpha")});
    add({"GELU"}, {flag("approximate")});
    add({"LOCAL_RESPONSE_NORMALIZATION"}, {{"radius"}, real("bias"), real("alpha"), real("beta")});
    add({"FAKE_QUANT"}, {real("min"), real("max"), {"num_bits"}, flag("narrow_range")});
    add({"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"},
        {flag("align_corners"), flag("half_pixel_centers")});
    add({"MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL"},
        {flag("keep_dims")});
    add({"CUMSUM"}, {flag("exclusive"), flag("reverse")});
    add({"BUCKETIZE"}, {{"boundaries", Kind::Floats}});
    add({"CONCATENATION"}, {{"axis"}, activation});
    add({"PACK", "UNPACK"}, {{"values_count"}, {"axis"}});
    add({"ONE_HOT"}, {{"axis"}});
    add({"GATHER"}, {{"axis"}, {"batch_dims"}});
    add({"RESHAPE"}, {{"new_shape", Kind::Ints, kAxes}});
    add({"SQUEEZE"}, {{"squeeze_dims", Kind::Ints, kAxes}});
    add({"SPACE_TO_DEPTH", "DEPTH_TO_SPACE"}, {{"block_size"}});
    add({"MIRROR_PAD"}, {{"mode", Kind::EnumFromOne}});
    add({"REVERSE_SEQUENCE"}, {{"seq_dim"}, {"batch_dim"}});
    add({"STRIDED_SLICE"}, {{"begin_mask"},
                            {"end_mask"},
                            {"ellipsis_mask"},
                            {"new_axis_mask"},
                            {"shrink_axis_mask"},
                            {"offset", Kind::Flag, 0, 8}});
    add({"IF"}, {{"then_subgraph_index"}, {"else_subgraph_index"}});
    add({"WHILE"}, {{"cond_subgraph_index"}, {"body_subgraph_index"}});
    add({"CALL_ONCE"}, {{"init_subgraph_index"}});
    add({"VAR_HANDLE"}, {{"container", Kind::Text}, {"shared_name", Kind::Text}});
    add({"STABLEHLO_COMPOSITE"}, {{"name", Kind::Text}, {"decomposition_subgraph_index"}});
    add({"STABLEHLO_CASE"}, {{"branch_subgraph_indices", Kind::Ints, 20}});
    add({"STABLEHLO_PAD"},
        {perAxis("edge_padding_low"), perAxis("edge_padding_high"), perAxis("interior_padding")});
    add({"STABLEHLO_GATHER"}, {longs("offset_dims"),
                               longs("collapsed_slice_dims"),
                               longs("start_index_map"),
                               {"index_vector_dim", Kind::Long},
                               longs("slice_sizes")});
    add({"STABLEHLO_REDUCE_WINDOW"}, {perAxis("window_dimensions"),
                                      perAxis("window_strides"),
                                      perAxis("base_dilations"),
                                      perAxis("window_dilations"),
                                      {"padding", Kind::LongsPerAxis, 2 * kAxes},
                                      {"body_subgraph_index"}});
    add({"REDUCE_WINDOW"}, {{"reduce_function"}});
    return all;
  }();
  return table;
}

// Steps through a C structure, with the padding that the compiler puts between its fields.
class Cursor {
 public:
  explicit Cursor(const void* structure) : start_(static_cast<const char*>(structure)) {}

  template <typename T>
  const T* skip(size_t count = 1) {
    struct Aligned {
      char before;
      T value;
    };
    constexpr size_t kAlignment = offsetof(Aligned, value);
    const size_t at = (offset_ + kAlignment - 1) / kAlignment * kAlignment;
    offset_ = at + count * sizeof(T);
    return reinterpret_cast<const T*>(start_ + at);
  }

  template <typename T>
  std::vector<double> countedArray(size_t capacity) {
    const T* values = skip<T>(capacity);
    return {values, values + std::min<size_t>(*skip<uint32_t>(), capacity)};
  }

 private:
  const char* start_;
  size_t offset_ = 0;
};

std::vector<double> readNumbers(Cursor& cursor, const Field& field, size_t rank) {
  switch (field.kind) {
    case Kind::Float:
      return {*cursor.skip<float>()};
    case Kind::Flag:
      return {*cursor.skip<uint8_t>() ? 1.0 : 0.0};
    case Kind::EnumFromOne:
      return {*cursor.skip<int32_t>() - 1.0};
    case Kind::Long:
      return {static_cast<double>(*cursor.skip<int64_t>())};
    case Kind::Ints:
      return cursor.countedArray<int32_t>(field.capacity);
    case Kind::Longs:
      return cursor.countedArray<int64_t>(field.capacity);
    case Kind::LongsPerAxis: {
      const int64_t* values = cursor.skip<int64_t>(field.capacity);
      return {values, values + std::min(rank, kAxes) * (field.capacity / kAxes)};
    }
    case Kind::Floats: {
      const int32_t count = *cursor.skip<int32_t>();
      const float* values = *cursor.skip<const float*>();
      return {values, values + (values ? std::max(count, 0) : 0)};
    }
    default:
      return {static_cast<double>(*cursor.skip<int32_t>())};
  }
}

}  // namespace

tflite::Options readOptions(const Host& host, const HostNode& node) {
  const auto& names = tflite::builtinNames();
  const auto code = static_cast<size_t>(node.registration->code);
  const auto layout = std::find_if(layouts().begin(), layouts().end(), [&](const Layout& each) {
    return code < names.size() &&
           std::count(each.operators.begin(), each.operators.end(), names[code]) > 0;
  });
  tflite::Options options;
  if (layout == layouts().end() || !node.node->builtinOptions) return options;
  const auto inputs = tfl::elements(node.node->inputs);
  const bool hasInput = !inputs.empty() && inputs[0] != tfl::kOmittedTensor;
  const size_t rank = hasInput ? tfl::elements(host.tensors()[inputs[0]].dimensions).size() : 0;
  Cursor cursor(node.node->builtinOptions);
  for (const Field& field : layout->fields) {
    if (!host.is214OrLater() && node.registration->version < field.fromVersion) break;
    if (field.kind != Kind::Text) {
      options.numbers[field.name] = readNumbers(cursor, field, rank);
    } else if (const char* text = *cursor.skip<const char*>()) {
      options.texts[field.name] = text;
    }
  }
  return options;
}

}  // namespace nnsl::delegate
