#include "output/timeline/slice_arguments.h"

#include <fmt/format.h>

#include <cmath>

#include "output/timeline/payload_text.h"

namespace gpuprof::output {

void ArgumentSink::payload(ArgumentName name, const Analysis& analysis, const Range& range) {
  text(name, payload_text(analysis, range));
}

SliceDescriber::SliceDescriber(const Analysis& analysis, const analysis::LayerLink* layers)
    : analysis_(analysis),
      trace_(analysis.trace()),
      launches_(analysis.launches()),
      layers_(layers) {}

void SliceDescriber::describe(const Slice& slice, ArgumentSink& sink) {
  if (slice.kind == SliceKind::kRange)
    describe_range(trace_.ranges[id_at<RangeId>(slice.index)], sink);
  if (slice.kind == SliceKind::kMark) describe_range(trace_.marks[slice.index], sink);
  if (slice.kind == SliceKind::kOp) describe_op(id_at<OpId>(slice.index), sink);
  if (slice.kind == SliceKind::kLibraryCall)
    describe_library_call(trace_.library_calls[slice.index], sink);
  if (slice.kind == SliceKind::kCall) {
    const Call& call = trace_.calls[id_at<CallId>(slice.index)];
    sink.unsigned_integer("correlationId", static_cast<uint64_t>(call.correlation));
    if (call.result != 0) sink.integer("result", call.result);
  }
  if (slice.kind == SliceKind::kThreadState &&
      trace_.thread_spans[slice.index].state == ThreadState::kRunning)
    sink.integer("cpu", trace_.thread_spans[slice.index].cpu);
  if (layers_ != nullptr) describe_layer(slice, sink);
}

void SliceDescriber::describe_layer(const Slice& slice, ArgumentSink& sink) const {
  RangeId range = kNone<RangeId>;
  if (slice.kind == SliceKind::kRange || slice.kind == SliceKind::kProjectedRange)
    range = id_at<RangeId>(slice.index);
  if (slice.kind == SliceKind::kOp) range = layers_->layer_of(id_at<OpId>(slice.index));
  if (range == kNone<RangeId> || !layers_->is_layer(range)) return;
  sink.text("layer", trace_.strings[trace_.ranges[range].name]);
  const LayerInfo* info = layers_->info_of(range);
  if (info == nullptr) return;
  if (!info->type.empty()) sink.text("layerType", info->type);
  if (!info->precision.empty()) sink.text("precision", info->precision);
  if (!info->tactic.empty()) sink.text("tactic", info->tactic);
  if (!info->onnx_nodes.empty()) sink.texts("onnxNodes", info->onnx_nodes);
}

void SliceDescriber::describe_range(const Range& range, ArgumentSink& sink) const {
  if (range.domain != StringId{}) sink.text("domain", trace_.strings[range.domain]);
  if (range.end_thread != range.thread)
    sink.integer("endThread", trace_.threads[range.end_thread].tid);
  if (range.flags != 0)
    sink.text("incomplete", (range.flags & kLeftOpen) != 0 ? "left open" : "clipped");
  if (range.detail == 0) return;
  const RangeDetail& detail = trace_.range_details[range.detail];
  if (detail.category != 0) sink.integer("category", detail.category);
  if (detail.category_name != StringId{})
    sink.text("categoryName", trace_.strings[detail.category_name]);
  if (detail.color) sink.text("color", fmt::format("#{:06x}", *detail.color & 0xFFFFFF));
  if (const auto* value = std::get_if<int64_t>(&detail.payload)) sink.integer("payload", *value);
  if (const auto* value = std::get_if<uint64_t>(&detail.payload))
    sink.unsigned_integer("payload", *value);
  if (const auto* value = std::get_if<double>(&detail.payload)) {
    std::isfinite(*value) ? sink.real("payload", *value)
                          : sink.text("payload", fmt::format("{}", *value));
  }
  if (detail.json != StringId{}) sink.payload("data", analysis_, range);
}

void SliceDescriber::describe_library_call(const LibraryCall& call, ArgumentSink& sink) {
  const auto if_known = [&sink](ArgumentName name, int64_t value) {
    if (value >= 0) sink.integer(name, value);
  };
  if_known("bytes", call.details.bytes);
  if_known("receivedBytes", call.details.received_bytes);
  if_known(
      call.kind == LibraryCallKind::kMpiCollective ? ArgumentName("root") : ArgumentName("peer"),
      call.details.peer);
  if_known("tag", call.details.tag);
  if_known("receivedFrom", call.details.source);
  if_known("receivedTag", call.details.received_tag);
}

void SliceDescriber::describe_op(OpId id, ArgumentSink& sink) {
  const GpuOp& op = trace_.ops[id];
  if (op.correlation != Correlation{})
    sink.unsigned_integer("correlationId", static_cast<uint64_t>(op.correlation));
  if (op.kind == OpKind::kKernel) {
    const Kernel& kernel = trace_.kernels[op.detail];
    sink.dimensions("grid", kernel.grid);
    sink.dimensions("block", kernel.block);
    sink.integer("registers", kernel.registers);
    sink.integer("sharedBytes", int64_t{kernel.static_shared_bytes} + kernel.dynamic_shared_bytes);
    if (kernel.graph_node != 0) sink.unsigned_integer("graphNodeId", kernel.graph_node);
  } else if (op.kind == OpKind::kGraph) {
    sink.integer("graphId", op.detail);
  } else {
    const Transfer& transfer = trace_.transfers[op.detail];
    sink.integer("bytes", transfer.bytes);
    if (op.kind == OpKind::kCopy) sink.text("source", label(transfer.source));
    sink.text("destination", label(transfer.destination));
    if (transfer.source_device >= 0) sink.integer("sourceDevice", transfer.source_device);
    if (transfer.destination_device >= 0)
      sink.integer("destinationDevice", transfer.destination_device);
  }
  if (attribution_ == nullptr) attribution_ = &analysis_.attribution();
  ranges_.clear();
  attribution_->append_ranges(launches_[id], ranges_);
  sink.range_names("NVTXRegions", ranges_);
}

}  // namespace gpuprof::output
