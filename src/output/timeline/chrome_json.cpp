#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "base/json/json.h"
#include "base/text/text.h"
#include "output/timeline/formats.h"
#include "output/timeline/slice_arguments.h"

namespace gpuprof::output {
namespace {

using namespace std::string_view_literals;

class JsonArguments final : public ArgumentSink {
 public:
  JsonArguments(const Trace& trace, std::string& out) : trace_(trace), out_(out) {}

  void integer(ArgumentName name, int64_t value) override { append_integer(key(name), value); }
  void unsigned_integer(ArgumentName name, uint64_t value) override {
    key(name) += std::to_string(value);
  }
  void real(ArgumentName name, double value) override { key(name) += fmt::format("{}", value); }
  void text(ArgumentName name, std::string_view value) override {
    append_json_string(key(name), value);
  }

  void dimensions(ArgumentName name, const Dimensions& value) override {
    key(name);
    for (const uint32_t& size : value)
      append_integer(out_ += &size == value.data() ? '[' : ',', size);
    out_ += ']';
  }

  void range_names(ArgumentName name, const std::vector<RangeId>& ranges,
                   std::span<const uint32_t> captured) override {
    append_range_names(key(name), trace_, ranges, captured);
  }

  void texts(ArgumentName name, const std::vector<std::string>& values) override {
    key(name) += json_text(values);
  }

  void close() {
    if (is_open_) out_ += '}';
  }

 private:
  std::string& key(ArgumentName name) {
    out_ += std::exchange(is_open_, true) ? ",\""sv : R"(,"args":{")"sv;
    return out_.append(kArgumentNames[name.index]).append("\":");
  }

  const Trace& trace_;
  std::string& out_;
  bool is_open_ = false;
};

class ChromeJsonWriter {
 public:
  ChromeJsonWriter(const Analysis& analysis, const analysis::LayerLink* layers, Sink& sink)
      : analysis_(analysis), layers_(layers), sink_(sink) {
    for (const Track& track : timeline_.tracks) {
      places_.push_back(
          fmt::format(R"("pid":{},"tid":{},"ts":)", timeline_.groups[track.group].pid, track.tid));
    }
    for (uint32_t source = 0; source <= Slice::kProjected; ++source)
      categories_.push_back(
          fmt::format(R"(,"cat":"{}","name":)", Slice{{}, 0, 0, source}.style().category));
  }

  void write() {
    write_names();
    // The arrows come last, because each binds to a slice that the viewer has already read.
    for (const bool are_arrows : {false, true}) {
      for (const SliceRow& row : timeline_.rows) {
        if (are_arrows && !row[0].is_op()) continue;
        sink_.write_items(row.size(), [&](size_t first, size_t last, std::string& out) {
          SliceDescriber describer(analysis_, layers_);
          for (size_t i = first; i < last; ++i)
            are_arrows ? append_arrow(out, row[i], describer)
                       : append_slice(out, row[i], describer);
        });
      }
    }
    for (const CounterTrack& counter : timeline_.counters) write_counter(counter);
    sink_.write("\n]}\n");
  }

 private:
  void write_names() const {
    std::string out = fmt::format(
        R"({{"displayTimeUnit":"ns","otherData":{{"generator":"gpuprof","shift_ns":{}}},"traceEvents":[)",
        timeline_.shift.count());
    const char* separator = "\n";
    const auto name_and_order = [&](std::string_view kind, const std::string& ids,
                                    const std::string& name, size_t order) {
      out += fmt::format(R"({}{{"ph":"M","name":"{}_name",{},"args":{{"name":)",
                         std::exchange(separator, ",\n"), kind, ids);
      append_json_string(out, name);
      out += "}},\n";
      out += fmt::format(R"({{"ph":"M","name":"{}_sort_index",{},"args":{{"sort_index":{}}}}})",
                         kind, ids, order);
    };
    for (size_t i = 0; i < timeline_.groups.size(); ++i) {
      name_and_order("process", fmt::format(R"("pid":{})", timeline_.groups[i].pid),
                     timeline_.groups[i].name, i);
    }
    for (size_t i = 0; i < timeline_.tracks.size(); ++i) {
      const Track& track = timeline_.tracks[i];
      name_and_order(
          "thread",
          fmt::format(R"("pid":{},"tid":{})", timeline_.groups[track.group].pid, track.tid),
          track.name, i);
    }
    sink_.write(out);
  }

