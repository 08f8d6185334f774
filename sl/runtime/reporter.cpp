// Writes the trace, one JSON object a line, and calls the diagnostic callbacks.
#include "runtime/reporter.h"

#include <atomic>
#include <set>

#include "base/settings.h"
#include "runtime/log.h"

namespace nnsl::runtime {
namespace {

struct Callbacks {
  abi::CompilationCallback onCompilation;
  abi::ExecutionCallback onExecution;
  void* context;
  // The callbacks that these replaced. They are never freed, since another thread may be in them.
  const Callbacks* replaced;
};

std::atomic<const Callbacks*> callbacks{nullptr};

// Returns the trace's descriptor, or -1 if tracing is off. The file is opened once.
int traceFile() {
  static const int fd = [] {
    const auto path = settings::kTrace.text();
    if (!path) return -1;
    const int opened = open(path->c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (opened < 0) log(systemError("cannot open the trace ", *path).message);
    return opened;
  }();
  return fd;
}

DataClass classOf(OperandType type) {
  using namespace types;
  if (kFloat.contains(type))
    return kFloat32.contains(type) ? DataClass::Float32 : DataClass::Float16;
  return isTensor(type) && !(kInt32 | kBool).contains(type) ? DataClass::Quantized
                                                            : DataClass::Other;
}

DataClass classOf(const Model& model, const std::vector<uint32_t>& operands) {
  std::set<DataClass> classes;
  for (const uint32_t index : operands) classes.insert(classOf(model.tensors()[index].type));
  classes.erase(DataClass::Other);
  if (classes.empty()) return DataClass::Other;
  return classes.size() == 1 ? *classes.begin() : DataClass::Mixed;
}

// Joins one piece of text for each device with commas.
template <typename Describe>
std::string joinDevices(const Devices& devices, Describe describe) {
  std::string list;
  for (const Device* device : devices) {
    if (!list.empty()) list += ',';
    list += describe(device->info());
  }
  return list;
}

// A service's client cannot know where the work ran, so the library behind the service traces it.
bool isTraced(const Devices& devices) {
  const auto runsHere = [](const Device* device) { return !device->info().isTracedElsewhere; };
  return traceFile() >= 0 && std::any_of(devices.begin(), devices.end(), runsHere);
}

JsonObject startRecord(const char* event, const Devices& devices) {
  const auto names = joinDevices(devices, [](const DeviceInfo& info) { return info.name; });
  return JsonObject().add("version", kTraceFormatVersion).add("event", event).add("device", names);
}

JsonObject describe(const Assignment::Placement& placement) {
  JsonObject devices;
  for (const auto& [name, counts] : placement) {
    JsonObject operations;
    for (const auto& [type, count] : counts) operations.add(toString(type), count);
    devices.add(name, operations);
  }
  return devices;
}

void writeRecord(JsonObject record) {
  const std::string line = record.add("pid", getpid()).add("time", now()).text() + '\n';
  // The line goes out in one write, so that it does not mix with those of other threads.
  if (write(traceFile(), line.data(), line.size()) < 0)
    log(systemError("cannot write the trace").message);
}

}  // namespace

void registerCallbacks(abi::CompilationCallback onCompilation, abi::ExecutionCallback onExecution,
                       void* context) {
  const Callbacks* old = callbacks;
  // TFLite registers the same callbacks for each delegate, which must not use up memory.
  if (old && old->onCompilation == onCompilation && old->onExecution == onExecution &&
      old->context == context)
    return;
  callbacks = new Callbacks{onCompilation, onExecution, context, old};
}

void Reporter::collectFacts() const {
  std::call_once(factsCollected_, [this] {
    facts_.architecture = digestOf(model_, /*weights=*/false);
    facts_.inputClass = classOf(model_, model_.inputs());
    facts_.outputClass = classOf(model_, model_.outputs());
    facts_.usesControlFlow = !model_.subgraphs().empty();
    facts_.usesDynamicTensors = false;
    std::map<OperationType, size_t> counts;
    for (const Model* graph : allGraphs(model_)) {
      for (const Operation& operation : graph->operations()) {
        ++counts[operation.type];
        for (const uint32_t output : operation.outputs)
          facts_.usesDynamicTensors |= !graph->hasStaticShape(output);
      }
    }
    facts_.deviceIds = joinDevices(
        devices_, [](const DeviceInfo& info) { return concat(info.name, "=", info.version); });
    for (const auto& [type, count] : counts) operationCounts_.add(toString(type), count);
  });
}

void traceRefusal(const Devices& devices, size_t operations) {
  if (isTraced(devices)) writeRecord(startRecord("refusal", devices).add("count", operations));
}

void Reporter::trace(const char* event, const Report& report) const {
  if (!isTraced(devices_)) return;
  collectFacts();
  JsonObject record = startRecord(event, devices_).add("operations", operationCounts_);
  if (placement_.size() > 1) record.add("placement", describe(placement_));
  if (isFallback_) record.add("fallback", true);
  if (!report.steps.empty()) {
    JsonArray steps;
    for (const StepTime& step : report.steps) {
      steps.add(JsonArray().add(step.operation).add(step.end));
    }
    record.add("steps", steps);
  }
  if (report.argumentsInPlace > 0) record.add("in_place", report.argumentsInPlace);
  constexpr const char* kCacheUses[] = {"none", "miss", "hit", "rebuilt", "passed on"};
  writeRecord(record.add("result", toString(report.result))
                  .add("cache", kCacheUses[static_cast<int>(report.cache)])
                  .add("duration", report.duration));
}

bool Reporter::isEnabled() {
  const Callbacks* current = callbacks;
  return traceFile() >= 0 || (current && current->onExecution);
}

void Reporter::compiled(Report report) const {
  trace("compilation", report);
  const Callbacks* current = callbacks;
  if (!current || !current->onCompilation) return;
  collectFacts();
  report.facts = &facts_;
  current->onCompilation(current->context, reinterpret_cast<const abi::CompilationInfo*>(&report));
}

void Reporter::executed(Report report) const {
  trace("execution", report);
  const Callbacks* current = callbacks;
  if (!current || !current->onExecution) return;
  collectFacts();
  report.facts = &facts_;
  current->onExecution(current->context, reinterpret_cast<const abi::ExecutionInfo*>(&report));
}

}  // namespace nnsl::runtime
