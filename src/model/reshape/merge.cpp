#include "model/reshape/merge.h"

#include "model/payload_strings.h"

namespace gpuprof {
namespace {

Nanos shifted(Nanos time, Nanos shift) { return std::clamp(time + shift, -kTimeLimit, kTimeLimit); }

Interval shifted(Interval time, Nanos shift) {
  return time.is_nothing() ? time : Interval{shifted(time.start, shift), shifted(time.end, shift)};
}

struct MergedTrace : Trace {
  /// The largest of the ids that the next trace's must not repeat.
  int64_t last_row = 0;
  int64_t last_callchain = -1;
};

/// Appends one trace to another, renumbering all that its events refer to.
class Appender {
 public:
  Appender(MergedTrace& whole, Trace& part, Nanos shift)
      : whole_(whole), part_(part), shift_(shift) {}

  void append() {
    append_facts();
    for (const GpuOp& op : part_.ops) {
      if (part_.parts.has(kind_of(op.kind)))
        whole_.ops.add(op.kind, whole_.table(kind_of(op.kind)).size() + op.row);
    }
    for (const Kind* kind : kKinds) {
      if (!part_.parts.has(*kind)) continue;
      EventTable& table = whole_.table(*kind);
      table.add_extra_fields(part_.table(*kind).extra_fields());
      table.source_span.include(shifted(part_.table(*kind).source_span, shift_));
      part_.table(*kind).scan(part_.columns_of(*kind), [&](Batch& batch) {
        for (size_t column = 0; column < batch.columns.size(); ++column)
          renumber(batch.field(column), batch[column]);
        table.append(batch);
      });
    }
    whole_.last_row = last_row_;
    whole_.last_callchain = last_callchain_;
  }

 private:
  void append_facts() {
    for (const StringId id : part_.strings.ids())
      strings_.add(whole_.strings.intern(part_.strings[id]));
    part_.recordings.front().span = shifted(part_.recordings.front().span, shift_);
    const RecordingId recording = whole_.recordings.add(std::move(part_.recordings.front()));
    for (Gpu gpu : part_.gpus) {
      gpu.recording = recording;
      const Gpu* same = gpu.uuid.empty() ? nullptr : find_by(whole_.gpus, &Gpu::uuid, gpu.uuid);
      gpus_.add(same != nullptr ? id_at<GpuId>(same - whole_.gpus.data()) : whole_.gpus.add(gpu));
    }
    const auto adopted = [this](auto item) {
      item.name = strings_[item.name];
      if constexpr (requires { item.process; })
        item.process = id_at<ProcessId>(first_process_ + index_of(item.process));
      if constexpr (requires { item.gpu; }) item.gpu = gpus_[item.gpu];
      return item;
    };
    for (Process& process : part_.processes) {
      if (process.details.life) process.details.life = shifted(*process.details.life, shift_);
      whole_.processes.emplace_back(adopted(process)).recording = recording;
    }
    for (const Thread& thread : part_.threads) whole_.threads.add(adopted(thread));
    for (const Stream& stream : part_.streams) whole_.streams.add(adopted(stream));
    whole_.parts = part_.parts;
    whole_.has_range_table |= part_.has_range_table;
  }

  void renumber(const Field& field, std::span<int64_t> values) {
    const auto each = [values](auto change) {
      for (int64_t& value : values) value = static_cast<int64_t>(change(value));
    };
    const auto advance = [&](uint64_t by) { each([by](int64_t id) { return id + by; }); };
    switch (field.role) {
      case Role::kStart:
      case Role::kEnd:
      case Role::kTime:
        return each([&](int64_t time) {
          const bool is_moment = field.role != Role::kTime || time != 0;
          return is_moment ? shifted(shifted(Nanos(time), {}), shift_).count() : time;
        });
      case Role::kThread: return advance(first_thread_);
      case Role::kProcess: return advance(first_process_);
      case Role::kStream: return advance(first_stream_);
      case Role::kGpu:
        return each([&](int64_t id) {
          return id_at<GpuId>(id) == kNone<GpuId> ? kNone<GpuId> : gpus_[id_at<GpuId>(id)];
        });
      case Role::kString: return each([&](int64_t id) { return strings_[id_at<StringId>(id)]; });
      case Role::kPayload: return each([&](int64_t id) { return payload(id_at<StringId>(id)); });
      case Role::kRow:
        advance(whole_.last_row);
        for (const int64_t row : values) last_row_ = std::max(last_row_, row);
        return;
      case Role::kCallchain:
        return each([&](int64_t id) {
          if (CallchainId{id} == kNoCallchain) return id;
          add_to(id, saturating_sum(whole_.last_callchain, 1));
          last_callchain_ = std::max(last_callchain_, id);
          return id;
        });
      default: return;
    }
  }

  StringId payload(StringId json) {
    return payloads_.get(json, [&] {
      if (!has_string_references(part_.strings[json])) return strings_[json];
      return whole_.strings.intern(
          replace_string_references(part_.strings[json], [this](std::string& out, int64_t id) {
            append_string_reference(out, strings_[id_at<StringId>(id)]);
          }));
    });
  }

  MergedTrace& whole_;
  Trace& part_;
  Nanos shift_;
  size_t first_process_ = whole_.processes.size();
  size_t first_thread_ = whole_.threads.size();
  size_t first_stream_ = whole_.streams.size();
  int64_t last_row_ = whole_.last_row;
  int64_t last_callchain_ = whole_.last_callchain;
  IdVector<StringId, StringId> strings_;
  IdVector<GpuId, GpuId> gpus_;
  DenseMap<StringId, StringId> payloads_;
};

}  // namespace

void rank_if_unranked(Trace& trace, int64_t rank) {
  if (std::ranges::any_of(trace.processes, [](auto& each) { return each.rank.has_value(); }))
    return;
  for (Process& process : trace.processes) process.rank = rank;
  trace.recordings.front().is_rank_guessed = true;
}

Trace merge_traces(std::vector<Trace> traces) {
  if (traces.size() == 1) return std::move(traces.front());
  int64_t earliest = INT64_MAX;
  for (Trace& trace : traces) {
    std::optional<int64_t>& origin = trace.recordings.front().wall_clock_origin;
    if (origin <= 0 || origin > kTimeLimit.count()) origin.reset();
    earliest = std::min(earliest, origin.value_or(INT64_MAX));
  }
  MergedTrace whole;
  for (Trace& trace : traces) {
    Recording& recording = trace.recordings.front();
    Nanos shift{};
    if (recording.wall_clock_origin) {
      shift = Nanos(*recording.wall_clock_origin - earliest);
      recording.wall_clock_origin = earliest;
      recording.shift = shift;
    } else {
      recording.diagnostics.push_back(
          {Severity::kWarning, "no-wall-clock",
           recording.path + " has no wall-clock time, so it starts at zero"});
    }
    rank_if_unranked(trace, &trace - traces.data());
    Appender(whole, trace, shift).append();
    trace = Trace();
  }
  join_events(whole);
  return {std::move(whole)};
}

}  // namespace gpuprof
