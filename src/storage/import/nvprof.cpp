#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "model/identities.h"
#include "model/names/names.h"
#include "storage/import/importer.h"
#include "storage/trace_file/string_table.h"

namespace gpuprof::storage {
namespace {

struct CallName {
  int64_t id;
  const char* name;
};

// nvprof stores calls by CUPTI's ids. The lists are made from CUPTI's headers at build time.
constexpr CallName kRuntimeCalls[] = {
#include "import/runtime_calls.inc"
};
constexpr CallName kDriverCalls[] = {
#include "import/driver_calls.inc"
};

class NvprofReader {
 public:
  explicit NvprofReader(const SqliteFile& file) : file_(file) {}

  Trace read() && {
    trace_.recordings.add({});
    trace_.recordings.front().format = "nvprof";
    trace_.has_range_table = true;
    read_calls("RUNTIME", kRuntimeCalls, CallClass::kRuntime);
    read_calls("DRIVER", kDriverCalls, CallClass::kDriver);
    read_markers();
    read_devices();
    for (const char* kind : {"CONCURRENT_KERNEL", "KERNEL"}) read_kernels(kind);
    for (const char* kind : {"MEMCPY", "MEMCPY2", "MEMSET"}) read_transfers(kind);
    read_migrations();
    note_impossible_times(trace_.recordings.front(), bad_rows_);
    finish_import(trace_, 0);
    return std::move(trace_);
  }

 private:
  static std::string table(std::string_view kind) {
    return fmt::format("CUPTI_ACTIVITY_KIND_{}", kind);
  }

  /// Moves to the next row that has usable times.
  bool next_timed(TableScan& scan, ColumnCursor start, ColumnCursor end, Interval& time) {
    while (scan.next()) {
      time = {Nanos(start.integer()), Nanos(end.integer())};
      if (is_plausible(time) && time.start > Nanos(0)) return true;
      ++bad_rows_;
    }
    return false;
  }

  ThreadId thread(uint32_t pid, uint32_t tid) { return ids_.thread(ids_.process(pid, pid), tid); }

  /// A file holds one process.
  StreamId stream(uint32_t device, uint32_t context, uint32_t number) {
    if (trace_.processes.empty()) ids_.process(-1, -1);
    return ids_.stream({ProcessId{}, ids_.gpu(device), device, context, 0, number});
  }

  template <class Add>
  void read_ops(TableScan& scan, Add add) {
    const auto [device, context, number, correlation, outer] =
        scan.columns("deviceId", "contextId", "streamId", "correlationId", "runtimeCorrelationId");
    const std::array times = {scan.required("start"), scan.required("end")};
    for (StreamEvent op; next_timed(scan, times[0], times[1], op.time);) {
      op.correlation = Correlation{outer.u32() != 0 ? outer.u32() : correlation.u32()};
      op.stream = stream(device.u32(), context.u32(), number.u32());
      add(op);
    }
  }

  void read_calls(std::string_view kind, std::span<const CallName> known, CallClass call_class) {
    TableScan scan(file_, table(kind));
    const ColumnCursor start = scan.required("start");
    const ColumnCursor end = scan.required("end");
    const ColumnCursor id = scan["cbid"];
    const auto [pid, tid, correlation, result] =
        scan.columns("processId", "threadId", "correlationId", "returnValue");
    DenseMap<int64_t, StringId> names;
    for (const CallName& call : known)
      names[call.id] = trace_.strings.intern(strip_api_version(call.name));
    for (Interval time; next_timed(scan, start, end, time);) {
      const StringId name = names.get(id.integer(), [&] {
        return trace_.strings.intern(fmt::format("[CUDA call {}]", id.integer()));
      });
      const Call call{time, Correlation{correlation.u32()},         thread(pid.u32(), tid.u32()),
                      name, static_cast<int32_t>(result.integer()), call_class};
      trace_.table(kCudaCall).add(&call);
    }
  }

  /// A range is two rows with one id.
  void read_markers() {
    enum { kInstant = 1, kBegin = 2, kEnd = 4 };
    TableScan scan(file_, table("MARKER"));
    const ColumnCursor timestamp = scan.required("timestamp");
    const auto [flags, id, owner, name, domain] =
        scan.columns("flags", "id", "objectId", "name", "domain");
    const auto text = [this](ColumnCursor field) {
      return field.integer() == 0 ? StringId{} : strings_[field.integer()];
    };
    std::vector<std::pair<int64_t, Range>> begun;
    DenseIndex<std::array<uint32_t, 2>> domains;
    DenseMap<int64_t, std::pair<Nanos, ThreadId>> ends;
    Nanos last = trace_.event_span().end;
    for (Interval time; next_timed(scan, timestamp, timestamp, time);) {
      std::array<uint32_t, 2> pid_and_tid{};
      owner.text().copy(reinterpret_cast<char*>(pid_and_tid.data()), sizeof pid_and_tid);
      const ThreadId where = thread(pid_and_tid[0], pid_and_tid[1]);
      Range range{time,       where,        where,
                  text(name), text(domain), static_cast<uint32_t>(scan.row_id())};
      range.domain_id = index_of(range.domain);
      if (const size_t known = domains.size();
          range.domain_id != 0 && domains.insert({pid_and_tid[0], range.domain_id}) == known) {
        const Range naming{{}, where,          where, range.domain, {}, 0, NvtxType::kDomainName,
                           0,  range.domain_id};
        trace_.table(kNvtxName).add(&naming);
      }
      last = std::max(last, time.end);
      if ((flags.integer() & kEnd) != 0) {
        ends[id.integer()] = {time.end, where};
      } else if ((flags.integer() & kBegin) != 0) {
        begun.emplace_back(id.integer(), range);
      } else {
        range.type = NvtxType::kMark;
        trace_.table(kMark).add(&range);
      }
    }
    for (auto& [key, range] : begun) {
      const auto* end = ends.find(key);
      range.time.end = std::max(range.time.start, end != nullptr ? end->first : last);
      range.end_thread = end != nullptr ? end->second : range.thread;
      if (end == nullptr) range.flags = kLeftOpen;
      if (range.end_thread != range.thread) range.type = NvtxType::kStartEnd;
      trace_.table(kRange).add(&range);
    }
  }

