// Non-maximum suppression, which the detection kernels share.
#pragma once

#include <tuple>

#include "backends/cpu/kernel.h"
#include "backends/cpu/reference/box.h"

namespace nnsl::cpu {

// A box that may become a detection. `index` breaks ties between equal scores.
struct Candidate {
  Box box;
  float score;
  uint32_t index;
  uint32_t label;
};

// A growing list in a kernel's scratch memory. A NaN score is never added, so the list can be
// sorted.
class Candidates {
 public:
  Candidates(const KernelCall& call, size_t capacity)
      : first_(call.scratch<Candidate>(capacity)), end_(first_) {}

  Candidate* begin() const { return first_; }
  Candidate* end() const { return end_; }
  void add(const Candidate& candidate) {
    if (!std::isnan(candidate.score)) *end_++ = candidate;
  }
  void endAt(Candidate* end) { end_ = end; }
  // Returns an empty list that uses the capacity after this one's end.
  Candidates after() const {
    Candidates rest = *this;
    rest.first_ = end_;
    return rest;
  }

  // Sorts by falling score, and keeps at most `limit` candidates. A negative limit keeps all.
  void keepBest(int64_t limit) {
    std::sort(first_, end_, [](const Candidate& a, const Candidate& b) {
      return std::tie(b.score, a.label, a.index) < std::tie(a.score, b.label, b.index);
    });
    if (limit >= 0 && limit < end_ - first_) end_ = first_ + limit;
  }

  // Greedy suppression among the candidates from `next` on. It picks the best one that is left, at
  // most `limit` times. After each pick, `survives(other, overlap)` decides whether each remaining
  // candidate stays, and may lower its score. Of equal scores, which 8-bit models often have, the
  // earlier box wins, as in TFLite.
  template <typename Survives>
  void suppress(Candidate* next, int64_t limit, Survives survives) {
    for (int64_t taken = 0; next < end_ && taken != limit; ++taken, ++next) {
      std::iter_swap(next, std::max_element(next, end_, [](const auto& a, const auto& b) {
                       return std::tie(a.score, b.index) < std::tie(b.score, a.index);
                     }));
      for (Candidate* other = next + 1; other < end_;) {
        if (survives(*other, other->box.overlap(next->box))) {
          ++other;
        } else {
          *other = *--end_;
        }
      }
    }
    end_ = next;
  }

  // Hard suppression, which drops each candidate whose overlap reaches the threshold.
  void suppressOverlaps(Candidate* next, int64_t limit, float threshold) {
    suppress(next, limit, [&](Candidate&, float overlap) { return !(overlap >= threshold); });
  }

 private:
  Candidate *first_, *end_;
};

}  // namespace nnsl::cpu
