// Asking about a case, running it, exporting it and timing it.
#include "probe/jobs.h"

#include <unistd.h>

#include "probe/compiled_case.h"

namespace nnsl::probe {

Result<void> ask(const Job& job, const Case& each, Answer& answer) {
  NNSL_ASSIGN(const auto model, consumer::BuiltModel::build(job.library, each.model));
  answer.stage = Stage::Compiling;
  NNSL_ASSIGN(const auto operations, model.support(job.devices[0]));
  for (const auto& support : operations) {
    answer.findings.putList(support.ok() ? "" : support.error().message);
  }
  return {};
}

Result<void> run(const Job& job, const Case& each, Answer& answer) {
  NNSL_ASSIGN(const CompiledCase compiled, compileAndRun(job, each, "", answer));
  compiled.putOutputs(answer.findings);
  return {};
}

Result<void> exportAs(const Job& job, const std::string& format, const Case& each, Answer& answer) {
  NNSL_ASSIGN(const auto model, consumer::BuiltModel::build(job.library, each.model));
  answer.stage = Stage::Compiling;
  NNSL_ASSIGN(const auto files, job.library.exportModel(model.handle(), job.devices[0], format));
  for (const auto& [name, content] : files) {
    answer.findings.putList(name);
    answer.findings.putList(content);
  }
  return {};
}

Result<void> time(const Job& job, const TimingPlan& plan, const Case& each, Answer& answer) {
  NNSL_ASSIGN(CompiledCase compiled, compileAndRun(job, each, plan.cacheFolder, answer));
  NNSL_ASSIGN(const auto execution, compiled.createExecution());
  NNSL_TRY(NNSL_SL_CALL(job.library, Execution_setReusable, execution.get(), true));
  if (plan.measuresSteps)
    NNSL_TRY(NNSL_SL_CALL(job.library, Execution_setMeasureTiming, execution.get(), true));
  for (const bool isTimed : {false, true}) {
    const Nanos end = fromNow(plan.milliseconds * Nanos{1'000'000});
    for (unsigned left = isTimed ? plan.runs : plan.warmUps; left > 0; --left) {
      alarm(job.seconds);
      const Nanos start = now();
      NNSL_TRY(NNSL_SL_CALL(job.library, Execution_compute, execution.get()));
      const Nanos duration = now() - start;
      if (isTimed) {
        answer.findings.put(start);
        answer.findings.put(duration);
      }
      if (hasPassed(end)) break;
    }
  }
  return {};
}

}  // namespace nnsl::probe
