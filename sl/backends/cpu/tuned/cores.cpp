// Reads the speed of each core from sysfs.
#include "backends/cpu/tuned/cores.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/unique_fd.h"

namespace nnsl::cpu {
namespace {

// Cores of one design in clusters with different clocks are closer to each other than this.
constexpr double kLittleShare = 0.8;
// A machine with more cores is a server, where reading a file for each would only slow the start.
constexpr int kMostMixedCores = 32;

// Returns the number in one file of each core, or nothing if a core lacks it.
std::vector<long> readSpeeds(const std::vector<int>& cores, const std::string& folder,
                             const char* name) {
  std::vector<long> speeds;
  for (const int core : cores) {
    const std::string path = folder + "/cpu" + std::to_string(core) + "/" + name;
    const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    char text[24]{};
    if (!file.valid() || read(file.get(), text, sizeof text - 1) <= 0) return {};
    speeds.push_back(std::strtol(text, nullptr, 10));
    if (speeds.back() <= 0) return {};
  }
  return speeds;
}

}  // namespace

cpu_set_t withoutLittleCores(const cpu_set_t& allowed, const std::string& folder) {
  const int count = CPU_COUNT(&allowed);
  if (count < 2 || count > kMostMixedCores) return allowed;
  std::vector<int> cores;
  for (int core = 0; int(cores.size()) < count; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  // The scheduler's capacity takes a core's design into account. Older kernels give only its clock.
  std::vector<long> speeds = readSpeeds(cores, folder, "cpu_capacity");
  if (speeds.empty()) speeds = readSpeeds(cores, folder, "cpufreq/cpuinfo_max_freq");
  if (speeds.empty()) return allowed;
  const auto [slowest, fastest] = std::minmax_element(speeds.begin(), speeds.end());
  cpu_set_t big = allowed;
  for (size_t i = 0; i < cores.size(); ++i) {
    if (speeds[i] == *slowest && speeds[i] < kLittleShare * *fastest) CPU_CLR(cores[i], &big);
  }
  return big;
}

}  // namespace nnsl::cpu
