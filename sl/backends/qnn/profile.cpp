// Walks a profile's events, which form a tree.
#include "backends/qnn/profile.h"

#include <cstdio>

#include "backends/npu/node_times.h"
#include "nnsl/abi.h"

namespace nnsl::qnn {
namespace {

// These numbers are QNN's: two levels of profiling, and a unit of time.
constexpr uint32_t kBasic = 1, kDetailed = 2, kMicroseconds = 1;
// The types of event: an execution in general, one node of it, and its time on the HTP itself.
constexpr uint32_t kExecuteEvent = 400, kNodeEvent = 404, kHtpAcceleratorEvent = 3004;

struct Event : ProfileEvent {
  uint64_t id;
};

// Returns the events that `list` gives for a profile or for another event. A profile that cannot be
// read is empty, since the execution itself has succeeded.
template <typename Parent>
std::vector<Event> eventsOf(const Interface& functions, Parent parent,
                            Status (*list)(Parent, const uint64_t**, uint32_t*)) {
  const uint64_t* ids = nullptr;
  uint32_t count = 0;
  std::vector<Event> events;
  if (!call(functions, "profileGetEvents", list, parent, &ids, &count).ok()) return events;
  for (const uint64_t id : Span<const uint64_t>(ids, count)) {
    Event event{{}, id};
    if (NNSL_QNN_CALL(functions, profileGetEventData, id, &event).ok()) events.push_back(event);
  }
  return events;
}

}  // namespace

Result<Handle> createProfile(const Session& session) {
  Handle profile = nullptr;
  NNSL_TRY(NNSL_QNN_CALL(session.functions, profileCreate, session.backend,
                         npu::isProfiling() ? kDetailed : kBasic, &profile));
  return profile;
}

Nanos acceleratorTime(const Session& session, Handle profile) {
  const uint32_t wanted = session.kind == Backend::Htp ? kHtpAcceleratorEvent : kExecuteEvent;
  Nanos time = kUnknownDuration;
  for (const Event& event :
       eventsOf(session.functions, profile, session.functions.profileGetEvents)) {
    if (event.type == wanted && event.unit == kMicroseconds) time = event.value * 1000;
  }
  return time;
}

std::vector<uint64_t> nodeCosts(const Session& session, Handle profile, size_t nodeCount) {
  const Interface& functions = session.functions;
  std::vector<uint64_t> costs(nodeCount);
  for (const Event& parent : eventsOf(functions, profile, functions.profileGetEvents)) {
    for (const Event& event : eventsOf(functions, parent.id, functions.profileGetSubEvents)) {
      // We name node 7 "n7", and QNN appends to that, as in "n7:OpId_21 (cycles)".
      size_t node = 0;
      const bool isOurs = event.identifier && std::sscanf(event.identifier, "n%zu", &node) == 1;
      if (event.type == kNodeEvent && isOurs && node < nodeCount) costs[node] += event.value;
    }
  }
  return costs;
}

}  // namespace nnsl::qnn
