// Chooses the instruction set and the number of threads, and the tuned kernel for each operation.
#include <sys/auxv.h>

#include "backends/cpu/tuned/cores.h"
#include "backends/cpu/tuned/elements/kernels.h"
#include "base/settings.h"

namespace nnsl::cpu {
namespace {

// Most layers of a mobile model are too small to keep more than four threads busy.
constexpr int kMaxDefaultThreads = 4, kMaxThreads = 256;

struct InstructionSet {
  const char* name;
  const ElementLoops* elements;
  const MatrixLoops* matrix;
  // The loops of the set that this one extends with a dot product of bytes, if it does.
  const MatrixLoops* withoutQuads = nullptr;
  const ProductLoops* halves = nullptr;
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
  if (!__builtin_cpu_supports("avx512vnni")) return usable;
  // Of the processors with VNNI, only the first generations lack VBMI.
  const ElementLoops* elements =
      __builtin_cpu_supports("avx512vbmi") ? &kAvx512VbmiElements : &kAvx512Elements;
  usable.push_back({"avx512-vnni", elements, &kAvx512VnniMatrix, &kAvx512Matrix});
#elif defined(__aarch64__)
  usable.push_back({"neon", &kNeonElements, &kNeonMatrix});
  const unsigned long features = getauxval(AT_HWCAP);
  if (!(features & HWCAP_ASIMDDP)) return usable;
  const ProductLoops* halves = features & HWCAP_ASIMDHP ? &kNeonHalfProduct : nullptr;
  usable.push_back({"neon-dot", &kNeonElements, &kNeonDotMatrix, &kNeonMatrix, halves});
  // This is HWCAP2_I8MM, which older system headers lack.
  constexpr unsigned long kHasI8mm = 1 << 13;
  if (getauxval(AT_HWCAP2) & kHasI8mm)
    usable.push_back({"neon-i8mm", &kNeonElements, &kNeonI8mmMatrix, &kNeonMatrix, halves});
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

class SimdTuner : public Tuner {
 public:
  SimdTuner(const InstructionSet& set, size_t threads, const std::optional<cpu_set_t>& cores)
      : name_(set.name),
        threads_(threads, cores),
        machine_{*set.elements, threads_, *set.matrix,
                 set.withoutQuads ? *set.withoutQuads : *set.matrix, set.halves} {}

  std::string describe() const override { return name_; }

  std::optional<OperandType> preferredByteType() const override {
    if (machine_.matrix.dotFactorBytes > 1) return std::nullopt;
    return quadFlip(machine_.matrix) ? OperandType::TENSOR_QUANT8_ASYMM_SIGNED
                                     : OperandType::TENSOR_QUANT8_ASYMM;
  }

  TunedKernelPtr tune(const Operands& op, WeightStore& weights, Leeway leeway) const override {
    if (TunedKernelPtr kernel = tuneElementOperation(op, machine_)) return kernel;
    Machine machine = machine_;
    if (!leeway.allowsFloat16) machine.halves = nullptr;
    machine.quantizesDynamically =
        leeway.allowsDynamicQuantization && machine.matrix.dotFactorBytes == 1;
    return tuneMatrixOperation(op, machine, weights);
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
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) CPU_ZERO(&allowed);
  const cpu_set_t big = withoutLittleCores(allowed);
  const int cores = CPU_COUNT(&big);
  NNSL_ASSIGN(const int threads,
              settings::kThreads.number(std::clamp(cores, 1, kMaxDefaultThreads), 1, kMaxThreads));
  // Someone who asks for more threads than there are big cores wants the little ones too.
  const bool staysOnBigCores = cores < CPU_COUNT(&allowed) && threads <= cores;
  return std::make_unique<SimdTuner>(set, threads,
                                     staysOnBigCores ? std::optional(big) : std::nullopt);
}

}  // namespace nnsl::cpu
