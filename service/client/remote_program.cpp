#include "service/client/remote_program.h"

#include <sys/socket.h>

#include "base/aligned_buffer.h"

namespace nnsl::service {
namespace {

// Arguments in memory that the service can safely map stay where they are. Others are copied
// through a pool of the runner's own.
class RemoteRunner : public Runner {
 public:
  RemoteRunner(Channel channel, const Model& model) : channel_(std::move(channel)), model_(model) {}

  Result<void> run(const Request& request, Outcome& outcome) override {
    NNSL_TRY(place(request));
    for (size_t position = 0; position < request.inputs.size(); ++position) {
      const Argument& input = request.inputs[position];
      if (places_[position].pool == kStaging)
        std::memcpy(staged(position), input.data, input.length);
    }
    writeRequest(request);
    auto answer = exchange(channel_, request_.bytes(), fds_, answer_);
    // After a failure the service may hold only some of the pools.
    sentPools_.assign(pools_.begin(), answer.ok() ? pools_.end() : pools_.begin());
    NNSL_TRY(answer);
    return readOutputs(*answer, request, outcome);
  }

 private:
  static constexpr uint8_t kStaging = 0;

  struct Place {
    uint8_t pool;
    size_t offset;
  };

  uint8_t* staged(size_t argument) const { return staging_->data() + places_[argument].offset; }

  uint8_t poolOf(const Argument& argument) {
    if (argument.omitted()) return kNoPool;
    const auto& memory = argument.memory;
    if (!memory || memory->size() > kMaxOperandBytes) return kStaging;
    const auto found = std::find(pools_.begin(), pools_.end(), memory);
    if (found != pools_.end()) return found - pools_.begin();
    const bool wasSent = std::count(sentPools_.begin(), sentPools_.end(), memory) > 0;
    if (pools_.size() == kMaxRequestPools || !(wasSent || keepsItsSize(memory->fd())))
      return kStaging;
    pools_.push_back(memory);
    return pools_.size() - 1;
  }

  Result<void> place(const Request& request) {
    pools_.assign(1, nullptr);
    places_.clear();
    uint64_t stagedBytes = 0;
    for (const auto* side : {&request.inputs, &request.outputs}) {
      for (const Argument& argument : *side) {
        const uint8_t pool = poolOf(argument);
        const bool isShared = pool != kStaging && pool != kNoPool;
        places_.push_back(
            {pool, static_cast<size_t>(isShared ? argument.data - argument.memory->data()
                                                : stagedBytes)});
        if (pool == kStaging) stagedBytes += roundUp(argument.length, kCacheLine);
      }
    }
    NNSL_CHECK(stagedBytes < kMaxOperandBytes - kCacheLine, "the arguments' ", stagedBytes,
               " bytes are above the limit");
    if (!staging_ || staging_->size() <= stagedBytes) {
      NNSL_ASSIGN(staging_, Memory::allocate(stagedBytes + kCacheLine));
    }
    pools_[kStaging] = staging_;
    return {};
  }

  void writeRequest(const Request& request) {
    setup_.bytes().clear();
    const Place* place = places_.data();
    for (const auto* side : {&request.inputs, &request.outputs}) {
      for (const Argument& argument : *side) {
        setup_.put(place->pool);
        setup_.put<uint32_t>(place++->offset);
        // An empty tensor needs a buffer all the same.
        setup_.put<uint32_t>(argument.omitted() ? 0 : std::max<size_t>(argument.length, 1));
        setup_.putShape(argument.shape);
      }
    }
    setup_.put(request.measureTiming);
    setup_.put(timeLeft(request.deadline));
    setup_.put(request.loopTimeout);

    request_.bytes().resize(headerSize_);
    fds_.clear();
    request_.put(pools_ != sentPools_);
    if (pools_ != sentPools_) {
      request_.put<uint8_t>(pools_.size());
      for (const auto& pool : pools_) putPool(request_, *pool, fds_);
    }
    request_.putList(setup_.bytes());
  }

  Result<void> readOutputs(wire::Reader& in, const Request& request, Outcome& outcome) const {
    for (size_t position = 0; position < request.outputs.size(); ++position) {
      const Argument& output = request.outputs[position];
      const Shape shape = in.getShape();
      // A library need not say what an omitted output would have been.
      if (output.omitted() && !fits(output.shape, shape)) continue;
      const auto size = checkedByteSize(model_.tensors()[model_.outputs()[position]].type, shape);
      if (!size.ok() || !fits(output.shape, shape)) {
        return opFailed("the service gives output ", position, " the shape ", shape, ", not ",
                        output.shape);
      }
      outcome.outputs[position].shape = shape;
      const size_t argument = request.inputs.size() + position;
      if (places_[argument].pool == kStaging && *size <= output.length)
        std::memcpy(output.data, staged(argument), *size);
    }
    outcome.hardwareTime = in.get<Nanos>();
    return in.finish("the service's answer");
  }

  Channel channel_;
  const Model& model_;
  std::shared_ptr<const Memory> staging_;
  std::vector<std::shared_ptr<const Memory>> pools_, sentPools_;
  std::vector<Place> places_;
  std::vector<int> fds_;
  wire::Writer setup_, request_ = startRequest(Command::Execute);
  const size_t headerSize_ = request_.bytes().size();
  Message answer_;
};

}  // namespace

Result<std::unique_ptr<Runner>> RemoteProgram::createRunner() const {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return systemError("cannot open a channel");
  UniqueFd ours(ends[0]), theirs(ends[1]);
  Message answer;
  const std::lock_guard lock(mutex_);
  NNSL_TRY(exchange(channel_, startRequest(Command::OpenChannel).bytes(), {&ends[1], 1}, answer));
  return std::make_unique<RemoteRunner>(Channel(std::move(ours)), *model_);
}

}  // namespace nnsl::service
