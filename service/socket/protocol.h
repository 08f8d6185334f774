// What the socket service and its client say to each other. docs/service.md gives the messages.
#pragma once

#include "backends/device.h"
#include "model/wire.h"
#include "service/socket/channel.h"

namespace nnsl::service {

constexpr uint32_t kProtocolVersion = 1;

// A request starts with the version and one of these; an answer with a result code and a message.
enum class Command : uint8_t { Describe, Supports, Prepare, OpenChannel, Execute };

// Where the stand-in for the shim keeps a socket for each instance.
std::string shimFolder();
constexpr const char* kShimSocketSuffix = ".socket";

// Stands for a pool's index in an argument that is omitted.
constexpr uint8_t kNoPool = 0xff;
constexpr size_t kMaxRequestPools = 64;

wire::Writer startRequest(Command command);

// Sends a request, and returns a reader at the start of a successful answer's content.
Result<wire::Reader> exchange(const Channel& channel, Span<const uint8_t> request,
                              Span<const int> fds, Message& answer);

void putDeviceInfo(wire::Writer& out, const DeviceInfo& info);
DeviceInfo getDeviceInfo(wire::Reader& in);

// A pool is described in the bytes, and its descriptor is the message's next.
void putPool(wire::Writer& out, const Memory& pool, std::vector<int>& fds);

// Whether its owner cannot shrink it, which would kill a process that has it mapped.
bool keepsItsSize(int fd);

}  // namespace nnsl::service
