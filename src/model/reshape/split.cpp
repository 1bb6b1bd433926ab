#include "model/reshape/split.h"

#include <set>

#include "model/payload_strings.h"
#include "model/reshape/subset.h"

namespace gpuprof {
namespace {

/// Where each process, thread and stream of the whole is in its part.
struct Places {
  IdVector<ProcessId, ProcessId> processes;
  IdVector<ThreadId, ThreadId> threads;
  IdVector<StreamId, StreamId> streams;
};

/// One part, while it takes in what it refers to.
class PartBuilder {
 public:
  PartBuilder(const Trace& whole, Places& places) : whole_(whole), places_(places) {
    trace.parts = whole.parts;
    trace.has_range_table = whole.has_range_table;
    trace.communication_patterns = whole.communication_patterns;
    trace.kernel_counters = whole.kernel_counters;
    if (whole.idle_times) trace.idle_times.emplace();
    if (whole.parent_threads) trace.parent_threads.emplace();
  }

  void adopt(ProcessId id) {
    Process process = adopted(whole_.processes[id]);
    process.recording = recording(process.recording);
    places_.processes.add(trace.processes.add(process));
    if (whole_.idle_times) trace.idle_times->add((*whole_.idle_times)[id]);
  }
  void adopt(ThreadId id) { places_.threads.add(trace.threads.add(adopted(whole_.threads[id]))); }
  void adopt(StreamId id) { places_.streams.add(trace.streams.add(adopted(whole_.streams[id]))); }

  GpuId gpu(GpuId id) {
    return id == kNone<GpuId> ? id : gpus_.get(id, [&] {
      Gpu copy = whole_.gpus[id];
      copy.recording = recording(copy.recording);
      return trace.gpus.add(copy);
    });
  }

  void copy(const Kind& kind, std::span<const uint32_t> rows) {
    EventTable& table = trace.table(kind);
    table.source_span = whole_.table(kind).source_span;
    if (rows.empty()) return;
    whole_.table(kind).scan(whole_.columns_of(kind), rows, [&](Batch& batch) {
      for (size_t column = 0; column < batch.columns.size(); ++column) {
        for (int64_t& value : batch[column]) value = renumbered(batch.field(column), value);
      }
      table.append(batch);
    });
    if (!whole_.parent_threads || (&kind != &kCudaCall && &kind != &kRange)) return;
    const auto list = &kind == &kRange ? &ParentThreads::of_ranges : &ParentThreads::of_calls;
    for (const uint32_t row : rows) {
      const int64_t lender = ((*whole_.parent_threads).*list)[row];
      ((*trace.parent_threads).*list)
          .push_back(lender < 0 ? lender : index_of(places_.threads[id_at<ThreadId>(lender)]));
    }
  }

  Trace trace;

 private:
  RecordingId recording(RecordingId id) {
    return recordings_.get(id, [&] { return trace.recordings.add(whole_.recordings[id]); });
  }

  StringId string(StringId id) {
    return strings_.get(id, [&] { return trace.strings.intern(whole_.strings[id]); });
  }

  StringId payload(StringId id) {
    return payloads_.get(id, [&] {
      return trace.strings.intern(
          replace_string_references(whole_.strings[id], [this](std::string& out, int64_t text) {
            append_string_reference(out, string(id_at<StringId>(text)));
          }));
    });
  }

  template <class Fact>
  Fact adopted(Fact fact) {
    fact.name = string(fact.name);
    if constexpr (requires { fact.process; }) fact.process = places_.processes[fact.process];
    if constexpr (requires { fact.gpu; }) fact.gpu = gpu(fact.gpu);
    return fact;
  }

  int64_t renumbered(const Field& field, int64_t id) {
    switch (field.role) {
      case Role::kThread: return index_of(places_.threads[id_at<ThreadId>(id)]);
      case Role::kProcess: return index_of(places_.processes[id_at<ProcessId>(id)]);
      case Role::kStream: return index_of(places_.streams[id_at<StreamId>(id)]);
      case Role::kGpu: return index_of(gpu(id_at<GpuId>(id)));
      case Role::kString: return index_of(string(id_at<StringId>(id)));
      case Role::kPayload: return index_of(payload(id_at<StringId>(id)));
      default: return id;
    }
  }

