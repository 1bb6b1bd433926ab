#include "storage/trace_file/save_trace.h"

#include <set>

#include "model/payload_strings.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::storage {
namespace {

/// A longer one is stored once, as a registered string is.
constexpr size_t kLongestRepeatedName = 256;

class TraceSaver {
 public:
  TraceSaver(const Trace& trace, const File& file) : trace_(trace), writer_(file) {}

  void save() {
    save_processes();
    save_devices();
    save_ranges();
    save_cuda_calls();
    for (const Call& call : trace_.os_calls) save_call(call, CallClass::kOsRuntime);
    for (const GpuOp& op : trace_.ops) save_op(op);
    for (const Sync& sync : trace_.syncs)
      writer_.add(SyncRow{gpu_row(sync), sync.type, sync.event});
    for (const Counter& counter : trace_.counters) {
      for (const Counter::Sample& sample : counter.samples)
        writer_.add(
            CounterRow{sample.time, processes_[counter.process], counter.name, sample.value});
    }
    save_library_calls();
    save_metrics();
    save_memory();
    for (const CpuSample& sample : trace_.cpu_samples)
      writer_.add(CpuSampleRow{sample.time.start, threads_[sample.thread], sample.cpu,
                               frame_rows(sample.stack)});
    save_thread_spans();
    writer_.finish(trace_.strings, combined_recording(), &used_strings());
  }

 private:
  Recording combined_recording() const {
    Recording whole = trace_.recordings.front();
    whole.settings.emplace("converted_from", whole.format);
    if (trace_.parent_threads) whole.settings["selection"] = "true";
    for (size_t i = 1; i < trace_.recordings.size(); ++i) {
      const Recording& other = trace_.recordings[id_at<RecordingId>(i)];
      whole.span.include(other.span);
      whole.diagnostics.insert(whole.diagnostics.end(), other.diagnostics.begin(),
                               other.diagnostics.end());
      if (!whole.wall_clock_origin) whole.wall_clock_origin = other.wall_clock_origin;
      if (whole.host != other.host) whole.host.clear();
      std::erase_if(whole.environment, [&](const auto& entry) {
        return !other.environment.contains(entry.first) ||
               other.environment.at(entry.first) != entry.second;
      });
      whole.rank.reset();
      for (const char* name : {"capture_start", "capture_window"}) {
        if (!other.settings.contains(name) || other.settings.at(name) != whole.settings[name])
          whole.settings.erase(name);
      }
      if (whole.topology.empty()) whole.topology = other.topology;
    }
    return whole;
  }

  /// nsys keeps the target's output and much else among its strings, and that must not be passed
  /// on.
  const std::vector<bool>& used_strings() {
    const auto use_names = [this](const auto& items) {
      for (const auto& item : items) used_[index_of(item.name)] = true;
    };
    use_names(trace_.calls);
    use_names(trace_.os_calls);
    use_names(trace_.library_calls);
    use_names(trace_.ops);
    use_names(trace_.threads);
    use_names(trace_.counters);
    for (const Kernel& kernel : trace_.kernels.keys())
      used_[index_of(kernel.short_name)] = used_[index_of(kernel.mangled_name)] = true;
    return used_;
  }

  void save_processes() {
    std::map<int64_t, int64_t> uses_of_pid;
    for (const Process& process : trace_.processes) {
      const int64_t pid = std::max<int64_t>(process.pid, 0) & kIdMask;
      processes_.add(global_pid(pid, uses_of_pid[pid]++));
      writer_.add(ProcessRow{processes_.back(), trace_.strings[process.name], process.rank});
    }
    std::set<GlobalId> taken;
    for (const Thread& thread : trace_.threads) {
      // Other formats have thread ids wider than ours.
      int64_t tid = thread.tid & kIdMask;
      while (!taken.insert(global_tid(processes_[thread.process], tid)).second) ++tid;
      threads_.add(global_tid(processes_[thread.process], tid));
      if (thread.name != StringId{})
        writer_.add(ThreadRow{threads_.back(), thread.name, thread.priority});
    }
  }

