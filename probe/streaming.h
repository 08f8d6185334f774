// The jobs of a probe that serves `nnsl eval`: compile a model once, and run it on many samples.
#pragma once

#include "probe/jobs.h"

namespace nnsl::probe {

// Does what run() does, and keeps the compilation in place of any that was kept before.
Result<void> keep(const Job& job, const Case& each, Answer& answer);
// Runs the kept compilation on the inputs of `sample`, whose own model is not used. The findings
// are those of run(), with no time for the compilation.
Result<void> feed(const Case& sample, Answer& answer);

}  // namespace nnsl::probe
