#pragma once

#include "ops/convolution.h"

namespace nnsl::cpu {

// Copies out the pixels under a convolution's window, as one row of a matrix for each output pixel.
class PatchCopier {
 public:
  // Copies may run over a row's end by this many bytes.
  static constexpr size_t kSlack = 16;

  // `blank` is the byte that a zero is made of. Rows are filled up with it to `rowBytes`.
  PatchCopier(const Convolution& conv, size_t elementSize, uint8_t blank, size_t rowBytes)
      : conv_(conv),
        pixelBytes_(conv.input.channels * elementSize),
        rowBytes_(rowBytes),
        blank_(blank) {}

  void copy(const uint8_t* image, size_t firstPixel, size_t count, uint8_t* rows) const;

 private:
  void copyAtEdge(const uint8_t* image, size_t batch, size_t y, size_t x, uint8_t* row) const;

  Convolution conv_;
  size_t pixelBytes_, rowBytes_;
  uint8_t blank_;
};

}  // namespace nnsl::cpu
