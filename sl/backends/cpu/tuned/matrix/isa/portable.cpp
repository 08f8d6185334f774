// The matrix engine's loops for any processor. 32-bit Arm uses these. ../loops/steps.h describes
// the members of the struct.
#include "backends/cpu/tuned/isa/portable.h"

#include "backends/cpu/tuned/matrix/loops/table.h"

namespace nnsl::cpu {
namespace {

struct PortableMatrix : Portable {
  using Shorts = int16_t __attribute__((vector_size(16)));
  using FourShorts = int16_t __attribute__((vector_size(8)));
  using RowNarrowing = NarrowingByRows<Portable>;
  static constexpr size_t kSumRegisters = 8;
  static constexpr DotForm kDotForm = DotForm::Singles;
  static constexpr bool kSchedulesInOrder = false;

  static Ints loadFactors(const uint8_t* source) {
    return __builtin_convertvector(loadWhole<FourShorts>(source), Ints);
  }
  static Ints splatFactors(const uint8_t* source) {
    return splat<Ints>(int32_t{loadWhole<int16_t>(source)});
  }
  static Ints widenFactors(const uint8_t* source, uint8_t zeroPoint) {
    return loadBytes(source, kLanes) - zeroPoint;
  }
  static void storeFactors(uint8_t* target, Ints factors) {
    storeWhole(target, __builtin_convertvector(factors, FourShorts));
  }
  static Ints dot(Ints sum, Ints inputs, Ints weights) {
    return Ints(Words(sum) + Words(inputs * weights));
  }
  static Ints loadSignedBytes(const uint8_t* source) {
    return __builtin_convertvector(loadWhole<VectorOf<int8_t, 4>::Type>(source), Ints);
  }
  static Shorts loadShorts(const uint8_t* source) {
    return __builtin_convertvector(loadWhole<VectorOf<uint8_t, 8>::Type>(source), Shorts);
  }
  static void interleave(const uint8_t* const (&lines)[1], uint8_t flip, uint8_t* target) {
    storeWhole(target, loadShorts(lines[0]) ^ int16_t{flip});
  }
};

constexpr LayerLoops kFloats = layerLoopsOf<PortableMatrix, float>(),
                     kBytes = layerLoopsOf<PortableMatrix, uint8_t>();

}  // namespace

const MatrixLoops kPortableMatrix = matrixLoopsOf<PortableMatrix>(&kFloats, &kBytes);

}  // namespace nnsl::cpu
