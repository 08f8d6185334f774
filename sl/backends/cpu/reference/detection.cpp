// Reference kernels for the object-detection operations.
#include "ops/detection.h"

#include "backends/cpu/reference/families.h"
#include "backends/cpu/reference/suppression.h"

namespace nnsl::cpu {
namespace {

// Moves and scales a box, and clips it to its image. `deltas` holds [x, y, width, height] in its
// four fields.
Box applyDeltas(const Box& box, const Box& deltas, const Tensor& imageSizes, size_t batch) {
  const Box moved = Box::around(
      box.centerX() + deltas.left * box.width(), box.centerY() + deltas.top * box.height(),
      std::exp(deltas.right) * box.width(), std::exp(deltas.bottom) * box.height());
  const float height = load(imageSizes, 2 * batch), width = load(imageSizes, 2 * batch + 1);
  const auto within = [](float value, float extent) {
    return std::min(std::max(value, 0.0f), extent);
  };
  return {within(moved.left, width), within(moved.top, height), within(moved.right, width),
          within(moved.bottom, height)};
}

Result<void> transformBoxes(const KernelCall& call) {
  const size_t classes = call.in(1).shape[1] / 4;
  for (size_t region = 0; region < call.in(0).shape[0]; ++region) {
    const Box box = Box::in(call.in(0), region);
    NNSL_TRY(box.checkOrder());
    NNSL_ASSIGN(const uint32_t batch, readBatch(call.in(2), region, call.in(3).shape[0]));
    for (size_t index = region * classes; index < (region + 1) * classes; ++index) {
      applyDeltas(box, Box::in(call.in(1), index), call.in(3), batch).storeIn(call.out(), index);
    }
  }
  return {};
}

// Writes one detection to the first three outputs.
void storeRow(const KernelCall& call, size_t row, const Candidate& candidate,
              int32_t classOrBatch) {
  store(call.out(0), row, candidate.score);
  candidate.box.storeIn(call.out(1), row);
  call.out(2).write<int32_t>()[row] = classOrBatch;
}

// Returns the factor by which a score is lowered for this overlap with a better box.
float decay(const BoxSuppression& op, float overlap) {
  if (op.kernel == SuppressionKernel::Gaussian) return std::exp(-overlap * overlap / op.sigma);
  if (overlap < op.overlapThreshold) return 1;
  return op.kernel == SuppressionKernel::Linear ? 1 - overlap : 0;
}

Result<void> suppressBoxes(const KernelCall& call) {
  NNSL_ASSIGN(const BoxSuppression op, decodeBoxSuppression(call));
  const int32_t* batches = call.in(2).read<int32_t>();
  uint32_t rows = 0;
  for (uint32_t first = 0, end = 0; first < op.regions; first = end) {
    // Consecutive regions with the same batch index belong to one image, and are handled together.
    const int32_t batch = batches[end++];
    while (end < op.regions && batches[end] == batch) ++end;
    Candidates kept(call, size_t{end - first} * op.classes);
    for (uint32_t label = 1; label < op.classes; ++label) {
      Candidate* const firstOfClass = kept.end();
      for (uint32_t region = first; region < end; ++region) {
        const uint32_t index = region * op.classes + label;
        const float score = load(call.in(0), index);
        if (score > op.scoreThreshold) kept.add({Box::in(call.in(1), index), score, index, label});
      }
      kept.suppress(firstOfClass, op.limit, [&](Candidate& other, float overlap) {
        other.score *= decay(op, overlap);
        return other.score >= op.decayedThreshold;
      });
    }
    kept.keepBest(op.limit);
    // The output is ordered by class, and within a class by falling score.
    std::sort(kept.begin(), kept.end(), [](const Candidate& a, const Candidate& b) {
      return std::tie(a.label, b.score, a.index) < std::tie(b.label, a.score, b.index);
    });
    for (const Candidate& candidate : kept) {
      call.out(3).write<int32_t>()[rows] = batch;
      storeRow(call, rows++, candidate, candidate.label);
    }
  }
  call.keepRows(rows);
  return {};
}

Result<void> generateProposals(const KernelCall& call) {
  NNSL_ASSIGN(const Proposals op, decodeProposals(call));
  Image oneImage = op.scores, deltas = op.scores;
  oneImage.batches = 1;
  deltas.channels *= 4;
  for (uint32_t anchor = 0; anchor < oneImage.channels; ++anchor) {
    NNSL_TRY(Box::in(call.in(2), anchor).checkOrder());
  }
  uint32_t rows = 0;
  for (uint32_t batch = 0; batch < op.scores.batches; ++batch) {
    Candidates kept(call, oneImage.shape().count());
    uint32_t index = 0;
    forEachCell(oneImage, [&](uint32_t, uint32_t y, uint32_t x, uint32_t anchor) {
      const auto delta = [&](uint32_t i) {
        return load(call.in(1), deltas.index(batch, y, x, 4 * anchor + i));
      };
      const Box base = Box::in(call.in(2), anchor);
      const float across = x * op.strideX, down = y * op.strideY;
      const Box shifted{base.left + across, base.top + down, base.right + across,
                        base.bottom + down};
      kept.add({applyDeltas(shifted, {delta(0), delta(1), delta(2), delta(3)}, call.in(3), batch),
                load(call.in(0), op.scores.index(batch, y, x, anchor)), index++, 0});
    });
    kept.keepBest(op.limitBefore > 0 ? op.limitBefore : -1);
    kept.endAt(std::remove_if(kept.begin(), kept.end(), [&](const Candidate& candidate) {
      const Box& box = candidate.box;
      return !(box.width() > op.minimumSize && box.height() > op.minimumSize &&
               box.centerY() < load(call.in(3), 2 * batch) &&
               box.centerX() < load(call.in(3), 2 * batch + 1));
    }));
    kept.suppressOverlaps(kept.begin(), op.limitAfter > 0 ? op.limitAfter : -1,
                          op.overlapThreshold);
    for (const Candidate& candidate : kept) storeRow(call, rows++, candidate, batch);
  }
  call.keepRows(rows);
  return {};
}

// DETECTION_POSTPROCESSING for one image. The operation puts y before x throughout, so its boxes
// are held with the two swapped.
class Postprocessor {
 public:
  Postprocessor(const KernelCall& call, const Postprocessing& op, size_t batch)
      : call_(call), op_(op), batch_(batch), kept_(call, size_t{op.anchors + 1} * op.classes) {}