  const Trace& whole_;
  Places& places_;
  DenseMap<RecordingId, RecordingId> recordings_;
  DenseMap<GpuId, GpuId> gpus_;
  DenseMap<StringId, StringId> strings_;
  DenseMap<StringId, StringId> payloads_;
};

/// For a kind that belongs to no process: gives each part the rows whose `role` it asks for.
void copy_by_key(const Trace& whole, const Kind& kind, Role role, std::vector<PartBuilder>& parts,
                 auto keys_of) {
  DenseMap<int64_t, std::vector<uint32_t>> rows;
  for (uint32_t row = 0; row < whole.table(kind).size(); ++row)
    rows[whole.table(kind).get<int64_t>(role, row)].push_back(row);
  for (size_t part = 0; part < parts.size() && rows.size() > 0; ++part) {
    std::vector<uint32_t> wanted;
    for (const int64_t key : keys_of(part)) append(wanted, rows[key]);
    std::ranges::sort(wanted);
    parts[part].copy(kind, wanted);
  }
}

}  // namespace

std::vector<Trace> split_trace(const Trace& whole, const IdVector<ProcessId, uint32_t>& groups,
                               size_t count) {
  Places places;
  std::vector<PartBuilder> parts;
  parts.reserve(count);
  while (parts.size() < count) parts.emplace_back(whole, places);
  for (const ProcessId id : whole.processes.ids()) parts[groups[id]].adopt(id);
  // Unused GPUs too, unless a recording is itself a merge of many machines.
  constexpr size_t kMostGpusOfMachine = 64;
  IdVector<RecordingId, std::vector<GpuId>> gpus(whole.recordings.size());
  for (const GpuId id : whole.gpus.ids()) gpus[whole.gpus[id].recording].push_back(id);
  for (const ProcessId id : whole.processes.ids()) {
    const std::vector<GpuId>& own = gpus[whole.processes[id].recording];
    for (size_t i = 0; i < own.size() && own.size() <= kMostGpusOfMachine; ++i)
      parts[groups[id]].gpu(own[i]);
  }
  for (const ThreadId id : whole.threads.ids()) parts[groups[whole.process_id(id)]].adopt(id);
  for (const StreamId id : whole.streams.ids()) parts[groups[whole.streams[id].process]].adopt(id);

  for (const Kind* kind : kKinds) {
    if (Trace::owner_field(*kind) == Kind::kNoField || !whole.parts.has(*kind)) continue;
    const EventTable& table = whole.table(*kind);
    std::vector<std::vector<uint32_t>> rows(count);
    for (uint32_t row = 0; row < table.size(); ++row)
      rows[groups[whole.process_id(table, row)]].push_back(row);
    for (size_t part = 0; part < count; ++part) parts[part].copy(*kind, rows[part]);
  }
  std::vector<std::set<int64_t>> used_gpus(count);
  std::vector<std::array<size_t, kOpKinds.size()>> ops_listed(count);
  for (const GpuOp& op : whole.ops) {
    const uint32_t part = groups[whole.process_id(op)];
    used_gpus[part].insert(index_of(whole.gpu_of(op)));
    parts[part].trace.ops.add(op.kind, ops_listed[part].at(index_of(op.kind))++);
  }
  if (whole.parts.has(kGpuSample))
    copy_by_key(whole, kGpuSample, Role::kGpu, parts, [&](size_t part) { return used_gpus[part]; });
  for (const Kind* kind : kKinds) {
    if (kind->shape == Shape::kFrame)
      copy_by_key(whole, *kind, Role::kCallchain, parts, [&](size_t part) {
        return std::vector(callchains_in_use(parts[part].trace, *kind).keys());
      });
  }
  std::vector<Trace> traces;
  for (PartBuilder& part : parts) join_events(traces.emplace_back(std::move(part.trace)));
  return traces;
}

}  // namespace gpuprof
