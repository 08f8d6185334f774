#include "stand_in.h"

#include <stdexcept>
#include <string>

namespace tim::vx {

std::shared_ptr<Context> Context::Create() { return std::make_shared<Context>(); }

// The failure tells a test which device was asked for.
std::shared_ptr<Graph> Context::CreateGraph(const CompileOption& options) {
  throw std::runtime_error("no graph on device " + std::to_string(options.device));
}

std::vector<int> platform::NativeDevice::Enumerate() { return {0, 1}; }

}  // namespace tim::vx

extern "C" void vxCreateContext() {}