  // Writes the detections, and returns their number.
  int32_t run() {
    if (op_.suppressesByClass) {
      suppressByClass();
    } else {
      suppressByBox();
    }
    return used_;
  }

 private:
  float score(uint32_t anchor, uint32_t label) const {
    return load(call_.in(0), (batch_ * op_.anchors + anchor) * op_.classes + label);
  }

  void addCandidate(uint32_t anchor, uint32_t label, float score) {
    if (!(score > op_.scoreThreshold)) return;
    const auto base = [&](size_t i) { return load(call_.in(2), size_t{4} * anchor + i); };
    const auto delta = [&](size_t i) {
      return load(call_.in(1), (batch_ * op_.anchors + anchor) * op_.deltaSize + i);
    };
    kept_.add({Box::around(base(0) + base(2) * delta(0) / op_.scaleY,
                           base(1) + base(3) * delta(1) / op_.scaleX,
                           base(2) * std::exp(delta(2) / op_.scaleHeight),
                           base(3) * std::exp(delta(3) / op_.scaleWidth)),
               score, anchor, label});
  }

  void emit(const Candidate& candidate) {
    const int32_t label = op_.labelsIncludeBackground ? candidate.label : candidate.label - 1;
    storeRow(call_, batch_ * op_.slots + used_, candidate, label);
    ++used_;
  }

  // The regular algorithm, which suppresses within each class.
  void suppressByClass() {
    for (uint32_t label = 1; label < op_.classes; ++label) {
      Candidate* const firstOfClass = kept_.end();
      for (uint32_t anchor = 0; anchor < op_.anchors; ++anchor)
        addCandidate(anchor, label, score(anchor, label));
      kept_.suppressOverlaps(firstOfClass, op_.limitPerClass, op_.overlapThreshold);
    }
    kept_.keepBest(op_.limit);
    for (const Candidate& candidate : kept_) emit(candidate);
  }

  // The fast algorithm, which suppresses by each box's best score, and then lists its best classes.
  void suppressByBox() {
    for (uint32_t anchor = 0; anchor < op_.anchors; ++anchor) {
      const size_t first = (batch_ * op_.anchors + anchor) * op_.classes;
      // A box whose scores are all at or below the threshold is no candidate, whichever is best.
      float best = op_.scoreThreshold;
      withLoader(call_.in(0), [&](auto scoreAt) {
        int32_t isAnyAbove = 0;
        for (size_t label = 1; label < op_.classes; ++label)
          isAnyAbove |= scoreAt(first + label) > best;
        for (size_t label = 1; isAnyAbove && label < op_.classes; ++label)
          best = std::max(best, scoreAt(first + label));
      });
      addCandidate(anchor, 0, best);
    }
    kept_.suppressOverlaps(kept_.begin(), op_.limit, op_.overlapThreshold);
    for (const Candidate& chosen : kept_) {
      Candidates labels = kept_.after();
      for (uint32_t label = 1; label < op_.classes; ++label) {
        labels.add({chosen.box, score(chosen.index, label), chosen.index, label});
      }
      labels.keepBest(op_.classesPerBox);
      for (const Candidate& candidate : labels) emit(candidate);
    }
  }

  const KernelCall& call_;
  const Postprocessing& op_;
  size_t batch_;
  Candidates kept_;
  int32_t used_ = 0;
};

Result<void> postprocess(const KernelCall& call) {
  NNSL_ASSIGN(const Postprocessing op, decodePostprocessing(call));
  for (size_t index = 0; index < 3; ++index)
    std::memset(call.out(index).data, 0, call.out(index).byteSize());
  for (size_t batch = 0; batch < op.batches; ++batch) {
    call.out(3).write<int32_t>()[batch] = Postprocessor(call, op, batch).run();
  }
  return {};
}

}  // namespace

KernelList detectionKernels() {
  return {{Op::AXIS_ALIGNED_BBOX_TRANSFORM, transformBoxes},
          {Op::BOX_WITH_NMS_LIMIT, suppressBoxes},
          {Op::GENERATE_PROPOSALS, generateProposals},
          {Op::DETECTION_POSTPROCESSING, postprocess}};
}

}  // namespace nnsl::cpu
