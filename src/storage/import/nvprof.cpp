#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "model/identities.h"
#include "model/names.h"
#include "storage/import/importer.h"
#include "storage/sqlite/table_scan.h"
#include "storage/trace_file/event_tables.h"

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
    read_calls("RUNTIME", kRuntimeCalls, false);
    read_calls("DRIVER", kDriverCalls, true);
    read_markers();
    read_devices();
    for (const char* kind : {"CONCURRENT_KERNEL", "KERNEL"}) read_kernels(kind);
    for (const char* kind : {"MEMCPY", "MEMCPY2", "MEMSET"}) read_transfers(kind);
    read_migrations();
    note_impossible_times(trace_.recordings.front(), bad_rows_);
    start_at_first_event(trace_, 0);
    return std::move(trace_);
  }

 private:
  static std::string table(std::string_view kind) {
    return fmt::format("CUPTI_ACTIVITY_KIND_{}", kind);
  }

  /// Moves to the next row that has usable times.
  bool next_timed(TableScan& scan, Field start, Field end, Interval& time) {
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
    const Field start = scan.required("start");
    const Field end = scan.required("end");
    const std::array place = {scan["deviceId"], scan["contextId"], scan["streamId"]};
    const Field correlation = scan["correlationId"];
    const Field runtime_correlation = scan["runtimeCorrelationId"];
    for (GpuOp op; next_timed(scan, start, end, op.time);) {
      op.correlation = Correlation{runtime_correlation.u32() != 0 ? runtime_correlation.u32()
                                                                  : correlation.u32()};
      op.stream = stream(place[0].u32(), place[1].u32(), place[2].u32());
      add(op);
    }
  }

  void read_calls(std::string_view kind, std::span<const CallName> known, bool is_driver) {
    TableScan scan(file_, table(kind));
    const Field start = scan.required("start");
    const Field end = scan.required("end");
    const Field id = scan["cbid"];
    const Field pid = scan["processId"];
    const Field tid = scan["threadId"];
    const Field correlation = scan["correlationId"];
    const Field result = scan["returnValue"];
    DenseMap<int64_t, StringId> names;
    for (const CallName& call : known)
      names[call.id] = trace_.strings.intern(strip_api_version(call.name));
    for (Interval time; next_timed(scan, start, end, time);) {
      const StringId name = names.get(id.integer(), [&] {
        return trace_.strings.intern(fmt::format("[CUDA call {}]", id.integer()));
      });
      trace_.calls.add({time, Correlation{correlation.u32()}, thread(pid.u32(), tid.u32()), name,
                        static_cast<int32_t>(result.integer()), is_driver});
    }
  }

  /// A range is two rows with one id.
  void read_markers() {
    enum { kInstant = 1, kBegin = 2, kEnd = 4 };
    TableScan scan(file_, table("MARKER"));
    const Field flags = scan["flags"];
    const Field timestamp = scan.required("timestamp");
    const Field id = scan["id"];
    const Field owner = scan["objectId"];
    const Field name = scan["name"];
    const Field domain = scan["domain"];
    const auto text = [this](Field field) {
      return field.integer() == 0 ? StringId{} : strings_[field.integer()];
    };
    std::vector<int64_t> range_ids;
    DenseMap<int64_t, std::pair<Nanos, ThreadId>> ends;
    Nanos last = trace_.event_span().end;
    for (Interval time; next_timed(scan, timestamp, timestamp, time);) {
      std::array<uint32_t, 2> pid_and_tid{};
      owner.text().copy(reinterpret_cast<char*>(pid_and_tid.data()), sizeof pid_and_tid);
      const ThreadId where = thread(pid_and_tid[0], pid_and_tid[1]);
      Range range{time,       where,        where,
                  text(name), text(domain), static_cast<uint32_t>(scan.row_id())};
      last = std::max(last, time.end);
      if ((flags.integer() & kEnd) != 0) {
        ends[id.integer()] = {time.end, where};
      } else if ((flags.integer() & kBegin) != 0) {
        trace_.ranges.add(range);
        range_ids.push_back(id.integer());
      } else {
        range.style = RangeStyle::kMark;
        trace_.marks.push_back(range);
      }
    }
    for (const RangeId index : trace_.ranges.ids()) {
      Range& range = trace_.ranges[index];
      const auto* end = ends.find(range_ids[index_of(index)]);
      range.time.end = std::max(range.time.start, end != nullptr ? end->first : last);
      range.end_thread = end != nullptr ? end->second : range.thread;
      if (end == nullptr) range.flags = kLeftOpen;
      if (range.end_thread != range.thread) range.style = RangeStyle::kStartEnd;
    }
  }

  void read_devices() {
    TableScan scan(file_, table("DEVICE"));
    const Field id = scan["id"];
    const Field name = scan["name"];
    const std::array facts = {scan["globalMemorySize"], scan["numMultiprocessors"],
                              scan["computeCapabilityMajor"], scan["computeCapabilityMinor"]};
    while (scan.next()) {
      const GpuId gpu = ids_.gpu(id.u32());
      trace_.gpus[gpu] = {{},
                          id.u32(),
                          std::string(trace_.strings[strings_[name.integer(-1)]]),
                          "",
                          facts[0].integer(),
                          facts[1].integer(),
                          facts[2].integer(),
                          facts[3].integer()};
    }
  }

  void read_kernels(std::string_view kind) {
    TableScan scan(file_, table(kind));
    const Field name = scan["name"];
    const KernelShapeFields shape(scan);
    DenseMap<StringId, std::pair<StringId, StringId>> plain_names;
    read_ops(scan, [&](GpuOp op) {
      Kernel kernel = shape.read();
      kernel.mangled_name = strings_[name.integer()];
      std::tie(op.name, kernel.short_name) = plain_names.get(kernel.mangled_name, [&] {
        const std::string plain = demangle(trace_.strings[kernel.mangled_name]);
        return std::pair{trace_.strings.intern(plain),
                         trace_.strings.intern(kernel_base_name(plain))};
      });
      trace_.add_kernel(op, kernel);
    });
  }

  void read_transfers(std::string_view kind) {
    TableScan scan(file_, table(kind));
    const bool is_memset = kind == "MEMSET";
    const Field bytes = scan["bytes"];
    const Field copy_kind = scan["copyKind"];
    const std::array memory = {scan["srcKind"], scan[is_memset ? "memoryKind" : "dstKind"]};
    const std::array devices = {scan["srcDeviceId"], scan["dstDeviceId"]};
    read_ops(scan, [&](GpuOp op) {
      const Transfer transfer{plausible_bytes(bytes.integer()),
                              static_cast<int32_t>(devices[0].integer(-1)),
                              static_cast<int32_t>(devices[1].integer(-1)),
                              to_copy_kind(copy_kind.integer()),
                              from_cupti_memory_kind(memory[0].integer()),
                              from_cupti_memory_kind(memory[1].integer())};
      is_memset ? trace_.add_memset(op, transfer) : trace_.add_copy(op, transfer);
    });
  }

  void read_migrations() {
    static const std::map<int64_t, CopyKind> kKinds = {{1, CopyKind::kUnifiedHostToDevice},
                                                       {2, CopyKind::kUnifiedDeviceToHost},
                                                       {8, CopyKind::kUnifiedDeviceToDevice}};
    TableScan scan(file_, table("UNIFIED_MEMORY_COUNTER"));
    const Field counter = scan["counterKind"];
    const Field bytes = scan["value"];
    const std::array times = {scan["start"], scan["end"]};
    const std::array devices = {scan["srcId"], scan["dstId"]};
    const Field cause = scan["flags"];
    while (scan.next()) {
      const auto kind = kKinds.find(counter.integer());
      const Interval time{Nanos(times[0].integer()), Nanos(times[1].integer())};
      if (kind == kKinds.end() || !is_plausible(time) || time.start <= Nanos(0)) continue;
      const uint32_t device =
          devices.at(kind->second == CopyKind::kUnifiedHostToDevice ? 1 : 0).u32();
      trace_.add_copy({time, {}, stream(device, 0, 0)},
                      {plausible_bytes(bytes.integer()), -1, -1, kind->second, MemoryKind::kManaged,
                       MemoryKind::kManaged, static_cast<MigrationCause>(cause.integer())});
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

Trace import_nvprof(const InputFile& input, Parts /*parts*/) {
  return NvprofReader(*input.database).read();
}

}  // namespace gpuprof::storage
