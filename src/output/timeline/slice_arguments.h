#pragma once

#include <vector>

#include "analysis/tensorrt/layer_link.h"
#include "output/timeline/timeline.h"

namespace gpuprof::output {

inline constexpr auto kArgumentNames = std::to_array<std::string_view>({
    // clang-format off
    "NVTXRegions", "block", "bytes", "category", "categoryName", "color", "correlationId", "cpu",
    "data", "destination", "destinationDevice", "domain", "endThread", "graphId", "graphNodeId",
    "grid", "incomplete", "layer", "layerType", "onnxNodes", "payload", "peer", "precision",
    "receivedBytes", "receivedFrom", "receivedTag", "registers", "result", "root", "sharedBytes",
    "source", "sourceDevice", "tactic", "tag",
    // clang-format on
});

/// One of kArgumentNames. Any other text fails to compile.
struct ArgumentName {
  consteval ArgumentName(const char* text) {
    while (kArgumentNames.at(index) != text) ++index;
  }
  size_t index = 0;
};

/// Receives what a viewer shows for a selected slice, so that every format says the same.
class ArgumentSink {
 public:
  virtual ~ArgumentSink() = default;
  virtual void integer(ArgumentName name, int64_t value) = 0;
  virtual void unsigned_integer(ArgumentName name, uint64_t value) = 0;
  virtual void real(ArgumentName name, double value) = 0;
  virtual void text(ArgumentName name, std::string_view value) = 0;
  virtual void texts(ArgumentName name, const std::vector<std::string>& values) = 0;
  virtual void dimensions(ArgumentName name, const Dimensions& value) = 0;
  virtual void range_names(ArgumentName name, const std::vector<RangeId>& ranges) = 0;
  /// The range's structured payload. By default it is the text that payload_text() gives.
  virtual void payload(ArgumentName name, const Analysis& analysis, const Range& range);
};

/// One for each thread.
class SliceDescriber {
 public:
  /// `layers` may be null.
  SliceDescriber(const Analysis& analysis, const analysis::LayerLink* layers);

  void describe(const Slice& slice, ArgumentSink& sink);

  /// The call that launched the slice, or kNone.
  CallId launch_of(const Slice& slice) const {
    return slice.kind == SliceKind::kOp ? launches_[id_at<OpId>(slice.index)] : kNone<CallId>;
  }

 private:
  void describe_range(const Range& range, ArgumentSink& sink) const;
  static void describe_library_call(const LibraryCall& call, ArgumentSink& sink);
  void describe_op(OpId id, ArgumentSink& sink);
  void describe_layer(const Slice& slice, ArgumentSink& sink) const;

  const Analysis& analysis_;
  const Trace& trace_;
  const analysis::Launches& launches_;
  const analysis::LayerLink* layers_;
  const analysis::Attribution* attribution_ = nullptr;
  std::vector<RangeId> ranges_;
};

}  // namespace gpuprof::output
