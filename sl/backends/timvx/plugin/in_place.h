// The calls with which TIM-VX works in a caller's buffer. Release 1.1.42 does not have them yet,
// and no macro says so, so the compiler looks for them. Without them no such tensor can be created,
// and libnnsl.so copies inputs and outputs, as it does for any buffer that the driver refuses.
#pragma once

#include <memory>
#include <type_traits>

#include "tim/vx/graph.h"
#include "tim/vx/tensor.h"

namespace nnsl::timvx {

template <typename Graph = tim::vx::Graph, typename Tensor = tim::vx::Tensor, typename = void>
struct InPlace {
  static std::shared_ptr<Tensor> create(Graph&, const tim::vx::TensorSpec&, void*) { return {}; }
  static bool flush(Tensor&) { return false; }
  static bool invalidate(Tensor&) { return false; }
};

template <typename Graph, typename Tensor>
struct InPlace<
    Graph, Tensor,
    std::void_t<decltype(&Graph::CreateIOTensor), decltype(&Tensor::FlushCacheForHandle)>> {
  static std::shared_ptr<Tensor> create(Graph& graph, const tim::vx::TensorSpec& spec,
                                        void* buffer) {
    return graph.CreateIOTensor(spec, buffer);
  }
  static bool flush(Tensor& tensor) { return tensor.FlushCacheForHandle(); }
  static bool invalidate(Tensor& tensor) { return tensor.InvalidateCacheForHandle(); }
};

}  // namespace nnsl::timvx
