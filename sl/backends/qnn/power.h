// How NNAPI's execution preference reaches the HTP's clocks.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "backends/qnn/library.h"
#include "base/clock.h"

namespace nnsl::qnn {

// This process's DCVS (dynamic clock and voltage scaling) performance vote. The HTP runs at the
// highest vote of any process. The vote also says whether the CPU polls for the DSP's replies.
//
// A vote for high clocks costs battery for as long as it stands, so a thread withdraws it once the
// HTP has been idle for a moment. That thread exists only while a vote stands. An object that has
// voted must never be destroyed. Calls must hold the session's mutex.
class PowerVote {
 public:
  static Result<std::unique_ptr<PowerVote>> create(const Interface& functions,
                                                   std::mutex& sessionMutex);
  ~PowerVote() { forget(); }

  // Votes as suits a preference, unless that is already the current vote.
  Result<void> castFor(Preference preference);
  // Says when the latest execution ended.
  void idleSince(Nanos time) { idleSince_ = time; }
  // Gives up the vote and its id. A DSP that has restarted knows neither.
  void forget();

 private:
  struct Profile;

  PowerVote(const Interface& functions, const HtpInfrastructure& infrastructure,
            std::mutex& sessionMutex)
      : functions_(functions), infrastructure_(infrastructure), sessionMutex_(sessionMutex) {}
  static Profile profileFor(Preference preference);
  Result<void> createId();
  Result<void> cast(const Profile& profile) const;
  void withdrawWhenIdle();

  const Interface& functions_;
  const HtpInfrastructure& infrastructure_;
  std::mutex& sessionMutex_;
  std::optional<uint32_t> id_;
  std::optional<Preference> current_;
  Nanos idleSince_ = 0;
  bool hasThread_ = false;
};

}  // namespace nnsl::qnn
