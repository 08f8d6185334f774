// The tuned kernel for TOPK_V2.
//
// Each value becomes one integer key that holds its rank above its index, so that one comparison
// also breaks ties as the reference does: the later of two equal values wins.
#include <cmath>
#include <functional>
#include <limits>

#include "backends/cpu/tuned/elements/kernels.h"
#include "ops/reduction.h"

namespace nnsl::cpu {
namespace {

// Up to this many keys are kept in order as they arrive.
constexpr size_t kFewKeys = 16;

// Returns a number that is ordered as the values are. NaN counts as minus infinity.
template <typename T>
uint32_t rankOf(T value) {
  if constexpr (std::is_integral_v<T>) {
    return uint32_t(int32_t{value}) ^ 0x80000000;
  } else {
    // Adding zero turns -0 into 0, which it equals.
    const float real = value == value ? value + 0.0f : -INFINITY;
    uint32_t bits;
    std::memcpy(&bits, &real, sizeof bits);
    return bits >> 31 ? ~bits : bits | 0x80000000;
  }
}

// Leaves a row's `k` greatest keys in order at `keys`, which has room for twice as many. It reads
// the row backwards, so that only a greater value can displace one that it has.
template <typename T>
void selectKeys(const T* row, size_t size, size_t k, uint64_t* keys) {
  const auto keyAt = [&](size_t index) { return uint64_t{rankOf(row[index])} << 32 | index; };
  const auto valueOf = [&](uint64_t key) {
    const T value = row[uint32_t(key)];
    return value == value ? value : -std::numeric_limits<T>::infinity();
  };
  for (size_t count = 0; count < k; ++count) keys[count] = keyAt(--size);
  std::sort(keys, keys + k, std::greater<>());
  size_t count = k;
  T least = valueOf(keys[k - 1]);
  while (size-- > 0) {
    if (!(row[size] > least)) continue;
    if (k <= kFewKeys) {
      const uint64_t key = keyAt(size);
      size_t place = k - 1;
      for (; place > 0 && keys[place - 1] < key; --place) keys[place] = keys[place - 1];
      keys[place] = key;
    } else {
      keys[count++] = keyAt(size);
      if (count < 2 * k) continue;
      std::nth_element(keys, keys + k - 1, keys + count, std::greater<>());
      count = k;
    }
    least = valueOf(keys[k - 1]);
  }
  if (k > kFewKeys) std::sort(keys, keys + count, std::greater<>());
}

template <typename T>
TunedKernelPtr topKOf(const Machine& machine, size_t k) {
  return kernelOf([=](const KernelCall& call) {
    const size_t size = call.in(0).shape.last(), room = roundUp(2 * k, kCacheLine);
    uint64_t* const scratch = call.scratch<uint64_t>(room * machine.threads.size());
    machine.forRanges(call.in(0).count() / size, 4 * kElementWork * size,
                      [&](size_t first, size_t end, size_t thread) {
                        uint64_t* const keys = scratch + thread * room;
                        for (size_t number = first; number < end; ++number) {
                          const T* const row = call.in(0).read<T>() + number * size;
                          selectKeys(row, size, k, keys);
                          for (size_t place = 0; place < k; ++place) {
                            const uint32_t index = keys[place];
                            call.out(0).write<T>()[number * k + place] = row[index];
                            call.out(1).write<int32_t>()[number * k + place] = index;
                          }
                        }
                      });
  });
}

}  // namespace

TunedKernelPtr tuneTopK(const Operands& op, const Machine& machine) {
  const size_t k = *decodeTopK(op);
  const OperandType type = op.in(0).type;
  if (types::kFloat32.contains(type)) return topKOf<float>(machine, k);
  if (types::kInt32.contains(type)) return topKOf<int32_t>(machine, k);
  if (types::kUint8.contains(type)) return topKOf<uint8_t>(machine, k);
  return types::kInt8.contains(type) ? topKOf<int8_t>(machine, k) : nullptr;
}

}  // namespace nnsl::cpu
