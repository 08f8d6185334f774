// The model's one serialized form. docs/service.md gives the layout.
#pragma once

#include <memory>
#include <vector>

#include "model/draft.h"

namespace nnsl {

constexpr uint32_t kModelFormatVersion = 1;
constexpr size_t kMaxSerializedGraphs = 1 << 16;
constexpr size_t kMaxModelPools = 64;

// The model with all its subgraphs and constants. Equal drafts give equal bytes.
Result<std::vector<uint8_t>> serialize(const ModelDraft& model);

// For a transport that passes descriptors: large constants are in the pools, not in the bytes.
struct PooledModel {
  std::vector<uint8_t> bytes;
  std::vector<std::shared_ptr<const Memory>> pools;
};

// Constants that are in shared memory stay there; other large ones are copied to one new pool.
Result<PooledModel> serializePooled(const ModelDraft& model);

// Safe on any bytes, but checks only the form: the draft is as unvalidated as any other. It keeps
// the pools alive, and does not point into `bytes`.
Result<std::shared_ptr<const ModelDraft>> deserialize(Span<const uint8_t> bytes,
                                                      Span<const Bytes> pools = {});

}  // namespace nnsl