  void append_place(std::string& out, uint32_t track, Nanos time) const {
    append_microseconds(out += places_[track], time + timeline_.shift);
  }

  void append_slice(std::string& out, const Slice& slice, SliceDescriber& describer) {
    if (slice.is(kCudaCall)) call_tracks_[id_at<CallId>(slice.index)] = slice.track;
    const bool is_mark = slice.is_instant();
    out += is_mark ? ",\n{\"ph\":\"i\",\"s\":\"t\","sv : ",\n{\"ph\":\"X\","sv;
    append_place(out, slice.track, slice.time.start);
    if (!is_mark) append_microseconds(out += R"(,"dur":)"sv, slice.time.duration());
    out += categories_[slice.source];
    append_json_string(out, trace_.strings[slice_name(trace_, slice)]);
    JsonArguments arguments(trace_, out);
    describer.describe(slice, arguments);
    arguments.close();
    out += '}';
  }

  void append_arrow(std::string& out, const Slice& op, const SliceDescriber& describer) const {
    const CallId launch = describer.launch_of(op);
    if (launch == kNone<CallId>) return;
    const auto append_end = [&](std::string_view phase, uint32_t track, Nanos time) {
      append_place(out += phase, track, time);
      append_integer(out += R"(,"cat":"launch","name":"launch","id":)", op.index + 1);
      out += '}';
    };
    append_end(",\n{\"ph\":\"s\",", call_tracks_[launch], trace_.calls[launch].time.start);
    append_end(",\n{\"ph\":\"f\",\"bp\":\"e\",", op.track, op.time.start);
  }

  void write_counter(const CounterTrack& counter) const {
    const int64_t pid = timeline_.groups[counter.group].pid;
    std::string lead = ",\n" + fmt::format(R"({{"ph":"C","pid":{},"name":)", pid);
    append_json_string(lead, counter.name);
    sink_.write_items(counter.samples.size(), [&](size_t first, size_t last, std::string& out) {
      for (size_t i = first; i < last; ++i) {
        const Counter::Sample& sample = counter.samples[i];
        if (!std::isfinite(sample.value)) continue;
        append_microseconds(out.append(lead).append(R"(,"ts":)"), sample.time + timeline_.shift);
        out += fmt::format(R"(,"args":{{"value":{}}}}})", sample.value);
      }
    });
  }

  const Analysis& analysis_;
  const analysis::LayerLink* layers_;
  const Trace& trace_ = analysis_.trace();
  const Timeline timeline_ = build_timeline(analysis_);
  Sink& sink_;
  /// For the arrows. The thread that writes a call fills in its entry.
  IdVector<CallId, uint32_t> call_tracks_ = IdVector<CallId, uint32_t>(trace_.calls.size());
  std::vector<std::string> places_;
  std::vector<std::string> categories_;
};

}  // namespace

void append_microseconds(std::string& out, Nanos time) {
  if (time < Nanos{}) out += '-';
  const int64_t nanoseconds = std::abs(time.count());
  const int64_t fraction = nanoseconds % 1000;
  std::array<char, 32> text;
  char* end = std::to_chars(text.begin(), text.end(), nanoseconds / 1000).ptr;
  if (fraction != 0) {
    std::to_chars(end, text.end(), 1000 + fraction);
    *std::exchange(end, end + 4) = '.';
  }
  out.append(text.data(), end - text.data());
  // Viewers multiply by 1000 and truncate. Where that would lose a nanosecond, and so make slices
  // that end together overlap, a hundredth of one tips it back.
  const auto survives = [](int64_t value) {
    return static_cast<int64_t>(static_cast<double>(value) / 1000 * 1000) == value;
  };
  if (fraction != 0 && (!survives(nanoseconds) || !survives(fraction))) out += "01";
}

void append_range_names(std::string& out, const Trace& trace, const std::vector<RangeId>& ranges,
                        std::span<const uint32_t> captured) {
  out += '[';
  const auto add = [&](StringId name) {
    append_json_string(out.back() == '[' ? out : out += ',', trace.strings[name]);
  };
  for (const RangeId range : ranges) add(trace.ranges[range].name);
  for (const uint32_t row : captured) add(trace.captured_ranges[row].name);
  out += ']';
}

void write_chrome_json(const Analysis& analysis, const ExportOptions& options, Sink& sink) {
  ChromeJsonWriter(analysis, options.layers, sink).write();
}

}  // namespace gpuprof::output
