// libnnsl_client.so's devices: the instances that running services offer.
#include <dirent.h>

#include <set>

#include "backends/registry.h"
#include "base/settings.h"
#include "model/serialize.h"
#include "service/client/remote_program.h"

namespace nnsl::service {
namespace {

// A request that carries a model, with the pools kept open until it is sent.
class ModelRequest {
 public:
  static Result<ModelRequest> create(Command command, const std::string& instance,
                                     const Model& model) {
    ModelRequest request;
    NNSL_ASSIGN(request.model_, serializePooled(model.draft()));
    request.out = startRequest(command);
    request.out.putList(instance);
    request.out.put<uint8_t>(request.model_.pools.size());
    for (const auto& pool : request.model_.pools) putPool(request.out, *pool, request.fds);
    request.out.putList(request.model_.bytes);
    return request;
  }

  void putCache(const CacheFiles* cache) {
    if (!cache) return out.put<uint32_t>(0);
    out.putList(cache->token);
    for (const auto* files : {&cache->model, &cache->data}) {
      out.put<uint8_t>(files->size());
      for (const UniqueFd& file : *files) fds.push_back(file.get());
    }
  }

  wire::Writer out;
  std::vector<int> fds;

 private:
  PooledModel model_;
};

class RemoteDevice : public Device {
 public:
  RemoteDevice(std::string socket, DeviceInfo info)
      : socket_(std::move(socket)), info_(std::move(info)) {}

  const DeviceInfo& info() const override { return info_; }

  Result<std::vector<Support>> supports(const Model& model) const override {
    NNSL_ASSIGN(auto request, ModelRequest::create(Command::Supports, info_.name, model));
    NNSL_ASSIGN(const Channel channel, Channel::connect(socket_));
    Message answer;
    NNSL_ASSIGN(auto in, exchange(channel, request.out.bytes(), request.fds, answer));
    std::vector<Support> answers(model.operations().size());
    for (Support& support : answers) {
      if (!in.getFlag()) support = badData(in.getText());
    }
    NNSL_TRY(in.finish("the service's answer"));
    return answers;
  }

  Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                           const CompileOptions& options) const override {
    NNSL_ASSIGN(auto request, ModelRequest::create(Command::Prepare, info_.name, *model));
    request.out.put(options.preference);
    request.out.put(options.priority);
    request.out.put(timeLeft(options.deadline));
    request.putCache(options.cache);
    NNSL_ASSIGN(Channel channel, Channel::connect(socket_));
    Message answer;
    NNSL_TRY(exchange(channel, request.out.bytes(), request.fds, answer));
    return std::make_unique<RemoteProgram>(std::move(channel), std::move(model));
  }

 private:
  std::string socket_;
  DeviceInfo info_;
};

std::set<std::string> findSockets() {
  if (const auto socket = settings::kSocket.text()) return {*socket};
  std::set<std::string> sockets;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(shimFolder().c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const char* suffix = std::strrchr(entry->d_name, '.');
    if (suffix && std::string_view(suffix) == kShimSocketSuffix)
      sockets.insert(concat(shimFolder(), "/", entry->d_name));
  }
  return sockets;
}

Result<std::vector<DeviceInfo>> describeService(const std::string& socket) {
  NNSL_ASSIGN(const Channel channel, Channel::connect(socket));
  Message answer;
  NNSL_ASSIGN(auto in, exchange(channel, startRequest(Command::Describe).bytes(), {}, answer));
  std::vector<DeviceInfo> devices(in.getCount(1));
  for (DeviceInfo& device : devices) device = getDeviceInfo(in);
  NNSL_TRY(in.finish("the service's answer"));
  return devices;
}

}  // namespace
}  // namespace nnsl::service

std::vector<nnsl::DeviceCandidate> nnsl::deviceCandidates() {
  using namespace service;
  std::vector<DeviceCandidate> candidates;
  const auto addAbsent = [&](const Error& reason) {
    candidates.push_back({"service", [reason] { return reason; }});
  };
  for (const std::string& socket : findSockets()) {
    const auto devices = describeService(socket);
    if (!devices.ok()) {
      addAbsent(devices.error());
      continue;
    }
    for (const DeviceInfo& info : *devices) {
      candidates.push_back(
          {info.name, [socket, info] { return std::make_unique<RemoteDevice>(socket, info); }});
    }
  }
  if (candidates.empty()) {
    addAbsent(badData(settings::kSocket.variable(),
                      " is not set, and no instance is registered in ", shimFolder()));
  }
  return candidates;
}
