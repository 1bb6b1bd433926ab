#pragma once

#include <string>

#include "analysis/tensorrt/layer_link.h"
#include "output/viewer/layout.h"

namespace gpuprof::output {

/// Encodes what the page shows of a selected box, for web/data/box_details.js. The page unpacks a
/// block of these only when one of its boxes is selected.
class BoxDetails {
 public:
  /// `layers` may be null.
  BoxDetails(const Analysis& analysis, const analysis::LayerLink* layers, const Layout& layout);

  std::string encode(size_t first, size_t last) const;

 private:
  class Encoder;

  /// An operation's launch, a launch's first operation, or the range that was projected.
  int64_t partner_of(const Slice& slice) const;

  const Analysis& analysis_;
  const analysis::LayerLink* layers_;
  const Layout& layout_;
  // These hold the numbers of boxes, or -1.
  IdVector<RangeId, int32_t> range_boxes_ =
      IdVector<RangeId, int32_t>(analysis_.trace().ranges.size(), -1);
  IdVector<CallId, int32_t> call_boxes_ =
      IdVector<CallId, int32_t>(analysis_.trace().calls.size(), -1);
  IdVector<CallId, int32_t> launched_boxes_ = call_boxes_;
};

}  // namespace gpuprof::output
