// A model as its author describes it. Nothing here is validated.
#pragma once

#include <memory>
#include <vector>

#include "model/memory.h"
#include "ops/operands.h"

namespace nnsl {

// A constant's bytes, with whatever keeps them alive.
class Bytes {
 public:
  Bytes() = default;
  static Bytes copyOf(const void* data, size_t size);
  // The caller keeps the bytes alive, unless `owner` does.
  static Bytes borrow(const void* data, size_t size, std::shared_ptr<const void> owner = nullptr);
  // The range must lie inside the memory.
  static Bytes inMemory(std::shared_ptr<const Memory> memory, size_t offset, size_t size);

  const uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  // The shared memory that holds them, if any.
  const Memory* memory() const { return memory_; }

 private:
  const uint8_t* data_ = nullptr;
  size_t size_ = 0;
  const Memory* memory_ = nullptr;
  std::shared_ptr<const void> owner_;
};

enum class Lifetime : uint8_t { Temporary, Input, Output, Constant, Omitted, Subgraph };

struct ModelDraft;

struct Operand {
  OperandType type = OperandType::TENSOR_FLOAT32;
  Shape shape;
  float scale = 0;
  int32_t zeroPoint = 0;
  ChannelQuant channels;  // no scales unless it is quantized per channel
  Lifetime lifetime = Lifetime::Temporary;
  Bytes value;                                 // of a Constant
  std::shared_ptr<const ModelDraft> subgraph;  // of a Subgraph

  Tensor view() const;
};

struct ModelDraft {
  std::vector<Operand> operands;
  std::vector<Operation> operations;
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
  // Whether float32 may be computed with float16's range and precision.
  bool relaxed = false;
  // Whether no execution will omit an input. Only a back end can promise that.
  bool getsAllInputs = false;
};

// Limits of one graph, and on how deep graphs nest.
constexpr size_t kMaxOperands = 1 << 22;
constexpr size_t kMaxOperations = 1 << 20;
constexpr size_t kMaxNesting = 32;

}  // namespace nnsl
