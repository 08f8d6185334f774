// The loop that all maps share, and the forms in which it loads and stores their operands.
#pragma once

#include "backends/cpu/tuned/elements/loops/batches.h"

namespace nnsl::cpu {
namespace {

// Each form has the size of an element, and loads and stores the batch at an index. The argument
// `isHalf` is that of MapConstants.

// A batch of values that are the same in memory and in registers.
template <typename Vector>
struct AsLanes {
  static constexpr uint8_t size(bool) { return sizeof(LaneOf<Vector>); }

  NNSL_INLINE static Batch<Vector> load(const uint8_t* data, size_t index, bool) {
    Batch<Vector> batch;
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v) batch[v] =
        loadWhole<Vector>(data + size(false) * index + v * sizeof(Vector));
    return batch;
  }
  NNSL_INLINE static void store(uint8_t* data, size_t index, bool, const Batch<Vector>& batch) {
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v)
        storeWhole(data + size(false) * index + v * sizeof(Vector), batch[v]);
  }
};

// One vector of bytes.
template <typename Isa>
struct AsBytes {
  static constexpr uint8_t size(bool) { return 1; }

  NNSL_INLINE static BytesOf<Isa> load(const uint8_t* data, size_t index, bool) {
    return loadWhole<BytesOf<Isa>>(data + index);
  }
  NNSL_INLINE static void store(uint8_t* data, size_t index, bool, BytesOf<Isa> bytes) {
    storeWhole(data + index, bytes);
  }
};

// Bytes in memory, and a batch of int32s in registers.
template <typename Isa>
struct AsWideBytes {
  static constexpr uint8_t size(bool) { return 1; }

  NNSL_INLINE static auto load(const uint8_t* data, size_t index, bool) {
    return Isa::widen(data + index);
  }
};

// Float16 in memory, and a batch of floats in registers.
template <typename Isa>
struct AsHalves {
  using Floats = typename Isa::Floats;
  static constexpr uint8_t size(bool) { return 2; }

  NNSL_INLINE static Batch<Floats> load(const uint8_t* data, size_t index, bool) {
    Batch<Floats> batch;
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v) batch[v] =
        Isa::loadHalves(data + 2 * (index + v * Isa::kLanes));
    return batch;
  }
  NNSL_INLINE static void store(uint8_t* data, size_t index, bool, const Batch<Floats>& batch) {
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v)
        Isa::storeHalves(data + 2 * (index + v * Isa::kLanes), batch[v]);
  }
};

// Float32 or float16 in memory. A branch for each batch costs less than a second copy of each loop.
template <typename Isa>
struct AsReals {
  using Floats = typename Isa::Floats;
  static constexpr uint8_t size(bool isHalf) { return isHalf ? 2 : 4; }

  NNSL_INLINE static Batch<Floats> load(const uint8_t* data, size_t index, bool isHalf) {
    if (__builtin_expect(isHalf, 0)) return AsHalves<Isa>::load(data, index, true);
    return AsLanes<Floats>::load(data, index, false);
  }
  NNSL_INLINE static void store(uint8_t* data, size_t index, bool isHalf,
                                const Batch<Floats>& batch) {
    if (__builtin_expect(isHalf, 0)) return AsHalves<Isa>::store(data, index, true, batch);
    AsLanes<Floats>::store(data, index, false, batch);
  }
};

template <typename Isa>
void applyMap(const MapCall& call);

// The size of an element of each operand of a map. It is 0 for an input that the map does not have.
struct MapSizes {
  uint8_t output, inputs[3];
};

// Maps the elements after the last whole batch, by way of copies that are a whole batch long. No
// loop then needs code of its own for a partial vector.
template <typename Isa>
NNSL_OUTLINE void mapRest(const MapCall& call, MapSizes sizes) {
  const size_t rest = call.count % kBatch<Isa>, first = call.count - rest;
  alignas(64) uint8_t copies[4][4 * kBatch<Isa>];
  MapCall padded{call.map, call.constants, copies[3], kBatch<Isa>, {}};
  for (size_t index = 0; index < 3 && sizes.inputs[index]; ++index) {
    const MapInput& input = call.inputs[index];
    const size_t size = sizes.inputs[index];
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v)
        storeWhole(copies[index] + v * kBatch<Isa>, BytesOf<Isa>{});
    std::memcpy(copies[index],
                static_cast<const uint8_t*>(input.data) + (first & input.mask) * size, rest * size);
    padded.inputs[index].data = copies[index];
  }
  applyMap<Isa>(padded);
  std::memcpy(static_cast<uint8_t*>(call.output) + first * sizes.output, copies[3],
              rest * sizes.output);
}

template <typename Form>
NNSL_INLINE auto loadInput(const MapInput& input, size_t index, bool isHalf) {
  return Form::load(static_cast<const uint8_t*>(input.data), index & input.mask, isHalf);
}

// Stores `function(batches...)` for each batch of a call. The template's arguments are the forms of
// the output and of the inputs.
template <typename Isa, typename Out, typename A, typename... More, typename Function>
NNSL_INLINE void forEachBatch(const MapCall& call, const Function& function) {
  // Local copies tell the compiler that stores to the output cannot change them.
  MapInput a = call.inputs[0], b = call.inputs[1], c = call.inputs[2];
  const bool isHalf = call.constants.isHalf;
  const size_t whole = call.count - call.count % kBatch<Isa>;
  auto* output = static_cast<uint8_t*>(call.output);
  for (size_t rows = call.rows;;) {
    for (size_t index = 0; index < whole; index += kBatch<Isa>) {
      const auto first = loadInput<A>(a, index, isHalf);
      if constexpr (sizeof...(More) < 2) {
        Out::store(output, index, isHalf, function(first, loadInput<More>(b, index, isHalf)...));
      } else {
        // The second and the third input always have the output's form.
        Out::store(
            output, index, isHalf,
            function(first, loadInput<Out>(b, index, isHalf), loadInput<Out>(c, index, isHalf)));
      }
    }
    if (--rows == 0) break;
    output += whole * Out::size(isHalf);
    const auto moveOn = [](MapInput& input) {
      input.data = static_cast<const uint8_t*>(input.data) + input.rowStep;
    };
    moveOn(a), moveOn(b), moveOn(c);
  }
  if (whole < call.count)
    mapRest<Isa>(call, {Out::size(isHalf), {A::size(isHalf), More::size(isHalf)...}});
}

// Does the same in a function of its own, which keeps the registers of one loop apart from those of
// the others.
template <typename Isa, typename... Forms, typename Function>
NNSL_OUTLINE void mapBatches(const MapCall& call, const Function& given) {
  const Function function = given;
  forEachBatch<Isa, Forms...>(call, function);
}

// Does the same with a function of single vectors.
template <typename Isa, typename... Forms, typename Function>
NNSL_INLINE void mapVectors(const MapCall& call, Function function) {
  mapBatches<Isa, Forms...>(
      call, [function](const auto&... batches) NNSL_LAMBDA { return each(function, batches...); });
}

}  // namespace
}  // namespace nnsl::cpu
