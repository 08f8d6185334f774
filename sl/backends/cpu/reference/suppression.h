// Non-maximum suppression.
#pragma once

#include <tuple>

#include "backends/cpu/kernel.h"
#include "backends/cpu/reference/box.h"

namespace nnsl::cpu {

struct Candidate {
  Box box;
  float score;
  uint32_t index;
  uint32_t label;
};

// A growing list in a kernel's scratch memory. Its scores are never NaN, so they can be sorted.
class Candidates {
 public:
  Candidates(const Call& call, size_t capacity)
      : first_(call.scratch<Candidate>(capacity)), end_(first_) {}

  Candidate* begin() const { return first_; }
  Candidate* end() const { return end_; }
  void add(const Candidate& candidate) {
    if (!std::isnan(candidate.score)) *end_++ = candidate;
  }
  void endAt(Candidate* end) { end_ = end; }
  // An empty list in the room that this one has left.
  Candidates after() const {
    Candidates rest = *this;
    rest.first_ = end_;
    return rest;
  }

  // Sorts by score, and keeps no more than `limit` unless that is negative.
  void keepBest(int64_t limit) {
    std::sort(first_, end_, [](const Candidate& a, const Candidate& b) {
      return std::tie(b.score, a.label, a.index) < std::tie(a.score, b.label, b.index);
    });
    if (limit >= 0 && limit < end_ - first_) end_ = first_ + limit;
  }

  // From `next` on, takes the best up to `limit` times. After each, `survives(other, overlap)`
  // decides on every other candidate, and may lower its score.
  template <typename Survives>
  void suppress(Candidate* next, int64_t limit, Survives survives) {
    for (int64_t taken = 0; next < end_ && taken != limit; ++taken, ++next) {
      std::iter_swap(next, std::max_element(next, end_, [](const auto& a, const auto& b) {
                       return a.score < b.score;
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

  void suppressOverlaps(Candidate* next, int64_t limit, float threshold) {
    suppress(next, limit, [&](Candidate&, float overlap) { return !(overlap >= threshold); });
  }

 private:
  Candidate *first_, *end_;
};

}  // namespace nnsl::cpu
