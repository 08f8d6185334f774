// Chooses the instruction set and the number of threads, and the tuned kernel for each operation.
#include <sched.h>
#include <sys/auxv.h>

#include "backends/cpu/tuned/elements/kernels.h"
#include "base/settings.h"

namespace nnsl::cpu {
namespace {

// Beyond four, a phone's cores are usually its slow ones, and the others would wait for them.
constexpr int kMaxDefaultThreads = 4, kMaxThreads = 256;

struct InstructionSet {
  const char* name;
  const ElementLoops* elements;
  const MatrixLoops* matrix;
};

// Returns the instruction sets that this processor has, with the fastest last.
std::vector<InstructionSet> usableSets() {
  std::vector<InstructionSet> usable{{"portable", &kPortableElements, &kPortableMatrix}};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return usable;
  usable.push_back({"avx2", &kAvx2Elements, &kAvx2Matrix});
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl")) {
    return usable;
  }
  usable.push_back({"avx512", &kAvx512Elements, &kAvx512Matrix});
  if (__builtin_cpu_supports("avx512vnni"))
    usable.push_back({"avx512-vnni", &kAvx512Elements, &kAvx512VnniMatrix});
#elif defined(__aarch64__)
  usable.push_back({"neon", &kNeonElements, &kNeonMatrix});
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
    usable.push_back({"neon-dot", &kNeonElements, &kNeonDotMatrix});
#endif
  return usable;
}

Result<InstructionSet> chooseSet() {
  const auto usable = usableSets();
  const auto wanted = settings::kIsa.text();
  if (!wanted) return usable.back();
  std::string names;
  for (const InstructionSet& set : usable) {
    if (set.name == *wanted) return set;
    names += concat(names.empty() ? "" : ", ", set.name);
  }
  return badData(settings::kIsa.variable(), " is '", *wanted, "'; this processor runs ", names);
}

int defaultThreads() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return std::min(CPU_COUNT(&allowed), kMaxDefaultThreads);
}

class SimdTuner : public Tuner {
 public:
  SimdTuner(const InstructionSet& set, size_t threads)
      : name_(set.name), threads_(threads), machine_{*set.elements, threads_, *set.matrix} {}

  std::string describe() const override { return name_; }

  std::optional<OperandType> preferredByteType() const override {
    if (machine_.matrix.dotFactorBytes > 1) return std::nullopt;
    return quadFlip(machine_.matrix) ? OperandType::TENSOR_QUANT8_ASYMM_SIGNED
                                     : OperandType::TENSOR_QUANT8_ASYMM;
  }

  TunedKernelPtr tune(const Operands& op, WeightStore& weights) const override {
    TunedKernelPtr kernel = tuneElementOperation(op, machine_);
    if (kernel || !(types::kFloat32 | types::kQuant8).contains(op.in(0).type)) return kernel;
    return tuneMatrixOperation(op, machine_, weights);
  }

  TunedKernelPtr tuneChain(const ChainGraph& graph) const override {
    return cpu::tuneChain(graph, machine_);
  }

  std::unique_ptr<OutputChain> tuneOutputChain(const ChainGraph& graph,
                                               uint32_t link) const override {
    return cpu::tuneOutputChain(graph, link, machine_);
  }

 private:
  const char* name_;
  ThreadPool threads_;
  Machine machine_;
};

}  // namespace

Result<std::unique_ptr<Tuner>> createTuner() {
  NNSL_ASSIGN(const InstructionSet set, chooseSet());
  NNSL_ASSIGN(const int threads, settings::kThreads.number(defaultThreads(), 1, kMaxThreads));
  return std::make_unique<SimdTuner>(set, threads);
}

}  // namespace nnsl::cpu
