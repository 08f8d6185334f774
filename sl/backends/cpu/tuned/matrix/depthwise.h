// A depthwise convolution with as many input channels as output channels.
//
// Floats are read straight from the image, and taps that fall on padding are left out. 8-bit lines
// are first *staged*: copied with their padding, and interleaved so that one step of the dot
// product covers several taps. The image is cut into strips of pixels and slices of channels whose
// staged lines stay in the first-level cache. Floats are staged too if they have few channels or
// short lines.
//
// With few channels and a stride of 1, several neighbouring pixels count as one *wide* pixel, which
// fills the vectors.
#pragma once

#include "backends/cpu/tuned/matrix/epilogue.h"
#include "ops/convolution.h"

namespace nnsl::cpu {

// The lines of one image, of which memory may hold only the latest `slots`.
struct LineRing {
  uint8_t* start;
  size_t lineBytes, slots;

  uint8_t* line(size_t y) const { return start + (y < slots ? y : y % slots) * lineBytes; }
};

class Depthwise {
 public:
  // A rectangle of one image's output.
  struct Region {
    size_t top, bottom, left, right;
  };

  // Inputs 1 and 2 of `op` must be constants. The input channels of `conv` are ignored.
  Depthwise(const Operands& op, const Convolution& conv, const Machine& machine,
            WeightStore& store);

  // `output` is where the region's top line starts. `scratch` must have room for scratchBytes().
  void compute(const LineRing& input, const Region& region, uint8_t* output,
               uint8_t* scratch) const;

  // Returns the input lines that the output lines from `top` up to `bottom` read.
  Range<size_t> inputLines(size_t top, size_t bottom) const;

  const Convolution& geometry() const { return conv_; }
  // The number of output lines that compute() needs in order to be efficient.
  size_t bandLines() const;
  size_t scratchBytes() const;
  // The cost of one output line, as Machine::tasksFor() counts it.
  size_t workOfLine() const;

 private:
  // Consecutive output columns for which the same taps lie inside the image.
  struct Segment {
    size_t left, right, firstTap, taps;
  };
  // A strip of pixels and a slice of channels.
  struct Patch {
    Region region;
    size_t firstChannel, channels;
  };
  struct Scratch;

  void findSegments();
  void choosePatches();
  template <typename Factor>
  void packWeights(const Operands& op, WeightStore& store);
  size_t stagedPixels(size_t outputs) const;
  DepthwisePixels startJob(const uint8_t* const* lines, size_t firstChannel) const;
  void computeDirectly(const LineRing& input, const Region& region, uint8_t* output,
                       const uint8_t** lines) const;
  void computeStaged(const LineRing& input, const Patch& patch, uint8_t* output,
                     const Scratch& scratch) const;
  void stage(const LineInterleaving& job) const;

  Convolution conv_;
  const MatrixLoops& loops_;
  Loop<DepthwisePixels> convolve_;
  size_t elementBytes_, channels_, lanes_;
  bool isStaged_;
  // The input lines in a staged line, and the size of one channel of one of its pixels.
  size_t factors_, valueBytes_;
  // The staged lines under one window, and the pixels in a wide pixel.
  size_t groups_, widePixels_;
  // Quads take int8 weights. One that does not fit is split into this many that do, and each staged
  // line is read that many times.
  size_t weightParts_ = 1;
  // The stored zero point, what staging XORs into each byte, and the staged zero point.
  uint8_t storedZero_, stagingFlip_ = 0;
  int32_t stagedZero_ = 0;
  ChannelEpilogue epilogue_;
  const uint8_t* weights_;
  std::vector<uint32_t> bias_;
  std::vector<Segment> segments_;
  size_t stripPixels_ = 0, sliceChannels_ = 0, slots_ = 0, slotBytes_ = 0;
  // Only every n-th input line starts a staged line.
  size_t lineSpacing_ = 1;
};

}  // namespace nnsl::cpu
