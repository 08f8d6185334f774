// The names that the plug-in uses, with nothing behind them. It is installed under several names.
#ifndef TIM_VX_STAND_IN
#define TIM_VX_STAND_IN

#include <cstdint>
#include <memory>
#include <vector>

namespace tim::vx {

struct TakesAnything {
  template <typename... Arguments>
  TakesAnything(Arguments...) {}
};

enum class DataType { FLOAT32, FLOAT16, INT32, UINT8, INT8, BOOL8 };
enum class PadType { AUTO };
enum class PoolType { AVG_ANDROID, MAX };
enum class QuantType { ASYMMETRIC, SYMMETRIC_PER_CHANNEL };
enum class ResizeType { BILINEAR };
enum TensorAttribute { TRANSIENT, CONSTANT, INPUT, OUTPUT };
using Quantization = TakesAnything;

using TensorSpec = TakesAnything;

struct Tensor {
  uint32_t GetId() { return 0; }
  TensorSpec GetSpec() { return {}; }
  bool CopyDataToTensor(const void*) { return false; }
  bool CopyDataFromTensor(void*) { return false; }
  bool FlushCacheForHandle() { return false; }
  bool InvalidateCacheForHandle() { return false; }
};

struct Operation {
  Operation& BindInput(TakesAnything) { return *this; }
  Operation& BindInputs(TakesAnything) { return *this; }
  Operation& BindOutput(TakesAnything) { return *this; }
  Operation& BindOutputs(TakesAnything) { return *this; }
};

struct Graph {
  template <typename, typename... Arguments>
  std::shared_ptr<Operation> CreateOperation(Arguments...) {
    return std::make_shared<Operation>();
  }
  std::shared_ptr<Tensor> CreateTensor(TensorSpec, const void*) { return nullptr; }
  std::shared_ptr<Tensor> CreateIOTensor(TensorSpec, void*) { return nullptr; }
  bool Compile() { return false; }
  bool CompileToBinary(void*, size_t*) { return false; }
  bool Run() { return false; }
};

struct CompileOption {
  void setDeviceId(uint32_t id) { device = id; }
  uint32_t device = 0;
};

struct Context {
  static std::shared_ptr<Context> Create();
  std::shared_ptr<Graph> CreateGraph() { return nullptr; }
  std::shared_ptr<Graph> CreateGraph(const CompileOption& options);
};

namespace platform {
struct NativeDevice {
  static std::vector<int> Enumerate();
};
}  // namespace platform

namespace ops {
// clang-format off
struct Abs; struct Add; struct ArgMax; struct ArgMin; struct Cast; struct Clip; struct Concat;
struct Conv2d; struct DataConvert; struct DeConv2d; struct Div; struct Equal; struct Exp;
struct Floor; struct FullyConnected; struct Gather; struct Greater; struct GreaterOrEqual;
struct GroupedConv2d; struct HardSwish; struct L2Normalization; struct Less; struct LessOrEqual;
struct Log; struct LogicalAnd; struct LogicalNot; struct LogicalOr; struct Matmul; struct Maximum;
struct Minimum; struct Multiply; struct NBG; struct Neg; struct NotEqual; struct PadV2;
struct Pool2d; struct Pow; struct ReduceMax; struct ReduceMean; struct ReduceMin; struct ReduceSum;
struct Relu; struct Relu1; struct Relu6; struct Reshape; struct Resize; struct Rsqrt; struct Select;
struct Sigmoid; struct Sin; struct Softmax; struct Sqrt; struct StridedSlice; struct Sub;
struct Tanh; struct Transpose;
// clang-format on
}  // namespace ops
}  // namespace tim::vx

#endif
