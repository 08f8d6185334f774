#include "service/socket/session.h"

#include <thread>

#include "base/guard.h"

namespace nnsl::service {
namespace {

constexpr int kMaxSessions = 1024;
// Each thread holds a copy, from before it starts.
const auto tickets = std::make_shared<char>();

}  // namespace

void Session::start(Session session) {
  if (count() >= kMaxSessions) {
    return session.refuse(fail(ResultCode::RESOURCE_EXHAUSTED_TRANSIENT, "the service has ",
                               kMaxSessions, " connections"));
  }
  std::thread([ticket = tickets, session = std::move(session)]() mutable {
    ignoringExceptions([&] { Session(std::move(session)).serve(); });
  }).detach();
}

long Session::count() { return tickets.use_count() - 1; }

void Session::refuse(const Error& error) const {
  wire::Writer answer;
  answer.put(error.code);
  answer.putList(error.message);
  static_cast<void>(channel_.send(answer.bytes()));
}

void Session::serve() {
  Message request;
  wire::Writer answer;
  while (channel_.receive(request).ok()) {
    answer.bytes().clear();
    answer.put(ResultCode::NO_ERROR);
    const auto handled = guarded([&] { return handle(request, answer); });
    if (!handled.ok()) {
      refuse(handled.error());
    } else if (!channel_.send(answer.bytes()).ok()) {
      return;
    }
  }
}

Result<void> Session::handle(Message& request, wire::Writer& answer) {
  Incoming in(request);
  const auto version = in.get<uint32_t>();
  const auto command = in.get<Command>();
  NNSL_TRY(in.status("the request"));
  NNSL_CHECK(version == kProtocolVersion, "the client speaks version ", version,
             ", and the service ", kProtocolVersion);
  switch (command) {
    case Command::Describe:
      return describe(answer);
    case Command::Supports:
      return answerSupport(in, answer);
    case Command::Prepare: {
      NNSL_CHECK(!model_, "the connection has its model already");
      NNSL_ASSIGN(const Instance* instance, takeInstance(in));
      NNSL_ASSIGN(model_, ServedModel::prepare(*instance, in));
      return {};
    }
    case Command::OpenChannel:
      return openChannel(in);
    case Command::Execute:
      NNSL_CHECK(model_, "the connection has no model");
      if (!executor_) executor_.emplace(model_);
      return executor_->execute(in, answer);
  }
  return badData("there is no command ", static_cast<int>(command));
}

Result<const Instance*> Session::takeInstance(Incoming& in) const {
  const std::string name = in.getText();
  for (const Instance& instance : *instances_) {
    if (instance.name == name) return &instance;
  }
  return fail(ResultCode::UNAVAILABLE_DEVICE, "the service has no such instance");
}

Result<void> Session::describe(wire::Writer& answer) const {
  answer.put<uint32_t>(instances_->size());
  for (const auto& [library, device, name] : *instances_) {
    DeviceInfo info{name, concat(device.name, " ", device.version), device.type,
                    device.featureLevel};
    constexpr int32_t kRelaxedTensors = 1;
    NNSL_TRY(NNSL_SL_CALL(library, Device_getPerformanceInfo, device.handle, kRelaxedTensors,
                          &info.performance));
    NNSL_TRY(NNSL_SL_CALL(library, Device_getNumberOfCacheFilesNeeded, device.handle,
                          &info.modelCacheFiles, &info.dataCacheFiles));
    putDeviceInfo(answer, info);
  }
  return {};
}

Result<void> Session::answerSupport(Incoming& in, wire::Writer& answer) const {
  NNSL_ASSIGN(const Instance* instance, takeInstance(in));
  NNSL_ASSIGN(const auto model, in.takeModel(instance->library));
  NNSL_ASSIGN(const auto answers, model.support(instance->device.handle));
  for (const Support& support : answers) {
    answer.put(support.ok());
    if (!support.ok()) answer.putList(support.error().message);
  }
  return {};
}

// A further connection to the same model, so that a client's threads need not take turns.
Result<void> Session::openChannel(Incoming& in) const {
  NNSL_CHECK(model_, "the connection has no model");
  NNSL_ASSIGN(UniqueFd socket, in.takeFd());
  Session session(Channel(std::move(socket)), instances_);
  session.model_ = model_;
  start(std::move(session));
  return {};
}

}  // namespace nnsl::service
