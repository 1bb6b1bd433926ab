// Perfetto's native format. The field numbers are those of its protos/perfetto/trace/.

#include <protozero/pbf_writer.hpp>

#include "base/text/text.h"
#include "output/timeline/formats.h"
#include "output/timeline/slice_arguments.h"

namespace gpuprof::output {
namespace {

using Message = protozero::pbf_writer;

constexpr int kPacket = 1;
namespace packet {
enum : uint8_t {
  kTimestamp = 8,
  kSequence = 10,
  kEvent = 11,
  kInterned = 12,
  kFlags = 13,
  kTrack = 60
};
enum : uint8_t { kClearsState = 1, kNeedsState = 2 };
}  // namespace packet
namespace event {
enum : uint8_t {
  kCategory = 3,
  kArgument = 4,
  kType = 9,
  kName = 10,
  kTrack = 11,
  kCounterValue = 44,
  kFlow = 47
};
enum : uint8_t { kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4 };
}  // namespace event
namespace interned {
enum : uint8_t { kCategories = 1, kNames = 2, kArgumentNames = 3, kStrings = 29 };
enum : uint8_t { kId = 1, kText = 2 };
}  // namespace interned
namespace argument {
enum : uint8_t {
  kName = 1,
  kUnsigned = 3,
  kInteger = 4,
  kReal = 5,
  kText = 6,
  kElement = 12,
  kInternedText = 17
};
}  // namespace argument
namespace track {
enum : uint8_t { kId = 1, kName = 2, kProcess = 3, kThread = 4, kParent = 5, kCounter = 8 };
enum : uint8_t { kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6 };
}  // namespace track

/// Interned ids start at 1.
uint64_t interned_id(StringId id) { return uint64_t{index_of(id)} + 1; }

template <class Fill>
void add_packet(std::string& out, uint32_t flags, Fill fill) {
  Message trace(out);
  Message message(trace, kPacket);
  message.add_uint32(packet::kSequence, 1);
  if (flags != 0) message.add_uint32(packet::kFlags, flags);
  fill(message);
}

/// A message of whole numbers, by field. A nested Message is slower, since it moves what it holds
/// once it knows the length.
template <size_t Count>
void add_numbers(Message& parent, int field, const std::pair<int, uint64_t> (&numbers)[Count]) {
  std::array<char, Count * 2 * protozero::max_varint_length> bytes;
  size_t size = 0;
  for (const auto& [number_field, value] : numbers) {
    size += protozero::add_varint_to_buffer(&bytes[size], number_field << 3);
    size += protozero::add_varint_to_buffer(&bytes[size], value);
  }
  parent.add_message(field, bytes.data(), size);
}

class ProtoArguments final : public ArgumentSink {
 public:
  ProtoArguments(const Trace& trace, Message& event) : trace_(trace), event_(event) {}

  [[gnu::flatten]] void integer(ArgumentName name, int64_t value) override {
    add_numbers(event_, event::kArgument,
                {{argument::kName, name.index + 1}, {argument::kInteger, value}});
  }
  void unsigned_integer(ArgumentName name, uint64_t value) override {
    open(name).add_uint64(argument::kUnsigned, value);
  }
  void real(ArgumentName name, double value) override {
    open(name).add_double(argument::kReal, value);
  }
  void text(ArgumentName name, std::string_view value) override {
    open(name).add_string(argument::kText, repair_utf8(value));
  }

  [[gnu::flatten]] void dimensions(ArgumentName name, const Dimensions& value) override {
    Message list = open(name);
    for (const uint32_t size : value)
      add_numbers(list, argument::kElement, {{argument::kUnsigned, size}});
  }

  void texts(ArgumentName name, const std::vector<std::string>& values) override {
    Message list = open(name);
    for (const std::string& value : values)
      Message(list, argument::kElement).add_string(argument::kText, repair_utf8(value));
  }

  [[gnu::flatten]] void range_names(ArgumentName name, const std::vector<RangeId>& ranges,
                                    std::span<const uint32_t> captured) override {
    if (ranges.empty() && captured.empty()) return;
    Message list = open(name);
    const auto add = [&](StringId text) {
      add_numbers(list, argument::kElement, {{argument::kInternedText, interned_id(text)}});
    };
    for (const RangeId range : ranges) add(trace_.ranges[range].name);
    for (const uint32_t row : captured) add(trace_.captured_ranges[row].name);
  }

