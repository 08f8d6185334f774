#include "service/socket/served_model.h"

#include <sys/mman.h>

#include "model/serialize.h"

namespace nnsl::service {
namespace {

Result<std::shared_ptr<const Memory>> copyOfFile(int fd, size_t size, size_t offset) {
  NNSL_ASSIGN(const auto copy, Memory::allocate(size));
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(fd, copy->data() + done, size - done, offset + done));
    NNSL_CHECK(count > 0, "a pool of constants cannot be read to its end");
    done += count;
  }
  return std::shared_ptr<const Memory>(copy);
}

Result<void> setCache(const consumer::SupportLibrary& library, abi::Compilation* compilation,
                      Incoming& in) {
  const auto token = in.getBytes();
  if (token.empty()) return {};
  NNSL_CHECK(token.size() == kCacheTokenSize, "a cache token has ", token.size(), " bytes");
  const size_t modelFiles = in.get<uint8_t>(), dataFiles = in.get<uint8_t>();
  std::vector<UniqueFd> files(modelFiles + dataFiles);
  std::vector<int> fds;
  for (UniqueFd& file : files) {
    NNSL_ASSIGN(file, in.takeFd());
    fds.push_back(file.get());
  }
  return NNSL_SL_CALL(library, Compilation_setCachingFromFds, compilation, fds.data(), modelFiles,
                      fds.data() + modelFiles, dataFiles, token.data());
}

}  // namespace

Result<UniqueFd> Incoming::takeFd() {
  NNSL_CHECK(nextFd_ < fds_.size(), "the request lacks a descriptor");
  return std::move(fds_[nextFd_++]);
}

Result<std::shared_ptr<const Memory>> Incoming::takePool(bool mayCopy) {
  const auto size = get<uint64_t>(), offset = get<uint64_t>();
  const auto protection = get<int32_t>();
  NNSL_ASSIGN(const UniqueFd fd, takeFd());
  NNSL_CHECK(size <= kMaxOperandBytes && offset <= PTRDIFF_MAX, "a pool of ", size,
             " bytes is above the limit");
  const bool isSafe = keepsItsSize(fd.get());
  NNSL_CHECK(isSafe || mayCopy, "a pool is not sealed against shrinking");
  NNSL_ASSIGN(const auto mapped, Memory::map(size, protection, fd.get(), offset));
  if (!isSafe) return copyOfFile(fd.get(), size, offset);
  return std::shared_ptr<const Memory>(mapped);
}

Result<consumer::BuiltModel> Incoming::takeModel(const consumer::SupportLibrary& library) {
  std::vector<Bytes> pools(get<uint8_t>());
  for (Bytes& pool : pools) {
    NNSL_ASSIGN(const auto memory, takePool(true));
    NNSL_TRY(memory->checkRange(0, memory->size(), PROT_READ));
    pool = Bytes::inMemory(memory, 0, memory->size());
  }
  NNSL_ASSIGN(const auto draft, deserialize(getBytes(), pools));
  return consumer::BuiltModel::build(library, draft);
}

Result<std::shared_ptr<const ServedModel>> ServedModel::prepare(const Instance& instance,
                                                                Incoming& in) {
  const auto& library = instance.library;
  NNSL_ASSIGN(auto model, in.takeModel(library));
  NNSL_ASSIGN(auto compilation, model.createCompilation(instance.device.handle));
  NNSL_TRY(NNSL_SL_CALL(library, Compilation_setPreference, compilation.get(), in.get<int32_t>()));
  NNSL_TRY(NNSL_SL_CALL(library, Compilation_setPriority, compilation.get(), in.get<int32_t>()));
  if (const auto timeout = in.get<Nanos>())
    NNSL_TRY(NNSL_SL_CALL(library, Compilation_setTimeout, compilation.get(), timeout));
  NNSL_TRY(setCache(library, compilation.get(), in));
  NNSL_TRY(in.finish("the request"));
  NNSL_TRY(NNSL_SL_CALL(library, Compilation_finish, compilation.get()));
  return std::make_shared<const ServedModel>(
      ServedModel{library, std::move(model), std::move(compilation)});
}

