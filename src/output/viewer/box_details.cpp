#include "output/viewer/box_details.h"

#include "analysis/kernels/occupancy.h"
#include "base/json/json.h"
#include "base/text/text.h"
#include "model/names/names.h"
#include "model/payload_strings.h"
#include "output/timeline/slice_arguments.h"
#include "output/viewer/page.h"

namespace gpuprof::output {

/// What changes from box to box goes in columns of steps. The rest repeats, so each distinct set
/// of arguments is kept once, as JSON. Integers are strings there, since JavaScript would round.
/// After those sets come the long strings that their payloads refer to, by id.
class BoxDetails::Encoder final : public ArgumentSink {
 public:
  explicit Encoder(const BoxDetails& details)
      : details_(details), describer_(details.analysis_, details.layers_) {}

  void add(const Slice* slice) {
    arguments_text_ = "{";
    correlation_ = 0;
    region_count_ = 0;
    if (slice != nullptr) {
      add_full_name(*slice);
      describer_.describe(*slice, *this);
      if (slice->is(kKernel)) add_occupancy(*slice);
    }
    arguments_.add(index_of(distinct_arguments_.intern(arguments_text_ += '}')));
    correlations_.add_step(previous_correlation_, correlation_);
    partners_.add_step(previous_partner_, slice == nullptr ? -1 : details_.partner_of(*slice));
    region_counts_.add(region_count_);
  }

  std::string finish() const {
    std::string out = arguments_.bytes() + correlations_.bytes() + partners_.bytes() +
                      region_counts_.bytes() + regions_.bytes();
    out += '[';
    for (const StringId id : distinct_arguments_.ids())
      out.append(id == StringId{} ? "{}" : distinct_arguments_[id]) += ',';
    out += '{';
    for (const StringId id : payload_strings_.keys()) {
      out += fmt::format("{}\"{}\":", out.back() == '{' ? "" : ",", index_of(id));
      append_json_string(out, details_.analysis_.trace().strings[id]);
    }
    return out + "}]";
  }

 private:
  void add_full_name(const Slice& slice) {
    if (!slice.is(kRange)) return;
    const Trace& trace = details_.analysis_.trace();
    const std::string_view name = trace.strings[slice_name(trace, slice)];
    if (fold_pytorch_ids(name) != name) append_json_string(key("fullName"), name);
  }

  void add_occupancy(const Slice& slice) {
    const Trace& trace = details_.analysis_.trace();
    const GpuOp op = trace.ops[id_at<OpId>(slice.index)];
    const std::optional<analysis::GpuLimits>& gpu = limits_[index_of(trace.gpu_of(op))];
    const auto occupancy =
        gpu ? analysis::occupancy_of(analysis::shape_of(trace.kernels[op.row]), *gpu)
            : std::nullopt;
    if (!occupancy) return;
    key("occupancy") += fmt::format("\"{:.3g}%\"", 100 * occupancy->fraction);
    append_json_string(key("occupancyLimiter"), label(occupancy->limiter));
    key("waves") += fmt::format("\"{:.{}f}\"", occupancy->waves, occupancy->waves < 0.01 ? 3 : 2);
  }

