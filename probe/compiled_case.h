// A case that has been compiled through a support library's table, which every job that runs a
// model starts from.
#pragma once

#include "consumer/execution.h"
#include "probe/jobs.h"

namespace nnsl::probe {

// A compiled case, with ordinary buffers for its outputs. The case must outlive it. The values of
// the case's inputs are read anew for each execution, so they may change between runs.
class CompiledCase {
 public:
  // `cacheFolder` may be empty. `stage` is left at the step that failed, or at Running.
  static Result<CompiledCase> create(const Job& job, const Case& each,
                                     const std::string& cacheFolder, Stage& stage);

  // Creates an execution with all of its arguments set.
  Result<consumer::Handle<abi::Execution>> createExecution();
  // Runs the case, again with larger buffers if the outputs do not fit. Returns the last run's
  // time.
  Result<Nanos> runOnce();
  // Fills the outputs with the opposite of `expected`, so that a run that fails to write them is
  // noticed.
  void spoilOutputs(const std::vector<std::vector<uint8_t>>& expected);
  // Writes the shape and the bytes of each output.
  void putOutputs(wire::Writer& out) const;
  // The bytes of each output, as the last execution left them.
  const std::vector<std::vector<uint8_t>>& outputs() const { return buffers_; }

 private:
  CompiledCase(consumer::SupportLibrary library, const Case& each, consumer::BuiltModel model,
               consumer::Handle<abi::Compilation> compilation);

  consumer::SupportLibrary library_;
  const Case& case_;
  consumer::BuiltModel model_;
  consumer::Handle<abi::Compilation> compilation_;
  std::vector<std::vector<uint8_t>> buffers_;
  std::vector<OutputShape> shapes_;
};

// Compiles a case and runs it once, and writes how long each of the two took.
Result<CompiledCase> compileAndRun(const Job& job, const Case& each, const std::string& cacheFolder,
                                   Answer& answer);

}  // namespace nnsl::probe