Result<void> Executor::replacePools(Incoming& in) {
  execution_.reset();
  pools_.clear();
  const size_t count = in.get<uint8_t>();
  NNSL_CHECK(count <= kMaxRequestPools, count, " pools are above the limit of ", kMaxRequestPools);
  while (pools_.size() < count) {
    NNSL_ASSIGN(const auto memory, in.takePool(false));
    NNSL_ASSIGN(auto handle, served_->library.import(*memory));
    pools_.push_back({memory, std::move(handle)});
  }
  return {};
}

Result<void> Executor::setUp(Span<const uint8_t> setup) {
  execution_.reset();
  const auto& library = served_->library;
  const ModelDraft& draft = served_->model.draft();
  wire::Reader in(setup);
  NNSL_ASSIGN(auto owned, NNSL_SL_CREATE(library, Execution, create, served_->compilation.get()));
  abi::Execution* execution = owned.get();
  NNSL_TRY(NNSL_SL_CALL(library, Execution_enableInputAndOutputPadding, execution, true));
  NNSL_TRY(NNSL_SL_CALL(library, Execution_setReusable, execution, true));
  for (const auto* ports : {&draft.inputs, &draft.outputs}) {
    for (size_t position = 0; position < ports->size(); ++position) {
      const size_t pool = in.get<uint8_t>(), offset = in.get<uint32_t>();
      const Argument argument{nullptr, in.get<uint32_t>(), in.getShape(), nullptr};
      NNSL_CHECK(pool == kNoPool || pool < pools_.size(), "an argument names pool ", pool, " of ",
                 pools_.size());
      const bool isInput = ports == &draft.inputs;
      if (pool != kNoPool)
        NNSL_TRY(pools_[pool].memory->checkRange(offset, argument.length,
                                                 isInput ? PROT_READ : PROT_WRITE));
      NNSL_TRY(consumer::setArgument(
          library, execution, isInput, position, draft.operands.at((*ports)[position]), argument,
          pool == kNoPool ? nullptr : pools_[pool].handle.get(), offset));
    }
  }
  measuresTiming_ = in.getFlag();
  if (measuresTiming_) NNSL_TRY(NNSL_SL_CALL(library, Execution_setMeasureTiming, execution, true));
  if (const auto timeout = in.get<Nanos>())
    NNSL_TRY(NNSL_SL_CALL(library, Execution_setTimeout, execution, timeout));
  NNSL_TRY(NNSL_SL_CALL(library, Execution_setLoopTimeout, execution, in.get<Nanos>()));
  NNSL_TRY(in.finish("the execution"));
  setup_.assign(setup.begin(), setup.end());
  execution_ = std::move(owned);
  return {};
}

Result<void> Executor::execute(Incoming& in, wire::Writer& answer) {
  if (in.getFlag()) NNSL_TRY(replacePools(in));
  const auto setup = in.getBytes();
  NNSL_TRY(in.finish("the request"));
  if (!execution_ || !std::equal(setup.begin(), setup.end(), setup_.begin(), setup_.end()))
    NNSL_TRY(setUp(setup));
  const auto& library = served_->library;
  const auto computed = NNSL_SL_CALL(library, Execution_compute, execution_->get());
  NNSL_ASSIGN(const auto outputs,
              consumer::readOutputShapes(library, execution_->get(),
                                         served_->model.draft().outputs.size(), computed));
  for (const OutputShape& output : outputs) answer.putShape(output.shape);
  Nanos hardwareTime = kUnknownDuration;
  if (measuresTiming_ && computed.ok()) {
    NNSL_TRY(NNSL_SL_CALL(library, Execution_getDuration, execution_->get(),
                          static_cast<int32_t>(DurationCode::OnHardware), &hardwareTime));
  }
  answer.put(hardwareTime);
  return {};
}

}  // namespace nnsl::service
