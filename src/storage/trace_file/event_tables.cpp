#include "storage/trace_file/event_tables.h"

#include <algorithm>

#include "base/text.h"
#include "model/payload_strings.h"
#include "storage/sqlite/table_scan.h"

namespace gpuprof::storage {
namespace {

constexpr std::string_view kKernelTable = "CUPTI_ACTIVITY_KIND_KERNEL";
constexpr std::string_view kCopyTable = "CUPTI_ACTIVITY_KIND_MEMCPY";
constexpr std::string_view kMemsetTable = "CUPTI_ACTIVITY_KIND_MEMSET";
constexpr std::string_view kGraphTable = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";

GlobalId global_id(Field field) {
  return GlobalId{field.integer(static_cast<int64_t>(kUnknownProcess))};
}

/// Rows come in runs of one thread or stream, so remembering the last saves most look-ups.
template <class Key, class Id>
class RunCache {
 public:
  explicit RunCache(DenseIndex<Key>& index) : index_(index) {}

  Id operator()(const Key& key) {
    if (id_ == kNone<Id> || !(key == key_)) {
      key_ = key;
      id_ = id_at<Id>(index_.insert(key));
    }
    return id_;
  }

 private:
  DenseIndex<Key>& index_;
  Key key_{};
  Id id_ = kNone<Id>;
};

/// A scan of any table of GPU work.
class GpuScan : public TableScan {
 public:
  GpuScan(const SqliteFile& file, std::string_view table, TableScope& scope)
      : TableScan(file, table), scope_(scope) {}

  bool next_op(GpuOp& op) {
    while (next()) {
      op.time = {Nanos(start_.integer()), Nanos(end_.integer())};
      if (!is_plausible(op.time)) {
        ++scope_.bad_rows;
        continue;
      }
      op.correlation = static_cast<Correlation>(correlation_.integer());
      op.stream = stream_id_({process_part(global_id(process_)), device_.u32(), context_.u32(),
                              green_context_.u32(), stream_.u32()});
      return true;
    }
    return false;
  }

 private:
  TableScope& scope_;
  RunCache<StreamKey, StreamId> stream_id_{scope_.streams};
  Field start_ = required("start");
  Field end_ = required("end");
  Field device_ = (*this)["deviceId"];
  Field context_ = (*this)["contextId"];
  Field green_context_ = (*this)["greenContextId"];
  Field stream_ = (*this)["streamId"];
  Field correlation_ = (*this)["correlationId"];
  Field process_ = (*this)["globalPid"];
};

void read_kernels(GpuScan&& scan, const StringTable& strings, Trace& trace) {
  const Field name = scan["demangledName"];
  const Field short_name = scan["shortName"];
  const Field mangled_name = scan["mangledName"];
  const KernelShapeFields shape(scan);
  for (GpuOp op; scan.next_op(op);) {
    Kernel kernel = shape.read();
    kernel.short_name = strings[short_name.integer(name.integer(-1))];
    op.name = name.is_null() ? kernel.short_name : strings[name.integer()];
    kernel.mangled_name = mangled_name.is_null() ? op.name : strings[mangled_name.integer()];
    trace.add_kernel(op, kernel);
  }
}

void read_syncs(GpuScan&& scan, Trace& trace) {
  const Field type = scan["syncType"];
  const Field event = scan["eventId"];
  for (GpuOp op; scan.next_op(op);)
    trace.syncs.push_back({op.time, op.correlation, op.stream, type.u32(), event.u32()});
}

void read_transfers(GpuScan&& scan, OpKind kind, Trace& trace) {
  const Field bytes = scan["bytes"];
  const Field copy_kind = scan["copyKind"];
  const Field source = scan["srcKind"];
  const Field destination = scan[kind == OpKind::kCopy ? "dstKind" : "memKind"];
  const Field source_device = scan["srcDeviceId"];
  const Field destination_device = scan["dstDeviceId"];
  const Field cause = scan["migrationCause"];
  const Field address = scan["virtualAddress"];
  for (GpuOp op; scan.next_op(op);) {
    op.kind = kind;
    op.detail = static_cast<uint32_t>(trace.transfers.size());
    trace.ops.add(op);
    trace.transfers.push_back(
        {.bytes = plausible_bytes(bytes.integer()),
         .source_device = static_cast<int32_t>(source_device.integer(-1)),
         .destination_device = static_cast<int32_t>(destination_device.integer(-1)),
         .kind = to_copy_kind(copy_kind.integer()),
         .source = to_memory_kind(source.integer(-1)),
         .destination = to_memory_kind(destination.integer(-1)),
         .cause = static_cast<MigrationCause>(cause.integer()),
         .address = static_cast<uint64_t>(address.integer())});
  }
}

void read_graphs(GpuScan&& scan, Trace& trace) {
  const Field graph = scan["graphId"];
  for (GpuOp op; scan.next_op(op);) {
    op.kind = OpKind::kGraph;
    op.detail = graph.u32();
    trace.ops.add(op);
  }
}

/// The colour, category and payload columns of NVTX_EVENTS.
class DetailFields {
 public:
  explicit DetailFields(TableScan& scan) : scan_(scan) {}

