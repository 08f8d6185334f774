#pragma once

#include <mutex>

#include "service/socket/protocol.h"

namespace nnsl::service {

// A model that the service has compiled, and keeps for as long as the connection is open.
class RemoteProgram : public Program {
 public:
  RemoteProgram(Channel channel, std::shared_ptr<const Model> model)
      : channel_(std::move(channel)), model_(std::move(model)) {}

  Result<std::unique_ptr<Runner>> createRunner() const override;

 private:
  Channel channel_;
  std::shared_ptr<const Model> model_;
  mutable std::mutex mutex_;
};

// How long is left, as the service takes it: 0 for no limit.
inline Nanos timeLeft(Nanos deadline) {
  return deadline == kNever ? 0 : std::max<Nanos>(deadline - std::min(deadline, now()), 1);
}

}  // namespace nnsl::service
