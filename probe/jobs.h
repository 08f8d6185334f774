// What the probe can do with a case: ask which operations are supported, run it, export it and time
// it. Each writes its findings in the encoding that nnsl/analysis/answers.py reads.
#pragma once

#include "conformance/case.h"
#include "consumer/support_library.h"
#include "model/wire.h"

namespace nnsl::probe {

using conformance::Case;

// The library and the devices that all cases are given to.
struct Job {
  consumer::SupportLibrary library;
  std::vector<const abi::Device*> devices;
  // The time limit for one case, or for one run when timing. SIGALRM ends the probe after it.
  unsigned seconds;
};

struct TimingPlan {
  unsigned warmUps = 0, runs = 0;
  // The warm-up runs and the timed runs each stop early after this long.
  unsigned milliseconds = 0;
  // Whether executions are timed by the library too, so that its trace has each operation's time.
  bool measuresSteps = false;
  // The folder for the compilation cache, or empty for no cache.
  std::string cacheFolder;
};

// Where a case failed. The numbers are part of the answer's encoding.
enum class Stage : uint8_t {
  // The library rejected the model as invalid.
  Building = 0,
  // The devices do not support one of its operations.
  Declined = 1,
  // The devices said that they support every operation, and then failed to compile the model.
  Compiling = 2,
  Running = 3,
};

// What a job reports about one case. If the job fails, only `stage` counts.
struct Answer {
  wire::Writer findings;
  Stage stage = Stage::Building;
};

// Finds, for each operation, why the first device does not support it, or "" if it does.
Result<void> ask(const Job& job, const Case& each, Answer& answer);
// Finds the times of the compilation and of the first run, and then each output's shape and bytes.
Result<void> run(const Job& job, const Case& each, Answer& answer);
// Finds the name and the content of each file that the first device exports the model as.
Result<void> exportAs(const Job& job, const std::string& format, const Case& each, Answer& answer);
// Finds run()'s two times, and then the start and the duration of each timed run.
Result<void> time(const Job& job, const TimingPlan& plan, const Case& each, Answer& answer);

}  // namespace nnsl::probe
