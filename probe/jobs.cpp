#include "probe/jobs.h"

#include <unistd.h>

#include "consumer/execution.h"

namespace nnsl::probe {
namespace {

// A compiled case, with buffers for its outputs.
class Started {
 public:
  static Result<Started> create(const Job& job, const Case& each, const std::string& cacheFolder) {
    const auto& library = job.library;
    NNSL_ASSIGN(auto model, consumer::BuiltModel::build(library, each.model));
    NNSL_ASSIGN(auto compilation,
                NNSL_SL_CREATE(library, Compilation, createForDevices, model.handle(),
                               job.devices.data(), job.devices.size()));
    const uint8_t token[kCacheTokenSize]{};
    if (!cacheFolder.empty())
      NNSL_TRY(NNSL_SL_CALL(library, Compilation_setCaching, compilation.get(), cacheFolder.c_str(),
                            token));
    NNSL_TRY(NNSL_SL_CALL(library, Compilation_finish, compilation.get()));
    return Started(job.library, each, std::move(model), std::move(compilation));
  }

  Result<consumer::Handle<abi::Execution>> createExecution() {
    NNSL_ASSIGN(auto execution, NNSL_SL_CREATE(library_, Execution, create, compilation_.get()));
    for (size_t position = 0; position < case_.inputs.size(); ++position) {
      const auto& [shape, bytes, isIgnored] = case_.inputs[position];
      const Argument input{bytes.empty() ? nullptr : const_cast<uint8_t*>(bytes.data()),
                           bytes.size(), shape, nullptr};
      NNSL_TRY(consumer::setArgument(library_, execution.get(), true, position,
                                     case_.input(position), input));
    }
    for (size_t position = 0; position < buffers_.size(); ++position) {
      const Argument output{buffers_[position].data(), buffers_[position].size(),
                            case_.output(position).shape, nullptr};
      NNSL_TRY(consumer::setArgument(library_, execution.get(), false, position,
                                     case_.output(position), output));
    }
    return execution;
  }

  // Runs until the outputs fit, and returns the time of the last run.
  Result<Nanos> runOnce() {
    // A library may learn of only one more output's size at each run.
    for (size_t tries = 0; tries <= shapes_.size(); ++tries) {
      for (size_t position = 0; position < shapes_.size(); ++position) {
        NNSL_ASSIGN(const size_t size,
                    checkedByteSize(case_.output(position).type, shapes_[position].shape));
        buffers_[position].resize(std::max<size_t>(size, 1));
      }
      const Nanos start = now();
      NNSL_ASSIGN(const auto execution, createExecution());
      const auto computed = NNSL_SL_CALL(library_, Execution_compute, execution.get());
      NNSL_ASSIGN(shapes_,
                  consumer::readOutputShapes(library_, execution.get(), buffers_.size(), computed));
      if (computed.ok()) return now() - start;
    }
    return badData("the outputs grow at every run");
  }

  void putOutputs(wire::Writer& out) const {
    for (size_t position = 0; position < shapes_.size(); ++position) {
      out.putShape(shapes_[position].shape);
      out.putList(buffers_[position]);
    }
  }

 private:
  Started(consumer::SupportLibrary library, const Case& each, consumer::BuiltModel model,
          consumer::Handle<abi::Compilation> compilation)
      : library_(library),
        case_(each),
        model_(std::move(model)),
        compilation_(std::move(compilation)),
        buffers_(each.outputs.size()) {
    for (size_t position = 0; position < buffers_.size(); ++position)
      shapes_.push_back({each.output(position).shape, false});
  }

  consumer::SupportLibrary library_;
  const Case& case_;
  consumer::BuiltModel model_;
  consumer::Handle<abi::Compilation> compilation_;
  std::vector<std::vector<uint8_t>> buffers_;
  std::vector<OutputShape> shapes_;
};

// Writes how long the start and the first run took.
Result<Started> startAndRun(const Job& job, const Case& each, const std::string& cacheFolder,
                            wire::Writer& out) {
  const Nanos start = now();
  NNSL_ASSIGN(Started started, Started::create(job, each, cacheFolder));
  out.put(now() - start);
  NNSL_ASSIGN(const Nanos duration, started.runOnce());
  out.put(duration);
  return started;
}

}  // namespace

Result<void> ask(const Job& job, const Case& each, wire::Writer& out) {
  NNSL_ASSIGN(const auto model, consumer::BuiltModel::build(job.library, each.model));
  NNSL_ASSIGN(const auto answers, model.support(job.devices[0]));
  for (const auto& answer : answers) out.putList(answer.ok() ? "" : answer.error().message);
  return {};
}

Result<void> run(const Job& job, const Case& each, wire::Writer& out) {
  NNSL_ASSIGN(const Started started, startAndRun(job, each, "", out));
  started.putOutputs(out);
  return {};
}

Result<void> time(const Job& job, const TimingPlan& plan, const Case& each, wire::Writer& out) {
  NNSL_ASSIGN(Started started, startAndRun(job, each, plan.cacheFolder, out));
  NNSL_ASSIGN(const auto execution, started.createExecution());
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
      if (isTimed) out.put(start), out.put(duration);
      if (hasPassed(end)) break;
    }
  }
  return {};
}

}  // namespace nnsl::probe