 private:
  Message open(ArgumentName name) {
    Message message(event_, event::kArgument);
    message.add_uint64(argument::kName, name.index + 1);
    return message;
  }

  const Trace& trace_;
  Message& event_;
};

class PerfettoWriter {
 public:
  PerfettoWriter(const Analysis& analysis, const analysis::LayerLink* layers, Sink& sink)
      : analysis_(analysis), layers_(layers), sink_(sink) {
    const Launches& launches = analysis.launches();
    first_op_.assign(trace_.calls.size(), kNone<OpId>);
    next_op_.resize(launches.size());
    for (const OpId op : launches.ids()) {
      if (launches[op] != kNone<CallId>) next_op_[op] = std::exchange(first_op_[launches[op]], op);
    }
  }

  void write() {
    std::vector<PackedInts> all_edges;
    parallel_for(2, [&](size_t half) {
      if (half == 0) return write_names();
      all_edges = mapped(timeline_.rows, slice_edges);
    });
    write_tracks();
    for (const SliceRow& row : timeline_.rows) {
      const PackedInts& edges = all_edges[&row - timeline_.rows.data()];
      sink_.write_items(edges.size(), [&](size_t first, size_t last, std::string& out) {
        SliceDescriber describer(analysis_, layers_);
        for (size_t i = first; i < last; ++i)
          add_edge(out, row[edges[i] / 2], edges[i] % 2 != 0, describer);
      });
    }
    for (size_t i = 0; i < timeline_.counters.size(); ++i)
      write_counter(timeline_.counters[i], group_id(timeline_.groups.size() + i));
  }

 private:
  static uint64_t track_id(size_t track) { return track + 1; }
  uint64_t group_id(size_t group) const { return track_id(timeline_.tracks.size() + group); }

  /// All up front, so that the blocks of events need no state and can be made on any core.
  void write_names() {
    std::vector<uint8_t> uses(trace_.strings.size());
    enum { kAsName = 1, kAsRegion = 2 };
    for (const SliceRow& row : timeline_.rows) {
      for (const Slice& slice : row)
        uses[index_of(slice_name(trace_, slice))] |=
            slice.is_projected() ? kAsName | kAsRegion : kAsName;
    }
    for (const CapturedRange& range : trace_.captured_ranges)
      uses[index_of(range.name)] |= kAsRegion;
    std::string out;
    const auto intern = [&out](int table, uint64_t id, std::string_view text) {
      const uint32_t flags = packet::kNeedsState | (out.empty() ? packet::kClearsState : 0);
      add_packet(out, flags, [&](Message& message) {
        Message data(message, packet::kInterned);
        Message entry(data, table);
        entry.add_uint64(interned::kId, id);
        entry.add_string(interned::kText, repair_utf8(text));
      });
    };
    for (uint32_t source = 0; source <= Slice::kProjected; ++source)
      intern(interned::kCategories, source + 1, Slice{{}, 0, 0, source}.style().category);
    for (size_t i = 0; !kArgumentNames.at(i).empty(); ++i)
      intern(interned::kArgumentNames, i + 1, kArgumentNames.at(i));
    for (const StringId id : trace_.strings.ids()) {
      if ((uses[index_of(id)] & kAsName) != 0)
        intern(interned::kNames, interned_id(id), trace_.strings[id]);
      if ((uses[index_of(id)] & kAsRegion) != 0)
        intern(interned::kStrings, interned_id(id), trace_.strings[id]);
    }
    sink_.write(out);
  }

  template <class Fill>
  void write_track(uint64_t id, Fill fill) {
    std::string out;
    add_packet(out, 0, [&](Message& message) {
      Message descriptor(message, packet::kTrack);
      descriptor.add_uint64(track::kId, id);
      fill(descriptor);
    });
    sink_.write(out);
  }

  void write_tracks() {
    for (size_t i = 0; i < timeline_.groups.size(); ++i) {
      write_track(group_id(i), [&](Message& descriptor) {
        Message process(descriptor, track::kProcess);
        process.add_int64(track::kPid, timeline_.groups[i].pid);
        process.add_string(track::kProcessName, repair_utf8(timeline_.groups[i].name));
      });
    }
    for (size_t i = 0; i < timeline_.tracks.size(); ++i) {
      write_track(track_id(i), [&](Message& descriptor) {
        Message thread(descriptor, track::kThread);
        thread.add_int64(track::kPid, timeline_.groups[timeline_.tracks[i].group].pid);
        thread.add_int64(track::kTid, timeline_.tracks[i].tid);
        thread.add_string(track::kThreadName, repair_utf8(timeline_.tracks[i].name));
      });
    }
  }

