// The kinds of test that are made from each case.
#pragma once

#include "conformance/harness.h"

namespace nnsl::conformance {

struct Group {
  // VTS's names.
  const char *suite, *test;
  bool (*includes)(const Case&);
  Verdict (*run)(const Target&, const Case&);
};

inline bool succeeds(const Case& each) { return !each.expectsFailure; }

// It succeeds, and the model fixes each output's shape.
bool hasFixedOutputs(const Case& each);

extern const Group kGenerated, kDynamicShapes, kFenced, kLoopTimeout, kDeadline, kMemoryDomain,
    kCoupling, kValidation, kCacheRetrieval, kCacheCorruption;

}  // namespace nnsl::conformance
