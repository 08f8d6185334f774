// Holds the one compilation that samples are fed to.
#include "probe/streaming.h"

#include "probe/compiled_case.h"

namespace nnsl::probe {
namespace {

struct Kept {
  Case each;
  std::optional<CompiledCase> compiled;
};

// It is never destroyed, because the vendor's library may already be gone when the process exits.
Kept& kept() {
  static Kept& only = *new Kept;
  return only;
}

}  // namespace

Result<void> keep(const Job& job, const Case& each, Answer& answer) {
  kept().compiled.reset();
  kept().each = each;
  NNSL_ASSIGN(CompiledCase compiled, compileAndRun(job, kept().each, "", answer));
  kept().compiled.emplace(std::move(compiled)).putOutputs(answer.findings);
  return {};
}

Result<void> feed(const Case& sample, Answer& answer) {
  NNSL_CHECK(kept().compiled, "no model has been compiled");
  NNSL_CHECK(sample.inputs.size() == kept().each.inputs.size(), "a sample has ",
             sample.inputs.size(), " inputs, not ", kept().each.inputs.size());
  answer.stage = Stage::Running;
  kept().each.inputs = sample.inputs;
  NNSL_ASSIGN(const Nanos duration, kept().compiled->runOnce());
  answer.findings.put(Nanos{0});
  answer.findings.put(duration);
  kept().compiled->putOutputs(answer.findings);
  return {};
}

}  // namespace nnsl::probe
