// The soak's loop, and what it reads about the process and the machine.
#include "probe/soak.h"

#include <dirent.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "probe/compiled_case.h"

namespace nnsl::probe {
namespace {

uint64_t residentBytes() {
  uint64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

size_t openDescriptors() {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir("/proc/self/fd"), closedir);
  size_t count = 0;
  while (listing && readdir(listing.get())) ++count;
  // Three entries are ".", ".." and the listing's own descriptor.
  return count - std::min<size_t>(count, 3);
}

int64_t hottestZone() {
  int64_t hottest = 0;
  for (int zone = 0;; ++zone) {
    std::ifstream file(concat("/sys/class/thermal/thermal_zone", zone, "/temp"));
    if (!file) return hottest;
    if (int64_t temperature = 0; file >> temperature) hottest = std::max(hottest, temperature);
  }
}

}  // namespace

Result<void> soak(const Job& job, Nanos duration, Nanos window, const Case& each, Answer& answer) {
  NNSL_ASSIGN(CompiledCase compiled, compileAndRun(job, each, "", answer));
  const std::vector<std::vector<uint8_t>> firstOutputs = compiled.outputs();
  const Nanos start = now();
  while (now() - start < duration) {
    const Nanos end = std::min(fromNow(window), start + duration);
    uint64_t runs = 0, changed = 0;
    Nanos total = 0, longest = 0;
    Result<Nanos> time = Nanos{0};
    do {
      alarm(job.seconds);
      compiled.spoilOutputs(firstOutputs);
      time = compiled.runOnce();
      if (!time.ok()) break;
      ++runs;
      total += *time;
      longest = std::max(longest, *time);
      changed += compiled.outputs() != firstOutputs;
    } while (!hasPassed(end));
    if (runs > 0) {
      const std::string line =
          concat("nnsl-probe: window ", now() - start, " ", runs, " ", total / runs, " ", longest,
                 " ", changed, " ", residentBytes(), " ", openDescriptors(), " ", hottestZone());
      // A vendor's library may have printed half a line.
      std::fprintf(stderr, "\n%s\n", line.c_str());
    }
    if (!time.ok()) return time.error();
  }
  return {};
}

}  // namespace nnsl::probe
