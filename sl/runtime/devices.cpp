// Opens each device that the back ends offer, unless the NNSL_DEVICES setting leaves it out.
#include "runtime/devices.h"

#include "base/guard.h"
#include "base/settings.h"
#include "runtime/assignment.h"
#include "runtime/lazy_device.h"

namespace nnsl::runtime {
namespace {

Result<std::unique_ptr<Device>> open(const DeviceCandidate& candidate) {
  const auto names = settings::kDevices.list();
  // Android's runtime always has its CPU device, whichever others are enabled.
  NNSL_CHECK(names.empty() || candidate.name == kReferenceDeviceName ||
                 std::count(names.begin(), names.end(), candidate.name),
             settings::kDevices.variable(), " does not name it");
  if (candidate.knownInAdvance) return std::make_unique<LazyDevice>(candidate);
  return guarded(candidate.open);
}

DeviceList openAll() {
  DeviceList list;
  for (const DeviceCandidate& candidate : deviceCandidates()) {
    if (auto device = open(candidate); device.ok()) {
      list.afterFork[device->get()] = candidate.afterFork;
      if (candidate.knownInAdvance) list.lazy.push_back(device->get());
      list.present.push_back(std::move(*device));
    } else {
      list.absent.push_back({candidate.name, device.error().message});
    }
  }
  return list;
}

// The list for a child that was forked while another thread was opening the devices. That thread
// does not exist in the child, so its work can be neither finished nor started again.
DeviceList interruptedList() {
  DeviceList list;
  list.absent.push_back(
      {"every device", "this process was forked while another thread was opening the devices"});
  return list;
}

}  // namespace

const DeviceList& DeviceList::get() {
  static std::atomic<const DeviceList*> opened{nullptr};
  static std::atomic<pid_t> openingProcess{0};
  if (const DeviceList* list = opened) return *list;
  pid_t opener = 0;
  if (!openingProcess.compare_exchange_strong(opener, getpid()) && opener != getpid()) {
    static const auto& list = *new DeviceList(interruptedList());
    return list;
  }
  static const auto& list = *new DeviceList(openAll());
  opened = &list;
  return list;
}

Result<void> ensureOpen(const Device& device) {
  const auto& lazy = DeviceList::get().lazy;
  if (std::find(lazy.begin(), lazy.end(), &device) == lazy.end()) return {};
  const auto opened = static_cast<const LazyDevice&>(device).open();
  return opened.ok() ? Result<void>() : opened.error();
}

const std::vector<DeviceList::Absent>& absentDevices() {
  const auto collect = [] {
    std::vector<DeviceList::Absent> absent = DeviceList::get().absent;
    for (const Device* device : DeviceList::get().lazy) {
      if (const auto opened = ensureOpen(*device); !opened.ok())
        absent.push_back({device->info().name, opened.error().message});
    }
    return absent;
  };
  // A lock around this would stay locked in a child that is forked meanwhile. So each thread that
  // finds no list makes one, and the first to finish wins.
  static std::atomic<const std::vector<DeviceList::Absent>*> known{nullptr};
  if (!known) {
    auto made = std::make_unique<const std::vector<DeviceList::Absent>>(collect());
    const std::vector<DeviceList::Absent>* none = nullptr;
    if (known.compare_exchange_strong(none, made.get())) made.release();
  }
  return *known;
}

Result<void> checkUsableHere(const Device& device) {
  const DeviceList& list = DeviceList::get();
  if (list.opener.isThisOne() || list.afterFork.at(&device) != AfterFork::Unusable) return {};
  return fail(ResultCode::UNAVAILABLE_DEVICE, device.info().name,
              " was opened before this process was forked, and only the parent can use it; fork "
              "before the library's first call, or start the child with exec or spawn");
}

bool programsSurviveFork(const Device& device) {
  return DeviceList::get().afterFork.at(&device) == AfterFork::Usable;
}

}  // namespace nnsl::runtime
