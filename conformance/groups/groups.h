// The groups of tests. Most make one test from each case. The rest check a rule of NNAPI on small
// models of their own, as VTS's hand-written tests do.
#pragma once

#include "conformance/harness.h"

namespace nnsl::conformance {

// A kind of test that is made for each case that it includes.
struct Group {
  // VTS's names for the suite and the test.
  const char *suite, *test;
  bool (*includes)(const Case&);
  Verdict (*run)(const Target&, const Case&);
};

inline bool succeeds(const Case& each) { return !each.expectsFailure; }

// Whether a case succeeds and its model declares the full shape of every output.
bool hasFixedOutputs(const Case& each);

extern const Group kGenerated, kDynamicShapes, kFenced, kLoopTimeout, kDeadline, kMemoryDomain,
    kCoupling, kValidation, kCacheRetrieval, kCacheCorruption;

// A test of one rule, which needs no case.
struct RuleTest {
  // VTS's names. `parameter` follows the device in the test's name, and may be empty.
  std::string suite, test, parameter;
  std::function<Verdict(const Target&)> run;
};

std::vector<RuleTest> apiRuleTests();
std::vector<RuleTest> cachingRuleTests();
std::vector<RuleTest> deviceRuleTests();
std::vector<RuleTest> memoryAllocationRuleTests();
std::vector<RuleTest> memoryCopyRuleTests();
std::vector<RuleTest> memoryExecutionRuleTests();

// Makes the tests for some devices, with the tests of each suite next to each other. The targets
// and the cases must outlive the result.
std::vector<Test> makeTests(const std::vector<Target>& targets, const std::vector<Case>& cases,
                            bool includesRuleTests);

}  // namespace nnsl::conformance
