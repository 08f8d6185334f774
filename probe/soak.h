// Running one case for a long time, to see whether its outputs, its memory or its speed change.
#pragma once

#include "base/clock.h"
#include "probe/jobs.h"

namespace nnsl::probe {

// Runs the case for `duration`, each time in a new execution, as an app does. After each `window`
// it prints this line to standard error, so that the caller loses nothing if the library crashes:
//
//   nnsl-probe: window ELAPSED RUNS MEAN LONGEST CHANGED RESIDENT DESCRIPTORS TEMPERATURE
//
// The times are in nanoseconds. CHANGED counts the runs whose outputs differ from the first run's.
// RESIDENT is the process's memory in bytes. TEMPERATURE is that of the hottest thermal zone, in
// thousandths of a degree Celsius, or 0 if there is none that can be read.
Result<void> soak(const Job& job, Nanos duration, Nanos window, const Case& each, Answer& answer);

}  // namespace nnsl::probe
