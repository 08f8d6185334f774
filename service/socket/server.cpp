#include "service/socket/server.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <thread>

#include "base/guard.h"
#include "service/socket/session.h"

namespace nnsl::service {

Result<Server> Server::listen(const std::string& path, std::vector<Instance> instances,
                              std::vector<uid_t> allowedUsers) {
  NNSL_ASSIGN(const sockaddr_un address, socketAddress(path));
  if (struct stat status; lstat(path.c_str(), &status) == 0) {
    NNSL_CHECK(S_ISSOCK(status.st_mode), path, " exists, and is not a socket");
    NNSL_CHECK(!Channel::connect(path).ok(), "another service listens on ", path);
    unlink(path.c_str());
  }
  Server server;
  server.socket_ = UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(server.socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
          0 ||
      chmod(path.c_str(), allowedUsers.empty() ? 0600 : 0666) != 0 ||
      ::listen(server.socket_.get(), SOMAXCONN) != 0) {
    return systemError("cannot listen on ", path);
  }
  server.instances_ = std::make_shared<std::vector<Instance>>(std::move(instances));
  server.allowedUsers_ = std::move(allowedUsers);
  server.allowedUsers_.insert(server.allowedUsers_.end(), {0, geteuid()});
  return server;
}

Result<void> Server::checkPeer(int connection) const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
    return systemError("cannot tell who connects");
  for (const uid_t user : allowedUsers_) {
    if (user == peer.uid || user == kAnyUser) return {};
  }
  return fail(ResultCode::UNAVAILABLE_DEVICE, "the service does not allow user ", peer.uid);
}

Result<void> Server::serve() const {
  for (;;) {
    UniqueFd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection.valid()) {
      if (errno == EBADF || errno == EINVAL) return systemError("cannot accept a connection");
      // Descriptors or memory come back as other clients leave.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    const auto allowed = checkPeer(connection.get());
    ignoringExceptions([&] {
      Session session(Channel(std::move(connection)), instances_);
      allowed.ok() ? Session::start(std::move(session)) : session.refuse(allowed.error());
    });
  }
}

}  // namespace nnsl::service
