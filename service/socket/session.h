#pragma once

#include "service/socket/served_model.h"

namespace nnsl::service {

// One connection. It owns all that its client made, so that is freed when the client goes.
class Session {
 public:
  using Instances = std::shared_ptr<const std::vector<Instance>>;

  Session(Channel channel, Instances instances)
      : channel_(std::move(channel)), instances_(std::move(instances)) {}

  // Serves it on a thread of its own, or refuses it if there are too many.
  static void start(Session session);
  // How many threads serve one.
  static long count();
  void refuse(const Error& error) const;

  // Appends the content of a successful answer.
  Result<void> handle(Message& request, wire::Writer& answer);

 private:
  void serve();
  Result<const Instance*> takeInstance(Incoming& in) const;
  Result<void> describe(wire::Writer& answer) const;
  Result<void> answerSupport(Incoming& in, wire::Writer& answer) const;
  Result<void> openChannel(Incoming& in) const;

  Channel channel_;
  Instances instances_;
  std::shared_ptr<const ServedModel> model_;
  std::optional<Executor> executor_;
};

}  // namespace nnsl::service