  /// Twice a slice's index for its begin, and one more for its end, in the order that they nest.
  static PackedInts slice_edges(const SliceRow& row) {
    using OpenSlices = std::vector<std::pair<Nanos, int64_t>>;  // Ends and indexes.
    PackedInts edges;
    std::vector<OpenSlices> lanes(row.lane_count);
    const auto close_until = [&](OpenSlices& open, Nanos time) {
      for (; !open.empty() && open.back().first <= time; open.pop_back())
        edges.push_back(2 * open.back().second + 1);
    };
    for (int64_t i = 0; std::cmp_less(i, row.size()); ++i) {
      const Slice slice = row[i];
      OpenSlices& open = lanes[slice.track - row.first_track];
      close_until(open, slice.time.start);
      edges.push_back(2 * i);
      if (!slice.is_instant()) open.emplace_back(slice.time.end, i);
    }
    for (OpenSlices& open : lanes) close_until(open, Nanos::max());
    edges.seal();
    return edges;
  }

  template <class Fill>
  void add_event(std::string& out, Nanos time, uint64_t track, int type, Fill fill) const {
    add_packet(out, packet::kNeedsState, [&](Message& message) {
      message.add_uint64(packet::kTimestamp, (time + timeline_.shift).count());
      Message body(message, packet::kEvent);
      body.add_enum(event::kType, type);
      body.add_uint64(event::kTrack, track);
      fill(body);
    });
  }

  [[gnu::flatten]] void add_edge(std::string& out, const Slice& slice, bool is_end,
                                 SliceDescriber& describer) const {
    if (is_end) {
      return add_packet(out, packet::kNeedsState, [&](Message& message) {
        message.add_uint64(packet::kTimestamp, (slice.time.end + timeline_.shift).count());
        add_numbers(message, packet::kEvent,
                    {{event::kType, event::kEnd}, {event::kTrack, track_id(slice.track)}});
      });
    }
    const int type = slice.is_instant() ? event::kInstant : event::kBegin;
    add_event(out, slice.time.start, track_id(slice.track), type, [&](Message& body) {
      body.add_uint64(event::kName, interned_id(slice_name(trace_, slice)));
      body.add_uint64(event::kCategory, slice.source + 1);
      if (describer.launch_of(slice) != kNone<CallId>)
        body.add_fixed64(event::kFlow, slice.index + 1);
      OpId op = slice.is(kCudaCall) ? first_op_[id_at<CallId>(slice.index)] : kNone<OpId>;
      for (; op != kNone<OpId>; op = next_op_[op]) body.add_fixed64(event::kFlow, index_of(op) + 1);
      ProtoArguments arguments(trace_, body);
      describer.describe(slice, arguments);
    });
  }

  void write_counter(const CounterTrack& counter, uint64_t id) {
    write_track(id, [&](Message& descriptor) {
      descriptor.add_uint64(track::kParent, group_id(counter.group));
      descriptor.add_string(track::kName, repair_utf8(counter.name));
      descriptor.add_message(track::kCounter, "", 0);
    });
    sink_.write_items(counter.samples.size(), [&](size_t first, size_t last, std::string& out) {
      for (size_t i = first; i < last; ++i) {
        add_event(out, counter.samples[i].time, id, event::kCounter, [&](Message& body) {
          body.add_double(event::kCounterValue, counter.samples[i].value);
        });
      }
    });
  }

  const Analysis& analysis_;
  const analysis::LayerLink* layers_;
  const Trace& trace_ = analysis_.trace();
  const Timeline timeline_ = build_timeline(analysis_);
  Sink& sink_;
  /// The operations of each launch, as a linked list.
  IdVector<CallId, OpId> first_op_;
  IdVector<OpId, OpId> next_op_;
};

}  // namespace

void write_perfetto(const Analysis& analysis, const ExportOptions& options, Sink& sink) {
  PerfettoWriter(analysis, options.layers, sink).write();
}

}  // namespace gpuprof::output