  void save_devices() {
    std::set<uint32_t> taken;

    for (Gpu gpu : trace_.gpus) {
      while (!taken.insert(gpu.number).second) ++gpu.number;
      gpu_numbers_.add(gpu.number);
      writer_.add(GpuInfoRow{gpu});
    }

    for (const Stream& stream : trace_.streams) {
      const GlobalId process = processes_[stream.process];
      if (devices_.emplace(std::pair(stream.process, stream.device), stream.gpu).second)
        writer_.add(DeviceRow{process, stream.device, gpu_numbers_[stream.gpu]});
      if (stream.name != StringId{})
        writer_.add(StreamNameRow{process, stream.device, stream.context, stream.number,
                                  trace_.strings[stream.name]});
    }
  }

  /// The process's own number for a GPU. It gets one if it has no stream there.
  uint32_t device_number(ProcessId process, GpuId gpu) {
    for (auto known = devices_.lower_bound({process, 0});
         known != devices_.end() && known->first.first == process; ++known) {
      if (known->second == gpu) return known->first.second;
    }
    uint32_t device = gpu_numbers_[gpu];
    while (!devices_.emplace(std::pair(process, device), gpu).second) ++device;
    writer_.add(DeviceRow{processes_[process], device, gpu_numbers_[gpu]});
    return device;
  }

  void save_library_calls() {
    std::set<ProcessId> ranked;
    for (const LibraryCall& call : trace_.library_calls) {
      writer_.add(
          LibraryCallRow{call.time, threads_[call.thread], call.name, call.kind, call.details});
      const std::optional<int64_t> rank = trace_.process_of(call.thread).rank;
      if (is_mpi(call.kind) && rank && ranked.insert(trace_.threads[call.thread].process).second)
        writer_.add(MpiRankRow{threads_[call.thread], *rank});
    }
  }

  void save_metrics() {
    for (uint32_t id = 0; id < trace_.gpu_metrics.size(); ++id) {
      const GpuMetric& metric = trace_.gpu_metrics[id];
      writer_.add(MetricNameRow{gpu_numbers_[metric.gpu], id, trace_.strings[metric.name]});
      for (const Counter::Sample& sample : metric.samples)
        writer_.add(MetricRow{sample.time, gpu_numbers_[metric.gpu], id, sample.value});
    }
  }

  void save_memory() {
    for (const MemoryEvent& event : trace_.memory_events) {
      const uint32_t device =
          event.gpu == kNone<GpuId> ? 0 : device_number(event.process, event.gpu);
      writer_.add(
          MemoryRow{{event.time, device, 0, 0, 0, event.correlation, processes_[event.process]},
                    event.address,
                    event.bytes,
                    event.kind,
                    event.is_free,
                    trace_.strings[event.name]});
    }
    for (const PageFault& fault : trace_.page_faults) {
      writer_.add(PageFaultRow{fault.time, processes_[fault.process],
                               fault.gpu == kNone<GpuId>
                                   ? std::nullopt
                                   : std::optional(device_number(fault.process, fault.gpu)),
                               fault.address, fault.count, fault.access});
    }
  }

  void save_ranges() {
    std::set<std::tuple<ProcessId, StringId, uint32_t>> named;
    const auto save_range = [&](const Range& range) {
      constexpr std::array kTypes = {NvtxEventType::kPushPop, NvtxEventType::kStartEnd,
                                     NvtxEventType::kMark};
      const RangeDetail& detail = trace_.range_details[range.detail];
      NvtxRow row{.type = kTypes.at(static_cast<size_t>(range.style)),
                  .time = range.time,
                  .thread = threads_[range.thread],
                  .text = trace_.strings[range.name],
                  .domain = index_of(range.domain),
                  .category = detail.category,
                  .color = detail.color,
                  .payload = std::visit([](auto value) { return Payload(value); }, detail.payload),
                  .json = trace_.strings[detail.json],
                  .flags = range.flags};
      if (range.end_thread != range.thread) row.end_thread = threads_[range.end_thread];
      for_each_string_reference(row.json, [this](StringId id) { used_[index_of(id)] = true; });
      if (row.text.size() > kLongestRepeatedName) {
        row.text_id = range.name;
        used_[index_of(range.name)] = true;
      }
      writer_.add(row);
      const auto name_once = [&](NvtxEventType type, StringId name, uint32_t category) {
        if (name == StringId{} ||
            !named.emplace(trace_.threads[range.thread].process, range.domain, category).second)
          return;
        names_.push_back({.type = type,
                          .thread = row.thread,
                          .text = trace_.strings[name],
                          .domain = row.domain,
                          .category = category});
      };
      name_once(NvtxEventType::kDomainName, range.domain, 0);
      name_once(NvtxEventType::kCategoryName, detail.category_name, detail.category);
    };
    for (const Range& range : trace_.ranges) save_range(range);
    for (const Range& mark : trace_.marks) save_range(mark);
    for (const NvtxRow& name : names_) writer_.add(name);
  }

