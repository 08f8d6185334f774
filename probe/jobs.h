// What the probe does with one case. nnsl/probe.py reads what each writes.
#pragma once

#include "conformance/case.h"
#include "consumer/support_library.h"
#include "model/wire.h"

namespace nnsl::probe {

using conformance::Case;

struct Job {
  consumer::SupportLibrary library;
  std::vector<const abi::Device*> devices;
  // For one call of the library.
  unsigned seconds;
};

struct TimingPlan {
  // Warming up and timing each stop early after `milliseconds`.
  unsigned warmUps, runs, milliseconds;
  unsigned measuresSteps;
  std::string cacheFolder;
};

Result<void> ask(const Job& job, const Case& each, wire::Writer& out);
Result<void> run(const Job& job, const Case& each, wire::Writer& out);
Result<void> time(const Job& job, const TimingPlan& plan, const Case& each, wire::Writer& out);

}  // namespace nnsl::probe
