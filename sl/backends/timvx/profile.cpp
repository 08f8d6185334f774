// Catches and reads the profiler's output. For each piece of work it prints some lines such as
//
//   layer_id: 6 layer name:ConvolutionReluPoolingLayer2 operation[0]:VXNNE_OPERATOR_CONVOLUTION ...
//   uid: 2
//   abs_op_id: 1
//   execution time:               687 us
//
// TIM-VX numbers its operations from 1 as they are created, and that number is the uid.
#include "backends/timvx/profile.h"

#include <linux/memfd.h>
#include <sys/syscall.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <sstream>

#include "backends/npu/node_times.h"
#include "backends/npu/vendor_files.h"

namespace nnsl::timvx {
namespace {

Result<std::string> outputOf(const std::function<Result<void>()>& run) {
  const UniqueFd file(syscall(SYS_memfd_create, "nnsl-profile", MFD_CLOEXEC));
  if (!file.valid()) return systemError("cannot make a file for the driver's profile");
  {
    const npu::RedirectedOutput caught(file.get());
    NNSL_TRY(run());
  }
  std::string text(lseek(file.get(), 0, SEEK_END), 0);
  if (pread(file.get(), text.data(), text.size(), 0) < 0)
    return systemError("cannot read the driver's profile");
  return text;
}

std::vector<uint64_t> microsecondsByNode(const std::string& output, size_t nodeCount) {
  std::vector<uint64_t> times(nodeCount);
  std::istringstream lines(output);
  // Work that the driver adds by itself has no uid of ours, and counts towards the node before it.
  size_t node = 0;
  for (std::string line; std::getline(lines, line);) {
    uint64_t number = 0;
    if (std::sscanf(line.c_str(), "uid: %" SCNu64, &number) == 1) {
      if (number >= 1 && number <= nodeCount) node = number - 1;
    } else if (std::sscanf(line.c_str(), "execution time: %" SCNu64, &number) == 1) {
      times[node] += number;
    }
  }
  return times;
}

}  // namespace

void enableProfiler() {
  setenv("CNN_PERF", "1", false);
  setenv("VIV_VX_DEBUG_LEVEL", "1", false);
}

Result<std::vector<StepTime>> profiled(const npu::LoweredGraph& graph,
                                       const std::function<Result<void>()>& run) {
  NNSL_ASSIGN(const std::string output, outputOf(run));
  const std::vector<uint64_t> times = microsecondsByNode(output, graph.nodes().size());
  return npu::stepsFromCosts(graph, times, 1000 * std::accumulate(times.begin(), times.end(), 0.0));
}

}  // namespace nnsl::timvx
