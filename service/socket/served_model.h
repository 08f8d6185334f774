// A client's model and executions, carried out on the served library as AOSP's shim would do it.
#pragma once

#include "consumer/execution.h"
#include "service/instance.h"
#include "service/socket/protocol.h"

namespace nnsl::service {

// The bytes and the descriptors of a request, both read from the front.
class Incoming : public wire::Reader {
 public:
  explicit Incoming(Message& message) : wire::Reader(message.bytes), fds_(message.fds) {}

  Result<UniqueFd> takeFd();
  // With `mayCopy`, a pool that its owner could shrink is copied rather than refused.
  Result<std::shared_ptr<const Memory>> takePool(bool mayCopy);
  Result<consumer::BuiltModel> takeModel(const consumer::SupportLibrary& library);

 private:
  std::vector<UniqueFd>& fds_;
  size_t nextFd_ = 0;
};

struct ServedModel {
  static Result<std::shared_ptr<const ServedModel>> prepare(const Instance& instance, Incoming& in);

  consumer::SupportLibrary library;
  consumer::BuiltModel model;
  consumer::Handle<abi::Compilation> compilation;
};

// The executions of one channel. A request like the last one reuses its execution.
class Executor {
 public:
  explicit Executor(std::shared_ptr<const ServedModel> served) : served_(std::move(served)) {}

  Result<void> execute(Incoming& in, wire::Writer& answer);

 private:
  struct Pool {
    std::shared_ptr<const Memory> memory;
    consumer::Handle<abi::Memory> handle;
  };

  Result<void> replacePools(Incoming& in);
  Result<void> setUp(Span<const uint8_t> setup);

  std::shared_ptr<const ServedModel> served_;
  std::vector<Pool> pools_;
  std::vector<uint8_t> setup_;
  bool measuresTiming_ = false;
  std::optional<consumer::Handle<abi::Execution>> execution_;
};

}  // namespace nnsl::service
