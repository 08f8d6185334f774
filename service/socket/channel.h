// Messages with descriptors over a Unix stream socket: a 32-bit length, then that many bytes.
#pragma once

#include <sys/un.h>

#include <vector>

#include "base/result.h"
#include "base/span.h"
#include "base/unique_fd.h"

namespace nnsl::service {

// Large constants and all tensors travel in shared memory.
constexpr size_t kMaxMessageBytes = 256 << 20;
constexpr size_t kMaxMessageFds = 160;

Result<sockaddr_un> socketAddress(const std::string& path);

struct Message {
  std::vector<uint8_t> bytes;
  std::vector<UniqueFd> fds;
};

// Each side waits for the other's message before it sends again. A lost peer is DEAD_OBJECT.
class Channel {
 public:
  explicit Channel(UniqueFd socket) : socket_(std::move(socket)) {}
  static Result<Channel> connect(const std::string& path);

  Result<void> send(Span<const uint8_t> bytes, Span<const int> fds = {}) const;
  // Reuses the message's memory.
  Result<void> receive(Message& message) const;

 private:
  UniqueFd socket_;
};

}  // namespace nnsl::service
