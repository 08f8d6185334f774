#pragma once

#include <memory>
#include <vector>

#include "base/unique_fd.h"
#include "service/instance.h"

namespace nnsl::service {

// Listens on a Unix socket, and gives each connection a thread.
class Server {
 public:
  static constexpr uid_t kAnyUser = static_cast<uid_t>(-1);

  // This process's user and root may always connect. Replaces a socket on which nobody listens.
  static Result<Server> listen(const std::string& path, std::vector<Instance> instances,
                               std::vector<uid_t> allowedUsers);

  // Returns only on failure.
  Result<void> serve() const;

 private:
  Result<void> checkPeer(int connection) const;

  UniqueFd socket_;
  std::shared_ptr<const std::vector<Instance>> instances_;
  std::vector<uid_t> allowedUsers_;
};

}  // namespace nnsl::service
