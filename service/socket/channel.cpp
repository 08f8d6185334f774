#include "service/socket/channel.h"

#include <sys/socket.h>

#include <algorithm>

namespace nnsl::service {
namespace {

// Most messages fit, and take one system call.
constexpr size_t kFirstRead = 512;

union Control {
  cmsghdr alignment;
  char bytes[CMSG_SPACE(kMaxMessageFds * sizeof(int))];
};

Error lostPeer() { return fail(ResultCode::DEAD_OBJECT, "the connection to the service is lost"); }

void takeDescriptors(msghdr& header, std::vector<UniqueFd>& fds) {
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t offset = 0; CMSG_LEN(offset) < part->cmsg_len; offset += sizeof(int)) {
      int fd;
      std::memcpy(&fd, CMSG_DATA(part) + offset, sizeof fd);
      fds.emplace_back(fd);
    }
  }
}

}  // namespace

Result<sockaddr_un> socketAddress(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  NNSL_CHECK(path.size() < sizeof address.sun_path, "the socket's path ", path, " is longer than ",
             sizeof address.sun_path - 1, " bytes");
  path.copy(address.sun_path, path.size());
  return address;
}

Result<Channel> Channel::connect(const std::string& path) {
  NNSL_ASSIGN(const sockaddr_un address, socketAddress(path));
  UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (TEMP_FAILURE_RETRY(
          ::connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) != 0) {
    return fail(ResultCode::DEAD_OBJECT, "no service answers at ", path, ": ",
                std::strerror(errno));
  }
  return Channel(std::move(fd));
}

Result<void> Channel::send(Span<const uint8_t> bytes, Span<const int> fds) const {
  NNSL_CHECK(bytes.size() <= kMaxMessageBytes && fds.size() <= kMaxMessageFds, "a message of ",
             bytes.size(), " bytes and ", fds.size(), " descriptors is above the limits of ",
             kMaxMessageBytes, " and ", kMaxMessageFds);
  uint32_t length = bytes.size();
  iovec parts[]{{&length, sizeof length}, {const_cast<uint8_t*>(bytes.data()), bytes.size()}};
  msghdr header{};
  header.msg_iov = parts;
  header.msg_iovlen = 2;
  Control control;
  if (!fds.empty()) {
    header.msg_control = std::memset(control.bytes, 0, sizeof control);
    header.msg_controllen = CMSG_SPACE(fds.size() * sizeof(int));
    cmsghdr* part = CMSG_FIRSTHDR(&header);
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    part->cmsg_len = CMSG_LEN(fds.size() * sizeof(int));
    std::memcpy(CMSG_DATA(part), fds.data(), fds.size() * sizeof(int));
  }
  while (parts[0].iov_len + parts[1].iov_len > 0) {
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &header, MSG_NOSIGNAL));
    if (sent < 0) return lostPeer();
    header.msg_control = nullptr;
    header.msg_controllen = 0;
    for (iovec& part : parts) {
      const size_t done = std::min<size_t>(sent, part.iov_len);
      part = {static_cast<uint8_t*>(part.iov_base) + done, part.iov_len - done};
      sent -= done;
    }
  }
  return {};
}

Result<void> Channel::receive(Message& message) const {
  message.fds.clear();
  uint32_t length = 0;
  for (size_t received = 0; received < sizeof length + length;) {
    const size_t ofLength = std::min(received, sizeof length), ofBytes = received - ofLength;
    // Memory grows with what arrives, not with what the peer announces.
    message.bytes.resize(
        ofLength < sizeof length ? kFirstRead : std::min<size_t>(length, 2 * ofBytes + kFirstRead));
    iovec parts[]{{reinterpret_cast<uint8_t*>(&length) + ofLength, sizeof length - ofLength},
                  {message.bytes.data() + ofBytes, message.bytes.size() - ofBytes}};
    Control control;
    msghdr header{};
    header.msg_iov = parts;
    header.msg_iovlen = 2;
    header.msg_control = control.bytes;
    header.msg_controllen = sizeof control;
    const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &header, MSG_CMSG_CLOEXEC));
    if (count <= 0) return lostPeer();
    takeDescriptors(header, message.fds);
    received += count;
    NNSL_CHECK(length <= kMaxMessageBytes && received <= sizeof length + length &&
                   message.fds.size() <= kMaxMessageFds && !(header.msg_flags & MSG_CTRUNC),
               "a message is too large, or came out of turn");
  }
  message.bytes.resize(length);
  return {};
}

}  // namespace nnsl::service