  void read_devices() {
    TableScan scan(file_, table("DEVICE"));
    const auto [id, name, memory, sm_count, major, minor] =
        scan.columns("id", "name", "globalMemorySize", "numMultiprocessors",
                     "computeCapabilityMajor", "computeCapabilityMinor");
    const auto [kilohertz, kilobytes_per_second] =
        scan.columns("coreClockRate", "globalMemoryBandwidth");
    while (scan.next()) {
      Gpu& gpu = trace_.gpus[ids_.gpu(id.u32())];
      gpu.name = trace_.strings[strings_[name.integer(-1)]];
      gpu.memory_bytes = memory.integer();
      gpu.sm_count = sm_count.integer();
      gpu.compute_major = major.integer();
      gpu.compute_minor = minor.integer();
      gpu.properties["clockRate"] = int64_t{kilohertz.u32()} * 1000;
      gpu.properties["memoryBandwidth"] = int64_t{kilobytes_per_second.u32()} * 1000;
    }
  }

  void read_kernels(std::string_view kind) {
    TableScan scan(file_, table(kind));
    const ColumnCursor name = scan["name"];
    // nvprof's names for a kernel's geometry and resources are nsys's.
    std::vector<std::pair<Field, ColumnCursor>> shape;
    for (const Field& field : kKernel.fields) {
      if (field.role == Role::kValue && field.level != Level::kStored)
        shape.emplace_back(field, scan[field.name]);
    }
    DenseMap<StringId, std::pair<StringId, StringId>> plain_names;
    read_ops(scan, [&](const StreamEvent& op) {
      Kernel kernel{op};
      for (const auto& [field, value] : shape) set_member(&kernel, field, value.integer());
      kernel.mangled_name = strings_[name.integer()];
      std::tie(kernel.name, kernel.short_name) = plain_names.get(kernel.mangled_name, [&] {
        const std::string plain = demangle(trace_.strings[kernel.mangled_name]);
        return std::pair{trace_.strings.intern(plain),
                         trace_.strings.intern(kernel_base_name(plain))};
      });
      trace_.add_op(OpKind::kKernel, kernel);
    });
  }

  void read_transfers(std::string_view kind) {
    TableScan scan(file_, table(kind));
    const bool is_memset = kind == "MEMSET";
    const ColumnCursor bytes = scan["bytes"];
    const ColumnCursor copy_kind = scan["copyKind"];
    const std::array memory = {scan["srcKind"], scan[is_memset ? "memoryKind" : "dstKind"]};
    const std::array devices = {scan["srcDeviceId"], scan["dstDeviceId"]};
    read_ops(scan, [&](const StreamEvent& op) {
      Transfer transfer{
          op, std::max<int64_t>(bytes.integer(), 0), to_copy_kind(copy_kind.integer()),
          from_cupti_memory_kind(memory[0].integer()), from_cupti_memory_kind(memory[1].integer())};
      transfer.source_device = static_cast<int32_t>(devices[0].integer(-1));
      transfer.destination_device = static_cast<int32_t>(devices[1].integer(-1));
      trace_.add_op(is_memset ? OpKind::kMemset : OpKind::kCopy, transfer);
    });
  }

  void read_migrations() {
    static const std::map<int64_t, CopyKind> kKinds = {{1, CopyKind::kUnifiedHostToDevice},
                                                       {2, CopyKind::kUnifiedDeviceToHost},
                                                       {8, CopyKind::kUnifiedDeviceToDevice}};
    TableScan scan(file_, table("UNIFIED_MEMORY_COUNTER"));
    const auto [counter, bytes, start, end, source, destination, cause] =
        scan.columns("counterKind", "value", "start", "end", "srcId", "dstId", "flags");
    while (scan.next()) {
      const CopyKind kind = value_or(kKinds, counter.integer());
      const Interval time{Nanos(start.integer()), Nanos(end.integer())};
      if (!is_migration(kind) || !is_plausible(time) || time.start <= Nanos(0)) continue;
      const uint32_t device = (kind == CopyKind::kUnifiedHostToDevice ? destination : source).u32();
      Transfer copy{{time, {}, stream(device, 0, 0)}, std::max<int64_t>(bytes.integer(), 0), kind};
      copy.source = copy.destination = MemoryKind::kManaged;
      copy.cause = static_cast<MigrationCause>(cause.integer());
      trace_.add_op(OpKind::kCopy, copy);
    }
  }

  const SqliteFile& file_;
  Trace trace_;
  Identities ids_{trace_};
  StringTable strings_{file_, "StringTable", "_id_", trace_.strings};
  uint64_t bad_rows_ = 0;
};

}  // namespace

bool is_nvprof(const InputFile& input) {
  return input.database != nullptr && input.database->has_table("StringTable") &&
         input.database->has_table("CUPTI_ACTIVITY_KIND_RUNTIME");
}

Trace import_nvprof(const InputFile& input) { return NvprofReader(*input.database).read(); }

}  // namespace gpuprof::storage