  /// The index of the row's details in the trace.
  uint32_t read(const StringTable& strings, Trace& trace) {
    RangeDetail detail;
    if (!color_.is_null()) detail.color = color_.u32();
    detail.category = category_.u32();
    if (!unsigned_.is_null()) detail.payload = static_cast<uint64_t>(unsigned_.integer());
    for (const Field& field : integers_) {
      if (!field.is_null()) detail.payload = field.integer();
    }
    for (const Field& field : reals_) {
      if (!field.is_null()) detail.payload = field.real();
    }
    if (!json_.is_null()) detail.json = intern_json(json_.text(), strings, trace);
    if (!json_id_.is_null())
      detail.json = shared_json_.get(json_id_.integer(), [&] {
        return intern_json(trace.strings[strings[json_id_.integer()]], strings, trace);
      });
    if (!detail.color && detail.category == 0 && detail.payload.index() == 0 &&
        detail.json == StringId{})
      return 0;
    trace.range_details.push_back(detail);
    return static_cast<uint32_t>(trace.range_details.size() - 1);
  }

  uint32_t category() const { return category_.u32(); }

 private:
  /// Its references get the ids that their strings have in memory.
  static StringId intern_json(std::string_view json, const StringTable& strings, Trace& trace) {
    if (!has_string_references(json)) return trace.strings.intern(json);
    return trace.strings.intern(replace_string_references(json, [&](std::string& out, int64_t id) {
      strings[id] != StringId{} ? append_string_reference(out, strings[id])
                                : append_json_string(out, "[unknown]");
    }));
  }

  DenseMap<int64_t, StringId> shared_json_;
  TableScan& scan_;
  Field color_ = scan_["color"];
  Field category_ = scan_["category"];
  Field unsigned_ = scan_["uint64Value"];
  std::array<Field, 3> integers_ = {scan_["int64Value"], scan_["uint32Value"], scan_["int32Value"]};
  std::array<Field, 2> reals_ = {scan_["doubleValue"], scan_["floatValue"]};
  Field json_ = scan_["jsonText"];
  Field json_id_ = scan_["jsonTextId"];
};

/// Rows that name a domain or category can come after those that use it. Until resolve(), a
/// range's `domain` is the number that key() gave.
class DomainNames {
 public:
  StringId key(GlobalId thread, int64_t domain) { return cache_({process_part(thread), domain}); }
  void name_domain(StringId key, StringId name) { domains_[key] = name; }
  void name_category(StringId key, uint32_t category, StringId name) {
    categories_[{key, category}] = name;
  }

  void resolve(std::vector<Range>& ranges, std::vector<RangeDetail>& details) const {
    IdVector<StringId, StringId> names(keys_.size());
    for (const auto& [key, name] : domains_) names[key] = name;
    for (Range& range : ranges) {
      if (RangeDetail& detail = details[range.detail]; detail.category != 0) {
        const auto found = categories_.find({range.domain, detail.category});
        if (found != categories_.end()) detail.category_name = found->second;
      }
      range.domain = names[range.domain];
    }
  }