  std::string& key(std::string_view name) {
    return arguments_text_.append(arguments_text_ == "{" ? "\"" : ",\"").append(name).append("\":");
  }
  void put(ArgumentName name, std::string_view text) {
    append_json_string(key(kArgumentNames.at(name.index)), text);
  }
  void integer(ArgumentName name, int64_t value) override { put(name, std::to_string(value)); }
  void unsigned_integer(ArgumentName name, uint64_t value) override {
    constexpr uint64_t kLargestExactStep = uint64_t{1} << 51;
    if (name.index == ArgumentName("correlationId").index && value < kLargestExactStep) {
      correlation_ = static_cast<int64_t>(value);
    } else {
      put(name, std::to_string(value));
    }
  }
  void real(ArgumentName name, double value) override {
    key(kArgumentNames.at(name.index)) += json_text(value);
  }
  void text(ArgumentName name, std::string_view value) override { put(name, value); }
  void texts(ArgumentName name, const std::vector<std::string>& values) override {
    put(name, join(values, ", "));
  }
  void dimensions(ArgumentName name, const Dimensions& value) override {
    put(name, fmt::format("{} × {} × {}", value[0], value[1], value[2]));
  }
  void payload(ArgumentName name, const Analysis& analysis, const Range& range) override {
    const Trace& trace = analysis.trace();
    const std::string_view json = trace.strings[range.json];
    for_each_string_reference(json, [this](StringId id) { payload_strings_.insert(id); });
    put(name, json);
  }
  void range_names(ArgumentName /*name*/, const std::vector<RangeId>& ranges,
                   std::span<const uint32_t> captured) override {
    // They may lie before the recording, and so have no box to link to.
    const Trace& trace = details_.analysis_.trace();
    const auto name_of = [&](uint32_t row) {
      return std::string(trace.strings[trace.captured_ranges[row].name]);
    };
    if (!captured.empty()) put("capturedIn", join(mapped(captured, name_of), " > "));
    region_count_ = ranges.size();
    previous_regions_.resize(std::max(previous_regions_.size(), ranges.size()));
    for (size_t depth = 0; depth < ranges.size(); ++depth)
      regions_.add_step(previous_regions_[depth], details_.range_boxes_[ranges[depth]]);
  }

  const BoxDetails& details_;
  SliceDescriber describer_;
  const std::vector<std::optional<analysis::GpuLimits>> limits_ =
      mapped(details_.analysis_.trace().gpus, analysis::limits_of);
  StringPool distinct_arguments_;
  DenseIndex<StringId> payload_strings_;
  NumberColumn arguments_, correlations_, partners_, region_counts_, regions_;
  int64_t previous_correlation_ = 0;
  int64_t previous_partner_ = 0;
  std::vector<int64_t> previous_regions_;

  // Of the box in hand.
  std::string arguments_text_;
  int64_t correlation_ = 0;
  size_t region_count_ = 0;
};

BoxDetails::BoxDetails(const Analysis& analysis, const analysis::LayerLink* layers,
                       const Layout& layout)
    : analysis_(analysis), layers_(layers), layout_(layout) {
  const Launches& launches = analysis.launches();
  for (int32_t box = 0; box < std::ssize(layout.boxes); ++box) {
    const Slice* slice = layout.boxes[box].slice;
    if (slice == nullptr) continue;
    if (slice->is(kRange)) range_boxes_[id_at<RangeId>(slice->index)] = box;
    if (slice->is(kCudaCall)) call_boxes_[id_at<CallId>(slice->index)] = box;
    if (!slice->is_op()) continue;
    const CallId launch = launches[id_at<OpId>(slice->index)];
    if (launch == kNone<CallId>) continue;
    // On a tie the later box wins, which is a copy in its stream and not in the row of copies.
    int32_t& first = launched_boxes_[launch];
    if (first < 0 || slice->time.start <= layout.boxes[first].time.start) first = box;
  }
}

int64_t BoxDetails::partner_of(const Slice& slice) const {
  if (slice.is_projected()) return range_boxes_[id_at<RangeId>(slice.index)];
  if (slice.is(kCudaCall)) return launched_boxes_[id_at<CallId>(slice.index)];
  if (!slice.is_op()) return -1;
  const CallId launch = analysis_.launches()[id_at<OpId>(slice.index)];
  return launch == kNone<CallId> ? -1 : call_boxes_[launch];
}

std::string BoxDetails::encode(size_t first, size_t last) const {
  Encoder encoder(*this);
  for (size_t box = first; box < last; ++box) encoder.add(layout_.boxes[box].slice);
  return encoder.finish();
}

}  // namespace gpuprof::output
