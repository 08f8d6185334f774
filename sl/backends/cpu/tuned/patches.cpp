#include "backends/cpu/tuned/patches.h"

namespace nnsl::cpu {

void PatchCopier::copyAtEdge(const uint8_t* image, size_t batch, size_t y, size_t x,
                             uint8_t* row) const {
  const Window& window = conv_.window;
  const Image& in = conv_.input;
  std::memset(row, blank_, rowBytes_);
  for (int32_t tapY = 0; tapY < window.y.size; ++tapY) {
    const uint64_t inY = window.y.source(y, tapY);
    for (int32_t tapX = 0; tapX < window.x.size; ++tapX, row += pixelBytes_) {
      const uint64_t inX = window.x.source(x, tapX);
      if (inY >= in.height || inX >= in.width) continue;
      std::memcpy(row, image + ((batch * in.height + inY) * in.width + inX) * pixelBytes_,
                  pixelBytes_);
    }
  }
}

void PatchCopier::copy(const uint8_t* image, size_t firstPixel, size_t count, uint8_t* rows) const {
  const Window window = conv_.window;
  const Image in = conv_.input, out = conv_.output;
  const size_t pixelBytes = pixelBytes_, rowBytes = rowBytes_, lineBytes = in.width * pixelBytes;
  const size_t imageBytes = size_t{in.batches} * in.height * lineBytes;
  // Without dilation, one line of the window is one run of bytes.
  const size_t runs = window.x.dilation == 1 ? 1 : window.x.size;
  const size_t runBytes = window.x.size / runs * pixelBytes;
  const size_t reach = (window.y.span() - 1) * lineBytes + window.x.span() * pixelBytes + kSlack;
  uint8_t blanks[4];
  std::memset(blanks, blank_, sizeof blanks);
  size_t x = firstPixel % out.width, y = firstPixel / out.width % out.height;
  size_t batch = firstPixel / out.width / out.height;
  for (; count > 0; --count, rows += rowBytes) {
    const int64_t top = window.y.source(y, 0), left = window.x.source(x, 0);
    const size_t corner = (batch * in.height + top) * lineBytes + left * pixelBytes;
    if (top < 0 || left < 0 || top + window.y.span() > in.height ||
        left + window.x.span() > in.width || corner + reach > imageBytes) {
      copyAtEdge(image, batch, y, x, rows);
    } else {
      uint8_t* target = rows;
      for (size_t tapY = 0; tapY < size_t(window.y.size); ++tapY) {
        const uint8_t* source = image + corner + tapY * window.y.dilation * lineBytes;
        for (size_t run = 0; run < runs;
             ++run, source += window.x.dilation * pixelBytes, target += runBytes) {
          size_t done = 0;
          do std::memcpy(target + done, source + done, kSlack);
          while ((done += kSlack) < runBytes);
        }
      }
      std::memcpy(target, blanks, sizeof blanks);
    }
    if (++x < out.width) continue;
    x = 0;
    if (++y < out.height) continue;
    y = 0;
    ++batch;
  }
}

}  // namespace nnsl::cpu