 private:
  struct Key {
    GlobalId process;
    int64_t domain;
    bool operator==(const Key&) const = default;
  };
  DenseIndex<Key> keys_;
  RunCache<Key, StringId> cache_{keys_};
  std::map<StringId, StringId> domains_;
  std::map<std::pair<StringId, uint32_t>, StringId> categories_;
};

std::optional<RangeStyle> style_of(NvtxEventType type) {
  switch (type) {
    case NvtxEventType::kPushPop:
    case NvtxEventType::kTextPushPop: return RangeStyle::kPushPop;
    case NvtxEventType::kStartEnd:
    case NvtxEventType::kTextStartEnd: return RangeStyle::kStartEnd;
    case NvtxEventType::kMark:
    case NvtxEventType::kTextMark: return RangeStyle::kMark;
    default: return std::nullopt;
  }
}

void read_partial_ranges(const SqliteFile& file, std::vector<Range>& ranges) {
  TableScan scan(file, "GPUPROF_PARTIAL_RANGES");
  const Field row = scan["rangeRow"];
  const Field left_open = scan["leftOpen"];
  const Field at_start = scan["clippedAtStart"];
  const Field at_end = scan["clippedAtEnd"];
  while (scan.next()) {
    const auto found = std::partition_point(
        ranges.begin(), ranges.end(), [&](const Range& range) { return range.row < row.u32(); });
    if (found == ranges.end() || found->row != row.u32()) continue;
    found->flags |= (left_open.integer() != 0 ? kLeftOpen : 0) |
                    (at_start.integer() != 0 ? kClippedAtStart : 0) |
                    (at_end.integer() != 0 ? kClippedAtEnd : 0);
  }
}

}  // namespace

StringTable::StringTable(const SqliteFile& file, std::string_view table, std::string_view id_column,
                         StringPool& pool) {
  TableScan scan(file, table);
  const Field id = scan.required(id_column);
  const Field value = scan.required("value");
  while (scan.next()) ids_[id.integer()] = pool.intern(value.text());
}

void read_calls(const SqliteFile& file, std::string_view table, const StringTable& strings,
                TableScope& scope, std::vector<Call>& calls) {
  TableScan scan(file, table);
  const Field start = scan.required("start");
  const Field end = scan.required("end");
  const Field event_class = scan["eventClass"];
  const Field thread = scan["globalTid"];
  const Field correlation = scan["correlationId"];
  const Field name = scan["nameId"];
  const Field result = scan["returnValue"];
  RunCache<GlobalId, ThreadId> thread_id(scope.threads);
  const bool is_os = table == "OSRT_API";
  calls.reserve(file.estimate_rows(table));
  while (scan.next()) {
    // Backtrace rows repeat another row, and OSRT_API also marks where tracing starts and stops.
    const auto call_class =
        static_cast<CallClass>(event_class.integer(static_cast<int>(CallClass::kOsRuntime)));
    if (is_os ? call_class != CallClass::kOsRuntime : call_class == CallClass::kBacktrace) continue;
    const Interval time{Nanos(start.integer()), Nanos(end.integer())};
    if (!is_plausible(time)) {
      ++scope.bad_rows;
      continue;
    }
    calls.push_back({time, static_cast<Correlation>(correlation.integer()),
                     thread_id(global_id(thread)), strings[name.integer()],
                     static_cast<int32_t>(result.integer()), call_class == CallClass::kDriver});
  }
}

void read_gpu_ops(const SqliteFile& file, Parts parts, const StringTable& strings,
                  TableScope& scope, Trace& trace) {
  const size_t kernels = file.estimate_rows(kKernelTable);
  const size_t transfers = file.estimate_rows(kCopyTable) + file.estimate_rows(kMemsetTable);

  trace.transfers.reserve(transfers);
  trace.ops.reserve(kernels + transfers + file.estimate_rows(kGraphTable));
  if ((parts & kKernels) != 0) read_kernels({file, kKernelTable, scope}, strings, trace);
  if ((parts & kTransfers) != 0) {
    read_transfers({file, kCopyTable, scope}, OpKind::kCopy, trace);
    read_transfers({file, kMemsetTable, scope}, OpKind::kMemset, trace);
  }
  if ((parts & kGraphs) != 0) read_graphs({file, kGraphTable, scope}, trace);
  if ((parts & kSyncs) != 0)
    read_syncs({file, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", scope}, trace);
}

std::map<GlobalId, StringId> read_ranges(const SqliteFile& file, Parts parts,
                                         const StringTable& strings, TableScope& scope,
                                         Trace& trace) {
  TableScan scan(file, "NVTX_EVENTS");
  const Field start = scan.required("start");
  const Field end = scan.required("end");
  const Field event_type = scan.required("eventType");
  const Field text = scan["text"];
  const Field text_id = scan["textId"];
  const Field thread = scan["globalTid"];
  const Field end_thread = scan["endGlobalTid"];
  const Field domain = scan["domainId"];
  std::optional<DetailFields> details;
  if ((parts & kRangeDetails) != 0) details.emplace(scan);

  RunCache<GlobalId, ThreadId> thread_id(scope.threads);
  DomainNames domains;
  std::map<GlobalId, StringId> thread_names;
  trace.ranges.reserve(file.estimate_rows("NVTX_EVENTS"));
  while (scan.next()) {
    const auto type = static_cast<NvtxEventType>(event_type.integer());
    const GlobalId owner = global_id(thread);
    Range range;
    range.name = text_id.is_null() ? trace.strings.intern(text.text()) : strings[text_id.integer()];
    range.domain = domains.key(owner, domain.integer());
    const std::optional<RangeStyle> style = style_of(type);
    if (!style) {
      if (type == NvtxEventType::kDomainName) domains.name_domain(range.domain, range.name);
      if (type == NvtxEventType::kThreadName) thread_names[owner] = range.name;
      if (type == NvtxEventType::kCategoryName && details)
        domains.name_category(range.domain, details->category(), range.name);
      continue;
    }
    range.style = *style;
    range.time = {Nanos(start.integer()), Nanos(end.integer(start.integer()))};
    if (!is_plausible(range.time)) {
      ++scope.bad_rows;
      continue;
    }
    if (end.is_null() && style != RangeStyle::kMark) range.flags = kLeftOpen;
    range.thread = thread_id(owner);
    range.end_thread = end_thread.is_null() ? range.thread : thread_id(global_id(end_thread));
    range.row = static_cast<uint32_t>(scan.row_id());
    if (details) range.detail = details->read(strings, trace);
    (style == RangeStyle::kMark ? trace.marks : trace.ranges).push_back(range);
  }
  domains.resolve(trace.ranges, trace.range_details);
  domains.resolve(trace.marks, trace.range_details);
  read_partial_ranges(file, trace.ranges);
  return thread_names;
}

}  // namespace gpuprof::storage
