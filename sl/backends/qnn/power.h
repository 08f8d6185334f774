#pragma once

#include <memory>
#include <optional>

#include "backends/qnn/library.h"

namespace nnsl::qnn {

// This process's say in the HTP's clocks, and in how the DSP's answers are waited for.
class PowerVote {
 public:
  static Result<std::unique_ptr<PowerVote>> create(const Interface& functions);
  ~PowerVote() { infrastructure_.destroyPowerConfigId(id_); }

  // Does nothing if that is the vote already.
  Result<void> castFor(Preference preference);

 private:
  PowerVote(const Interface& functions, const HtpInfrastructure& infrastructure, uint32_t id)
      : functions_(functions), infrastructure_(infrastructure), id_(id) {}

  const Interface& functions_;
  const HtpInfrastructure& infrastructure_;
  uint32_t id_;
  std::optional<Preference> current_;
};

}  // namespace nnsl::qnn