  std::vector<FrameRow> frame_rows(StackId stack) {
    std::vector<FrameRow> rows;
    for (const FrameId id : trace_.stacks.frames_of(stack)) {
      const Frame& frame = rows.emplace_back(FrameRow{trace_.stacks[id]}).frame;
      used_[index_of(frame.function)] = used_[index_of(frame.module)] = true;
    }
    return rows;
  }

  void save_thread_spans() {
    constexpr std::array<SwitchRow::To, kThreadStateCount> kSwitches = {
        SwitchRow::To::kRunning, SwitchRow::To::kPreempted, SwitchRow::To::kBlocked,
        SwitchRow::To::kOffCpu};
    std::vector<ThreadSpan> spans = trace_.thread_spans;
    std::ranges::sort(
        spans, {}, [](const ThreadSpan& span) { return std::pair(span.thread, span.time.start); });
    for (size_t i = 0; i < spans.size(); ++i) {
      const ThreadSpan& span = spans[i];
      const GlobalId thread = threads_[span.thread];
      writer_.add(SwitchRow{span.time.start, thread, span.cpu,
                            kSwitches.at(static_cast<size_t>(span.state))});
      if (i + 1 == spans.size() || spans[i + 1].thread != span.thread ||
          spans[i + 1].time.start != span.time.end)
        writer_.add(SwitchRow{span.time.end, thread, span.cpu, SwitchRow::To::kUntraced});
    }
  }

  void save_cuda_calls() {
    const auto key = [](const Call& call) {
      return std::tuple(call.thread, call.correlation, call.time.start);
    };
    DenseMap<StackId, CallchainId> written;
    std::map<decltype(key(Call())), CallchainId> callchains;
    for (const Backtrace& call : trace_.backtraces)
      callchains[key(call)] =
          written.get(call.stack, [&] { return writer_.add_callchain(frame_rows(call.stack)); });
    for (const Call& call : trace_.calls) {
      const auto found = callchains.find(key(call));
      save_call(call, call.is_driver ? CallClass::kDriver : CallClass::kRuntime,
                found != callchains.end() ? found->second : CallchainId{});
    }
  }

  void save_call(const Call& call, CallClass call_class, CallchainId callchain = {}) {
    writer_.add(CallRow{call.time, call_class, threads_[call.thread], call.correlation, call.name,
                        call.result, callchain});
  }

  template <class Work>
  GpuRow gpu_row(const Work& work) const {
    const Stream& stream = trace_.streams[work.stream];
    return {work.time,
            stream.device,
            stream.context,
            stream.green_context,
            stream.number,
            work.correlation,
            processes_[stream.process]};
  }

  void save_op(const GpuOp& op) {
    switch (op.kind) {
      case OpKind::kKernel:
        return writer_.add(KernelRow{gpu_row(op), op.name, trace_.kernels[op.detail]});
      case OpKind::kCopy: return writer_.add(CopyRow{gpu_row(op), trace_.transfers[op.detail]});
      case OpKind::kMemset: return writer_.add(MemsetRow{gpu_row(op), trace_.transfers[op.detail]});
      case OpKind::kGraph: return writer_.add(GraphRow{gpu_row(op), op.detail});
    }
  }

  const Trace& trace_;
  TraceWriter writer_;
  IdVector<ProcessId, GlobalId> processes_;
  IdVector<ThreadId, GlobalId> threads_;
  IdVector<GpuId, uint32_t> gpu_numbers_;
  std::map<std::pair<ProcessId, uint32_t>, GpuId> devices_;
  std::vector<NvtxRow> names_;
  std::vector<bool> used_ = std::vector<bool>(trace_.strings.size());
};

}  // namespace

void save_trace(const Trace& trace, const File& file) { TraceSaver(trace, file).save(); }

}  // namespace gpuprof::storage
