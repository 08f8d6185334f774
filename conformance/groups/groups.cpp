// Combines groups, devices and cases into the list of tests, and names them as VTS does.
#include "conformance/groups/groups.h"

namespace nnsl::conformance {
namespace {

std::string testName(std::string_view test, const Target& target, const std::string& parameter) {
  std::string name = concat("android.hardware.neuralnetworks.IDevice/", target.device.name);
  if (!parameter.empty()) name += "_" + parameter;
  std::replace_if(
      name.begin(), name.end(), [](unsigned char letter) { return !std::isalnum(letter); }, '_');
  return concat(test, "/", name);
}

void addCaseTests(const std::vector<Target>& targets, const std::vector<Case>& cases,
                  std::vector<Test>& tests) {
  for (const Group* group :
       {&kGenerated, &kDynamicShapes, &kMemoryDomain, &kFenced, &kCoupling, &kLoopTimeout,
        &kDeadline, &kValidation, &kCacheRetrieval, &kCacheCorruption}) {
    for (const Target& target : targets) {
      for (const Case& each : cases) {
        if (!group->includes(each)) continue;
        tests.push_back({group->suite, testName(group->test, target, each.name),
                         [group, &target, &each] { return group->run(target, each); }});
      }
    }
  }
}

void addRuleTests(const std::vector<Target>& targets, std::vector<Test>& tests) {
  for (const auto list : {cachingRuleTests, memoryAllocationRuleTests, memoryCopyRuleTests,
                          memoryExecutionRuleTests, deviceRuleTests, apiRuleTests}) {
    for (const RuleTest& rule : list()) {
      for (const Target& target : targets) {
        tests.push_back({rule.suite, testName(rule.test, target, rule.parameter),
                         [run = rule.run, &target] { return run(target); }});
      }
    }
  }
}

}  // namespace

std::vector<Test> makeTests(const std::vector<Target>& targets, const std::vector<Case>& cases,
                            bool includesRuleTests) {
  std::vector<Test> tests;
  addCaseTests(targets, cases, tests);
  if (includesRuleTests) addRuleTests(targets, tests);
  // The caching suites have tests of both kinds. Suites keep the order of their first tests.
  std::map<std::string, size_t> suiteOrder;
  for (const Test& test : tests) suiteOrder.emplace(test.suite, suiteOrder.size());
  std::stable_sort(tests.begin(), tests.end(), [&](const Test& a, const Test& b) {
    return suiteOrder.at(a.suite) < suiteOrder.at(b.suite);
  });
  return tests;
}

}  // namespace nnsl::conformance
