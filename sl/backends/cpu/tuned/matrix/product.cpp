// Plans a matrix product's blocks and tasks, and finds the rows of each block.
#include "backends/cpu/tuned/matrix/product.h"

namespace nnsl::cpu {
namespace {

// The inputs and outputs of one block of rows should fit in the first-level cache.
constexpr size_t kBlockBytes = 32 << 10;
// Each block reads all the weights. More rows make up for also widening or packing them.
constexpr size_t kFewestBlockRows = 48, kFewestRowsToWiden = 96, kFewestRowsToPack = 144;
// The padded copy is made in bands of lines of about this size.
constexpr size_t kBandBytes = 32 << 10;
// The last step of a run may read this many bytes beyond it, which are multiplied by weights of 0.
constexpr size_t kOverread = 8;

bool touchesPadding(const Convolution& conv) {
  const Window& window = conv.window;
  return window.x.padBefore > 0 || window.y.padBefore > 0 ||
         paddedExtent(window.x, conv.output.width) > conv.input.width ||
         paddedExtent(window.y, conv.output.height) > conv.input.height;
}

}  // namespace

Convolution asConvolution(uint32_t rows, uint32_t depth, uint32_t columns, Activation activation) {
  return {{1, 1, rows, depth, false}, {1, 1, rows, columns, false}, {}, 1, activation};
}

Convolution asSingleLine(Convolution conv) {
  if (conv.input.width > 1 || conv.output.width > 1 || conv.window.x.size > 1) return conv;
  std::swap(conv.input.width, conv.input.height);
  std::swap(conv.output.width, conv.output.height);
  std::swap(conv.window.x, conv.window.y);
  return conv;
}

std::vector<Product::Piece> Product::groupsOf(const Convolution& conv) {
  const size_t inputs = conv.input.channels / conv.groups,
               outputs = conv.output.channels / conv.groups;
  std::vector<Piece> pieces;
  for (size_t group = 0; group < conv.groups; ++group) {
    pieces.push_back({{0, size_t(conv.window.y.size)},
                      {0, size_t(conv.window.x.size)},
                      {group * inputs, inputs},
                      {group * outputs, outputs}});
  }
  return pieces;
}

bool Product::isMostlyPadding(const Convolution& conv) {
  constexpr double kMaxGrowth = 16, kSmallCopy = 1 << 22;
  const double padded = double(paddedExtent(conv.window.x, conv.output.width)) *
                        paddedExtent(conv.window.y, conv.output.height) * conv.input.batches *
                        conv.input.channels;
  return padded > kSmallCopy + kMaxGrowth * conv.input.shape().count() +
                      kMaxGrowth * conv.output.shape().count();
}

Product::Product(const Operands& op, const Convolution& conv, const std::vector<Piece>& pieces,
                 const WeightSource& constants, const Machine& machine, WeightStore& store,
                 const std::optional<Tensor>& roundedInput)
    : conv_(conv),
      input_(roundedInput.value_or(op.in(0))),
      epilogue_(roundedInput ? ChannelEpilogue::keepingSums(conv.output.channels)
                             : ChannelEpilogue(op, conv.activation, conv.output.channels)),
      coding_(codingOf(input_)),
      threads_(machine.threads.size()),
      inputBytes_(elementSize(input_.type)),
      outputBytes_(elementSize(op.in(0).type)),
      outputRowBytes_(conv.output.channels * outputBytes_),
      rows_(size_t{conv.output.batches} * conv.output.height * conv.output.width) {
  const bool inHalves = machine.halves && constants.weights && !constants.isDepthMajor &&
                        op.in(1).type == OperandType::TENSOR_FLOAT32;
  addPieces(op, pieces, machine, inHalves);
  // A transposed convolution's weights are a temporary copy, which must be packed, and which no
  // other layer shares.
  const bool areOperand = constants.weights == op.in(1).data;
  const bool staysUnpacked =
      areOperand && rows_ == 1 && firstMatrix().gainsNothingByPacking(constants);
  if (constants.weights && !staysUnpacked) {
    const auto pack = [&](uint8_t* packed) {
      for (const TiledPiece& piece : pieces_)
        piece.matrix.pack(piece.sourceIn(constants), packed + piece.packedOffset);
    };
    packed_ = areOperand ? store.obtainShared(packingKey(op, constants), packedBytes_, pack)
                         : store.obtain<uint8_t>(packedBytes_, pack);
  }
  chooseBlocks();
}

// Returns everything that the packed bytes depend on. An unrolled recurrent layer uses the same
// weights in each of its steps, and each step may have its own copy of a small bias.
std::string Product::packingKey(const Operands& op, const WeightSource& constants) const {
  // Operands are named by their indexes. An address could be that of an earlier layer's weights,
  // which have been released.
  const size_t biasBytes = constants.bias ? conv_.output.channels * sizeof(uint32_t) : 0;
  const bool hasLargeBias = biasBytes > kLargestCopiedValue;
  const size_t facts[]{op.operation().inputs[1],
                       hasLargeBias ? op.operation().inputs[2] : SIZE_MAX,
                       constants.isDepthMajor,
                       size_t(input_.type),
                       size_t(op.in(1).type),
                       size_t(input_.zeroPoint),
                       size_t(op.in(1).zeroPoint),
                       conv_.output.channels,
                       pieces_.size(),
                       pieces_[0].runOffsets.size(),
                       firstMatrix().sourceBytes()};
  std::string key(reinterpret_cast<const char*>(facts), sizeof facts);
  if (biasBytes > 0 && !hasLargeBias)
    key.append(static_cast<const char*>(constants.bias), biasBytes);
  return key;
}

WeightSource Product::TiledPiece::sourceIn(const WeightSource& all) const {
  return {static_cast<const uint8_t*>(all.weights) + sourceOffset,
          all.bias ? static_cast<const uint32_t*>(all.bias) + firstColumn : nullptr,
          all.isDepthMajor};
}

// Lays out each piece's weights, decides whether rows are read from the image itself or from a
// copy, and computes the offsets of their runs.
void Product::addPieces(const Operands& op, const std::vector<Piece>& pieces,
                        const Machine& machine, bool inHalves) {
  const Window& window = conv_.window;
  // A line of the window is one contiguous run if it leaves out no input. Otherwise each tap is.
  const auto tapsInRun = [&](const Piece& piece) -> size_t {
    const bool isDense = window.x.dilation == 1 && piece.channels.count == conv_.input.channels;
    return isDense ? piece.across.count : 1;
  };
  bool overreads = false;
  size_t sourceBytes = 0;
  pieces_.reserve(pieces.size());
  for (const Piece& piece : pieces) {
    const size_t runLength = tapsInRun(piece) * piece.channels.count;
    const size_t runs = piece.down.count * piece.across.count / tapsInRun(piece);
    const TiledMatrix matrix(machine, input_, op.in(1), piece.columns.count, runs, runLength,
                             inHalves);
    pieces_.push_back({matrix, {}, piece.columns.first, tileCount_, sourceBytes, packedBytes_});
    tileCount_ += matrix.tileCount();
    sourceBytes += matrix.sourceBytes();
    packedBytes_ += roundUp(matrix.packedBytes(), kCacheLine);
    weightCount_ += roundUp(piece.columns.count, matrix.loops().lanes) * runs * runLength;
    overreads |= matrix.paddedRun() != runLength;
  }
  const size_t factorBytes = firstMatrix().loops().factorBytes;
  isPointwise_ = !touchesPadding(conv_) && window.x.size * window.y.size == 1 &&
                 rows_ == size_t{conv_.input.batches} * conv_.input.height * conv_.input.width;
  usesCopy_ = touchesPadding(conv_) || overreads || !firstMatrix().takesStoredInputs();
  height_ = usesCopy_ ? paddedExtent(window.y, conv_.output.height) : conv_.input.height;
  pixelBytes_ = conv_.input.channels * factorBytes;
  lineBytes_ =
      (usesCopy_ ? paddedExtent(window.x, conv_.output.width) : conv_.input.width) * pixelBytes_;
  for (size_t index = 0; index < pieces.size(); ++index) {
    const Piece& piece = pieces[index];
    for (size_t y = 0; y < piece.down.count; ++y) {
      for (size_t x = 0; x < piece.across.count; x += tapsInRun(piece)) {
        pieces_[index].runOffsets.push_back(
            (piece.down.first + y) * window.y.dilation * lineBytes_ +
            (piece.across.first + x) * window.x.dilation * pixelBytes_ +
            piece.channels.first * factorBytes);
      }
    }
  }
}

// Chooses the number of rows in a block, and the scratch memory that a block needs.
void Product::chooseBlocks() {
  for (const TiledPiece& piece : pieces_) {
    widenedTileBytes_ =
        std::max(widenedTileBytes_, roundUp(piece.matrix.widenedTileBytes(), kCacheLine));
    if (!packed_) {
      packedTileBytes_ = std::max(
          packedTileBytes_, roundUp(piece.matrix.packedBytes(piece.matrix.tile(0)), kCacheLine));
    }
  }
  const size_t fitting =
      kBlockBytes / (pixelBytes_ * conv_.window.y.size + std::min<size_t>(outputRowBytes_, 256));
  const size_t fewest = !packed_                ? kFewestRowsToPack
                        : widenedTileBytes_ > 0 ? kFewestRowsToWiden
                                                : kFewestBlockRows;
  blockRows_ = roundUp(std::max(fitting, fewest), firstMatrix().rowQuantum());
  maxBlockRows_ = roundUp(std::min(rows_, blockRows_ * 3 / 2), kMaxLanes);
  size_t bandBytes = 0;
  if (usesCopy_ && isPointwise_) {
    bandBytes = std::min(rows_, maxBlockRows_) * pixelBytes_;
  } else if (usesCopy_) {
    // Consecutive output lines start a stride apart, or up to a window's span apart where one image
    // of the batch ends.
    const uint64_t span = conv_.window.y.span(), lines = maxBlockRows_ / conv_.output.width + 2;
    const uint64_t ofBlock =
        lines * conv_.window.y.stride + (lines / conv_.output.height + 2) * span;
    bandLines_ = std::min<uint64_t>(std::max<uint64_t>(ofBlock, kBandBytes / lineBytes_),
                                    conv_.input.batches * height_);
    bandBytes = bandLines_ * lineBytes_;
  }
  scratchBytes_ =
      packedTileBytes_ + widenedTileBytes_ +
      roundUp(maxBlockRows_ * (sizeof(uint8_t*) + sizeof(int32_t)) + bandBytes + kOverread,
              kCacheLine);
}

// With few rows the product is memory-bound: reading the weights takes most of the time. So it
// counts as no less than one group of rows.
size_t Product::work() const {
  return std::max(rows_, firstMatrix().rowsAtOnce()) * weightCount_ * inputBytes_;
}

// A thread that takes some of the rows finds their inputs in its own cache, where the layer before
// left them. It has to read all the weights, so the columns are split instead if there are too few
// rows to make up for that.
std::vector<Product::Part> Product::split(size_t tasks, bool allowsColumns) const {
  // More weights than this come from memory, whose bandwidth the threads share.
  constexpr size_t kCachedWeightBytes = 2 << 20;
  const size_t groups = (rows_ - 1) / firstMatrix().rowsAtOnce() + 1;
  const size_t fewestGroups = packedBytes_ > kCachedWeightBytes || !packed_ ? 12 : 4;
  const bool splitsColumns =
      allowsColumns && groups < fewestGroups * threads_ &&
      (tileCount_ % threads_ == 0 || tileCount_ > std::min(groups, 4 * threads_));
  // More tasks than threads balance the load, but each task reads its other operand again.
  if (splitsColumns || groups < 4 * fewestGroups * tasks) tasks = std::min(tasks, threads_);
  tasks = std::min(tasks, splitsColumns ? tileCount_ : groups);
  const size_t units = splitsColumns ? tileCount_ : rows_;
  std::vector<Part> parts;
  for (size_t task = 0; task < tasks; ++task) {
    const size_t first = units * task / tasks, end = units * (task + 1) / tasks;
    parts.push_back(splitsColumns ? Part{0, rows_, first, end} : Part{first, end, 0, tileCount_});
  }
  return parts;
}

Product::Pass::Pass(const Product& product, const uint8_t* image, const WeightSource& source,
                    const Part& part, uint8_t* scratch)
    : product_(product),
      image_(image),
      source_(source),
      part_(part),
      packedTile_(scratch),
      widenedTile_(packedTile_ + product.packedTileBytes_),
      starts_(reinterpret_cast<const uint8_t**>(widenedTile_ + product.widenedTileBytes_)),
      rowTerms_(reinterpret_cast<int32_t*>(starts_ + product.maxBlockRows_)),
      band_(reinterpret_cast<uint8_t*>(rowTerms_ + product.maxBlockRows_)) {}

// Writes one line of the padded image, in the form that the dot product reads.
void Product::Pass::copyLine(size_t line, uint8_t* target) const {
  const Product& p = product_;
  const Image& in = p.conv_.input;
  const TiledMatrix& matrix = p.firstMatrix();
  const uint64_t y = int64_t(line % p.height_) - p.conv_.window.y.padBefore;
  const size_t before = std::min(p.conv_.window.x.padBefore * p.pixelBytes_, p.lineBytes_);
  const size_t pixels =
      y < in.height ? std::min<size_t>(in.width, (p.lineBytes_ - before) / p.pixelBytes_) : 0;
  const size_t end = before + pixels * p.pixelBytes_;
  std::memset(target, matrix.zeroByte(), before);
  std::memset(target + end, matrix.zeroByte(), p.lineBytes_ - end);
  if (pixels == 0) return;
  const uint8_t* source = image_ + in.index(line / p.height_, y, 0, 0) * p.inputBytes_;
  if (matrix.takesStoredInputs()) {
    std::memcpy(target + before, source, pixels * p.pixelBytes_);
  } else {
    matrix.loops().packInputs(source, pixels * in.channels, p.coding_, target + before);
  }
}

// Fills `starts_` with the addresses of a block's rows, after copying what they need.
void Product::Pass::findRows(size_t first, size_t count) {
  const Product& p = product_;
  const auto fill = [](const uint8_t** starts, size_t pixels, const uint8_t* start, size_t step) {
    for (size_t i = 0; i < pixels; ++i, start += step) starts[i] = start;
  };
  if (p.isPointwise_) {
    const size_t channels = p.conv_.input.channels;
    const uint8_t* start = image_ + first * channels * p.inputBytes_;
    if (p.usesCopy_) p.firstMatrix().loops().packInputs(start, count * channels, p.coding_, band_);
    return fill(starts_, count, p.usesCopy_ ? band_ : start, p.pixelBytes_);
  }
  const size_t width = p.conv_.output.width, step = p.conv_.window.x.stride * p.pixelBytes_;
  const auto endLineOf = [&](size_t endRow) -> size_t {
    return p.topOf((endRow - 1) / width) + p.conv_.window.y.span();
  };
  if (p.usesCopy_ && endLineOf(first + count) > endLine_) {
    firstLine_ = p.topOf(first / width);
    endLine_ = std::min(firstLine_ + p.bandLines_, endLineOf(part_.endRow));
    for (size_t line = firstLine_; line < endLine_; ++line)
      copyLine(line, band_ + (line - firstLine_) * p.lineBytes_);
  }
  const uint8_t* lines = p.usesCopy_ ? band_ : image_;
  for (size_t line = first / width, x = first % width, row = 0; row < count; ++line, x = 0) {
    const size_t pixels = std::min(count - row, width - x);
    fill(starts_ + row, pixels, lines + (p.topOf(line) - firstLine_) * p.lineBytes_ + x * step,
         step);
    row += pixels;
  }
}

void Product::Pass::multiply(size_t first, size_t count, uint8_t* output) {
  const Product& p = product_;
  findRows(first, count);
  TileProduct product{};
  product.outputRowBytes = p.outputRowBytes_;
  for (const TiledPiece& piece : p.pieces_) {
    const TiledMatrix& matrix = piece.matrix;
    const size_t firstTile = std::max(part_.firstTile, piece.firstTile),
                 endTile = std::min(part_.endTile, piece.firstTile + matrix.tileCount());
    if (firstTile >= endTile) continue;
    product.rows = {starts_, count, piece.runOffsets.data(), piece.runOffsets.size(),
                    matrix.steps()};
    product.rowTerms = matrix.findRowTerms(product.rows, rowTerms_);
    for (size_t index = firstTile; index < endTile; ++index) {
      TiledMatrix::Tile tile = matrix.tile(index - piece.firstTile);
      const size_t column = piece.firstColumn + tile.firstColumn;
      product.epilogue = p.epilogue_.from(column);
      product.weights.scales = p.epilogue_.weightScales(column);
      product.output = output + column * p.outputBytes_;
      if (!p.packed_ && matrix.suitsUnpacked(source_, count)) {
        // Several tiles share the cost of one call.
        while (index + 1 < endTile && tile.columns + matrix.tile(0).columns <= kMaxTileColumns)
          tile.columns += matrix.tile(++index - piece.firstTile).columns;
        matrix.multiplyUnpacked(piece.sourceIn(source_), tile, product);
        continue;
      }
      if (!p.packed_) matrix.packTile(piece.sourceIn(source_), tile, packedTile_);
      const uint8_t* packed =
          p.packed_ ? p.packed_ + piece.packedOffset + matrix.packedOffset(tile) : packedTile_;
      const bool readsPackedNext = p.packed_ && p.widenedTileBytes_ == 0 && index + 1 < endTile;
      product.nextWeights = readsPackedNext ? packed + matrix.packedBytes(tile) : nullptr;
      matrix.multiply(packed, tile, product, widenedTile_);
    }
  }
}

}  // namespace nnsl::cpu
