#include "backends/qnn/power.h"

namespace nnsl::qnn {
namespace {

enum Option : uint32_t { kClocks = 1, kRpcLatency, kRpcPolling };
enum Mode : uint32_t { kSaver = 4, kPerformance = 0x10 };
enum Corner : uint32_t { kSvs = 0x40, kTurbo = 0x80, kHighest = 0xa0 };

struct Profile {
  uint32_t adaptsClocks, mode, sleepMicros, corner, pollingMicros;
};

// By NNAPI's preference: low power, a fast single answer, sustained speed.
constexpr Profile kProfiles[]{{true, kSaver, 1000, kSvs, 0},
                              {false, kPerformance, 40, kHighest, 9999},
                              {false, kPerformance, 100, kTurbo, 0}};

}  // namespace

Result<std::unique_ptr<PowerVote>> PowerVote::create(const Interface& functions) {
  const HtpInfrastructure* found = nullptr;
  NNSL_TRY(NNSL_QNN_CALL(functions, deviceGetInfrastructure, &found));
  NNSL_CHECK(found && found->destroyPowerConfigId,
             "QNN's deviceGetInfrastructure gave no functions");
  uint32_t id = 0;
  NNSL_TRY(call(functions, "createPowerConfigId", found->createPowerConfigId, 0, 0, &id));
  return std::unique_ptr<PowerVote>(new PowerVote(functions, *found, id));
}

Result<void> PowerVote::castFor(Preference preference) {
  if (current_ == preference) return {};
  const auto [adapts, mode, sleep, corner, polling] = kProfiles[static_cast<size_t>(preference)];
  // A 1 says that the next words count. The corners are the bus's and the core's least, wanted and
  // most.
  const PowerConfig clocks{
      kClocks,
      {id_, 1, adapts, mode, 1, sleep, 0, 0, 1, corner, corner, corner, 1, corner, corner, corner}};
  const PowerConfig latency{kRpcLatency, {sleep}}, wait{kRpcPolling, {polling}};
  const PowerConfig *all[]{&clocks, &latency, &wait, nullptr},
      *withoutPolling[]{&clocks, &latency, nullptr};
  // Chips before v69 cannot poll.
  if (!call(functions_, "setPowerConfig", infrastructure_.setPowerConfig, id_, all).ok())
    NNSL_TRY(
        call(functions_, "setPowerConfig", infrastructure_.setPowerConfig, id_, withoutPolling));
  current_ = preference;
  return {};
}

}  // namespace nnsl::qnn
