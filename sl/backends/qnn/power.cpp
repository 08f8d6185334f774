// The DCVS performance vote for each of NNAPI's execution preferences, and its withdrawal.
#include "backends/qnn/power.h"

#include <cstdlib>
#include <thread>

#include "base/guard.h"

namespace nnsl::qnn {
namespace {

// These numbers are those of QNN's HTP performance infrastructure.
enum Option : uint32_t { kDcvsV3 = 1, kRpcLatency, kRpcPolling };
enum PowerMode : uint32_t { kPowerSaver = 4, kPerformance = 0x10 };
enum VoltageCorner : uint32_t { kLowest = 0x20, kSvs = 0x40, kTurbo = 0x80, kHighest = 0xa0 };
constexpr uint32_t kLongestLatencyMicros = 65535;

// This is long enough to keep the clocks up between the frames of a camera.
constexpr Nanos kIdleTime = 300'000'000;

// The words of a kDcvsV3 option. Each `sets` field says whether the fields after it apply.
struct DcvsWords {
  uint32_t voteId;
  uint32_t setsDcvs, enablesDcvs;
  uint32_t mode;
  uint32_t setsSleepLatency, sleepLatencyMicros;
  uint32_t setsSleepDisabled, isSleepDisabled;
  struct Corners {
    uint32_t sets, minimum, target, maximum;
  } bus, core;
};
static_assert(sizeof(DcvsWords) == sizeof(PowerConfig::words));

// A thread holds this while it withdraws a vote. The process takes it for good as it exits, so that
// no thread calls QNN while QNN's own exit handlers, which run later, take the library apart.
std::timed_mutex& exitGate() {
  static auto& gate = []() -> std::timed_mutex& {
    // The wait is limited because a forked child may inherit a locked gate.
    std::atexit([] { (void)exitGate().try_lock_for(std::chrono::seconds(1)); });
    return *new std::timed_mutex;
  }();
  return gate;
}

}  // namespace

struct PowerVote::Profile {
  // Whether the DSP may adapt its clocks to the load.
  bool enablesDcvs;
  PowerMode mode;
  // The longest that the DSP may take to wake up. A short time keeps it out of deep sleep.
  uint32_t latencyMicros;
  VoltageCorner corner;
  // How long the CPU polls for a reply before it sleeps.
  uint32_t pollingMicros;
};

PowerVote::Profile PowerVote::profileFor(Preference preference) {
  if (preference == Preference::LowPower) return {true, kPowerSaver, 1000, kSvs, 0};
  if (preference == Preference::FastSingleAnswer) return {false, kPerformance, 40, kHighest, 9999};
  return {false, kPerformance, 100, kTurbo, 0};
}

Result<std::unique_ptr<PowerVote>> PowerVote::create(const Interface& functions,
                                                     std::mutex& sessionMutex) {
  const HtpInfrastructure* found = nullptr;
  NNSL_TRY(NNSL_QNN_CALL(functions, deviceGetInfrastructure, &found));
  NNSL_CHECK(found && found->destroyPowerConfigId,
             "QNN's deviceGetInfrastructure gave no functions");
  std::unique_ptr<PowerVote> vote(new PowerVote(functions, *found, sessionMutex));
  NNSL_TRY(vote->createId());
  return vote;
}

Result<void> PowerVote::createId() {
  uint32_t id = 0;
  NNSL_TRY(call(functions_, "createPowerConfigId", infrastructure_.createPowerConfigId, 0, 0, &id));
  id_ = id;
  return {};
}

void PowerVote::forget() {
  if (id_) infrastructure_.destroyPowerConfigId(*id_);
  id_.reset();
  current_.reset();
}

Result<void> PowerVote::castFor(Preference preference) {
  if (current_ == preference) return {};
  if (!id_) NNSL_TRY(createId());
  idleSince_ = now();
  if (!hasThread_) {
    exitGate();
    std::thread([this] { ignoringExceptions([&] { withdrawWhenIdle(); }); }).detach();
    hasThread_ = true;
  }
  NNSL_TRY(cast(profileFor(preference)));
  current_ = preference;
  return {};
}

Result<void> PowerVote::cast(const Profile& profile) const {
  DcvsWords words{};
  words.voteId = *id_;
  words.setsDcvs = true;
  words.enablesDcvs = profile.enablesDcvs;
  words.mode = profile.mode;
  words.setsSleepLatency = true;
  words.sleepLatencyMicros = profile.latencyMicros;
  words.bus = words.core = {true, profile.corner, profile.corner, profile.corner};
  PowerConfig clocks{kDcvsV3, {}};
  std::memcpy(clocks.words, &words, sizeof words);
  const PowerConfig latency{kRpcLatency, {profile.latencyMicros}};
  const PowerConfig polling{kRpcPolling, {profile.pollingMicros}};
  const PowerConfig* all[]{&clocks, &latency, &polling, nullptr};
  const PowerConfig* withoutPolling[]{&clocks, &latency, nullptr};
  // Chips before Hexagon v69 refuse the polling option, so the vote is repeated without it.
  if (call(functions_, "setPowerConfig", infrastructure_.setPowerConfig, *id_, all).ok()) return {};
  return call(functions_, "setPowerConfig", infrastructure_.setPowerConfig, *id_, withoutPolling);
}

// An execution holds the session's mutex, so the HTP is never busy while this thread has it.
void PowerVote::withdrawWhenIdle() {
  std::unique_lock lock(sessionMutex_);
  for (Nanos idle; (idle = now() - idleSince_) < kIdleTime;) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::nanoseconds(kIdleTime - idle));
    lock.lock();
  }
  hasThread_ = false;
  const std::unique_lock gate(exitGate(), std::try_to_lock);
  if (!gate || !current_) return;
  // If this fails, the next execution votes anew and meets the same failure, which it can report.
  current_.reset();
  (void)cast({true, kPowerSaver, kLongestLatencyMicros, kLowest, 0});
}

}  // namespace nnsl::qnn
