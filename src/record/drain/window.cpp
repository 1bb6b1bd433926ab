#include "record/drain/window.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bitset>

#include "base/output.h"
#include "record/cpu/cpu_rows.h"
#include "record/drain/row_decoder.h"
#include "record/launch/library_traces.h"

namespace gpuprof::record {
namespace {

using spool::RecordType;

/// An entry of the deferred log that is not an event: the id of a runtime call.
struct RuntimeMark {
  uint64_t process;
  uint64_t correlation;
};

/// A bit for each correlation id.
class CallSet {
 public:
  void insert(uint64_t process, uint64_t id) {
    pages_[{process, id / kPageBits}].set(id % kPageBits);
  }

  bool contains(uint64_t process, uint64_t id) const {
    const auto* page = pages_.find({process, id / kPageBits});
    return id != 0 && page != nullptr && page->test(id % kPageBits);
  }

 private:
  static constexpr size_t kPageBits = 4096;
  DenseMap<std::array<uint64_t, 2>, std::bitset<kPageBits>> pages_;
};

uint64_t correlation_of(const Event& event) {
  return spool::peek<spool::GpuRecord>(event.record).value_or(spool::GpuRecord{}).correlation;
}

bool is_blocked_cuda_call(const Event& event) {
  const RecordType type = spool::type_of(event.record);
  return (event.head.flags & kLeftOpen) != 0 &&
         (type == RecordType::kRuntimeCall || type == RecordType::kDriverCall);
}

std::array<int64_t, 3> caller_of(const Event& call) {
  return {call.head.process, call.head.tid, static_cast<int64_t>(spool::type_of(call.record))};
}

/// Writes each distinct stack of a window's CUDA calls once, and knows which call has which.
class CallchainsByCall {
 public:
  CallchainsByCall(storage::TraceWriter& writer, const CpuFacts& facts)
      : writer_(writer), facts_(facts) {}

  /// False if the record is damaged.
  bool add(const Event& stack) {
    std::string_view numbers = stack.record;
    if (!spool::take<spool::CallRecord>(numbers) || !facts_.read_stack(numbers, frames_))
      return false;
    const auto [known, is_new] = by_frames_.try_emplace(std::string(numbers));
    if (is_new) known->second = writer_.add_callchain(frames_);
    by_call_[key_of(stack)] = known->second;
    return true;
  }

  storage::CallchainId of(const Event& call) const {
    const storage::CallchainId* found = by_call_.find(key_of(call));
    return found != nullptr ? *found : storage::CallchainId{};
  }

 private:
  static std::array<uint32_t, 2> key_of(const Event& event) {
    return {event.head.process, static_cast<uint32_t>(correlation_of(event))};
  }

  storage::TraceWriter& writer_;
  const CpuFacts& facts_;
  std::unordered_map<std::string, storage::CallchainId> by_frames_;
  DenseMap<std::array<uint32_t, 2>, storage::CallchainId> by_call_;
  std::vector<storage::FrameRow> frames_;
};

void count(std::string_view record, uint32_t flags, EventCounts& counts) {
  switch (spool::type_of(record)) {
    case RecordType::kPush:
    case RecordType::kStart:
      ++counts.ranges;
      if ((flags & kLeftOpen) != 0) ++counts.left_open;
      break;
    case RecordType::kMark: ++counts.marks; break;
    case RecordType::kRuntimeCall:
    case RecordType::kDriverCall:
      ++counts.calls;
      if ((flags & kLeftOpen) != 0) ++counts.blocked_calls;
      break;
    case RecordType::kOsCall:
      ++counts.os_calls;
      if ((flags & kLeftOpen) != 0) ++counts.blocked_calls;
      break;
    case RecordType::kLibraryCall: {
      const auto call = spool::peek<spool::LibraryCallRecord>(record);
      ++(call && is_mpi(call->kind) ? counts.mpi_calls : counts.openmp_events);
      if ((flags & kLeftOpen) != 0) ++counts.blocked_calls;
      break;
    }
    case RecordType::kKernel: ++counts.kernels; break;
    case RecordType::kCopy: ++counts.copies; break;
    case RecordType::kMemset: ++counts.memsets; break;
    case RecordType::kGraph: ++counts.graphs; break;
    case RecordType::kMemory:
    case RecordType::kCpuFault:
    case RecordType::kGpuFault: ++counts.memory_events; break;
    default: break;
  }
}

void move_into_place(const std::string& from, const OutputTarget& target) {
  struct stat source {};
  struct stat folder {};
  if (stat(from.c_str(), &source) != 0 || stat(parent_folder(target.path).c_str(), &folder) != 0 ||
      source.st_dev == folder.st_dev) {
    return publish_file(from, target.path, target.overwrite);
  }
  OutputFile copy(target.path, target.overwrite);
  copy.write_file(File::open(from, O_RDONLY));
  copy.file().sync();
  copy.commit();
  unlink(from.c_str());
}

}  // namespace

Window::Window(const Catalog& catalog, const std::string& folder, uint32_t number,
               spool::Timestamp start, OutputTarget target)
    : catalog_(catalog),
      number_(number),
      start_(start),
      wall_clock_origin_(spool::read_clock(CLOCK_REALTIME) - (spool::read_clock() - start)),
      target_(std::move(target)),
      working_path_(fmt::format("{}/trace-{}", folder, number)),
      file_(File::open(working_path_, O_RDWR | O_CREAT)),
      deferred_(working_path_ + "-deferred"),
      gpu_samples_(working_path_ + "-samples"),
      cpu_events_(working_path_ + "-cpu") {}

void Window::ignore_earlier_losses() {
  for (const auto& [serial, process] : catalog_.processes()) {
    if (process.status.tallies != Tallies{}) earlier_tallies_[serial] = process.status.tallies;
  }
}

void Window::add(const Event& event) {
  if (event.head.end < start_) return;
  const bool overlaps = event.head.start <= end_;
  if (spool::type_of(event.record) >= RecordType::kRuntimeCall) {
    add_cuda(event, overlaps);
  } else if (overlaps) {
    write(event);
  }
}

void Window::add_blocked_call(const Event& call) {
  add(call);
  if (!is_blocked_cuda_call(call)) blocked_calls_[caller_of(call)] = call.head.start;
}

bool Window::is_known_as_blocked(const Event& event) const {
  const auto found = blocked_calls_.find(caller_of(event));
  return found != blocked_calls_.end() && found->second == event.head.start;
}

[[gnu::noinline]] void Window::add_cuda(const Event& event, bool overlaps) {
  const RecordType type = spool::type_of(event.record);
  const bool is_gpu_work = type >= RecordType::kKernel && type <= RecordType::kGraph;
  if (!overlaps && !is_gpu_work) return;
  if (!blocked_calls_.empty() && is_known_as_blocked(event)) return;
  if (type == RecordType::kGpuSample) return event.append_to(gpu_samples_);
  if (type == RecordType::kCpuEvent) return event.append_to(cpu_events_);
  // A driver call may lie within a runtime call, a synchronisation needs its context's device, and
  // work that runs after the window may have been launched within it. A blocked call may yet
  // return.
  if (!overlaps || is_blocked_cuda_call(event) || type == RecordType::kDriverCall ||
      type == RecordType::kSync || type == RecordType::kCallStack)
    return event.append_to(deferred_);
  if (type == RecordType::kRuntimeCall && catalog_.expects_call_stacks()) {
    event.append_to(deferred_);
  } else {
    write(event);
  }
  uint64_t runtime_call = type == RecordType::kRuntimeCall ? correlation_of(event) : 0;
  if (type == RecordType::kCopy)
    runtime_call = spool::peek<spool::CopyRecord>(event.record)
                       .value_or(spool::CopyRecord{})
                       .nested_correlation;
  if (runtime_call != 0)
    deferred_.append({bytes_of(RuntimeMark{event.head.process, runtime_call})});
}

void Window::write(const Event& event) {
  const Event::Head& head = event.head;
  if (last_process_ == nullptr || last_process_->status.identity.serial != head.process) {
    last_process_ = catalog_.process(head.process);
    if (last_process_ == nullptr) return static_cast<void>(++damaged_);
    last_counts_ = &counts_[head.process];
  }
  const RecordType type = spool::type_of(event.record);
  Interval time{Nanos(head.start - start_), Nanos(head.end - start_)};
  uint32_t flags = head.flags;
  // CUDA calls and GPU work stay whole, or their durations would be wrong.
  if (type == RecordType::kPush || type == RecordType::kStart) {
    if (head.end > end_) flags = kClippedAtEnd;
    if (head.start < start_) flags |= kClippedAtStart;
    time = time.clipped_to({Nanos(0), Nanos(end_ - start_)});
  } else if (type == RecordType::kOsCall || type == RecordType::kLibraryCall) {
    // A thread may have been waiting since long before the window.
    time = time.clipped_to({Nanos(0), Nanos(end_ - start_)});
  }
  if (write_event(writer_, catalog_, *last_process_, event, time, static_cast<uint8_t>(flags))) {
    count(event.record, flags, *last_counts_);
  } else {
    ++damaged_;
  }
}

void Window::write_deferred() {
  CallSet runtime_calls;
  CallSet driver_calls;
  CallchainsByCall callchains(writer_, catalog_.cpu());
  std::vector<std::string> blocked_calls;
  deferred_.replay([&](std::string_view entry) {
    if (entry.size() == sizeof(RuntimeMark)) {
      const auto mark = ByteReader(entry).get<RuntimeMark>();
      return runtime_calls.insert(mark.process, mark.correlation);
    }
    const Event event = Event::from_entry(entry);
    if (is_blocked_cuda_call(event)) return static_cast<void>(blocked_calls.emplace_back(entry));
    if (spool::type_of(event.record) == RecordType::kDriverCall)
      driver_calls.insert(event.head.process, correlation_of(event));
    if (spool::type_of(event.record) == RecordType::kCallStack && !callchains.add(event))
      ++damaged_;
  });
  for (const std::string& entry : blocked_calls) {
    const Event call = Event::from_entry(entry);
    const uint32_t process = call.head.process;
    const uint64_t id = correlation_of(call);
    const bool is_runtime = spool::type_of(call.record) == RecordType::kRuntimeCall;
    if (runtime_calls.contains(process, id) || (!is_runtime && driver_calls.contains(process, id)))
      continue;
    (is_runtime ? runtime_calls : driver_calls).insert(process, id);
    write(call);
  }
  deferred_.replay([&](std::string_view entry) {
    if (entry.size() == sizeof(RuntimeMark)) return;
    Event event = Event::from_entry(entry);
    const RecordType type = spool::type_of(event.record);
    if (type == RecordType::kCallStack || is_blocked_cuda_call(event)) return;
    event.callchain = callchains.of(event);
    const bool has_runtime_call = runtime_calls.contains(event.head.process, correlation_of(event));
    const bool was_launched_here =
        has_runtime_call || driver_calls.contains(event.head.process, correlation_of(event));
    if (type == RecordType::kDriverCall
            ? !has_runtime_call
            : type == RecordType::kRuntimeCall || type == RecordType::kSync || was_launched_here)
      write(event);
  });
}

void Window::write_cpu_events(Outcome& outcome) {
  CpuRows rows(writer_, catalog_, {Nanos(start_), Nanos(end_)}, counts_);
  cpu_events_.replay([&rows](std::string_view entry) { rows.add(Event::from_entry(entry)); });
  rows.finish(outcome);
}

void Window::write_processes(Outcome& outcome) {
  ProcessRows rows(writer_, catalog_);
  for (const auto& [serial, process] : catalog_.processes()) {
    const spool::ProcessRecord& status = process.status;
    const spool::Timestamp born = status.identity.started_at;
    const spool::Timestamp died = status.ended_at != 0 ? status.ended_at : kStillOpen;
    if (!counts_.contains(serial) && (born > end_ || died < start_)) continue;
    const bool cut_off = status.cut_off != 0 && (died <= end_ || status.uses_cupti != 0);
    const Interval life{Nanos(std::clamp(born, start_, end_) - start_),
                        Nanos(std::clamp(died, start_, end_) - start_)};
    rows.add(process, life, cut_off);
    explain_process_losses(process, earlier_tallies_[serial], counts_[serial], cut_off,
                           outcome.diagnostics);
    outcome.processes.push_back({process.pid(), std::string(process.name()), counts_[serial]});
  }
  rows.add_gpu_samples(gpu_samples_, {Nanos(start_), Nanos(end_)});
}

Outcome Window::finish(Recording recording) {
  write_deferred();
  Outcome outcome{number_, target_.path, Nanos(end_ - start_), {}, {}};
  write_cpu_events(outcome);
  write_processes(outcome);
  explain_silent_libraries(recording, outcome);
  const CountReporter report{outcome.diagnostics};
  report(damaged_, Severity::kLoss, "damaged", "damaged record", "left out");
  report(writer_.partial_payloads(), Severity::kLoss, "partial-payloads", "NVTX payload",
         "decoded only in part: too large, too deep, or not as its schema says");
  outcome.diagnostics.insert(outcome.diagnostics.end(), recording.diagnostics.begin(),
                             recording.diagnostics.end());

  recording.diagnostics = outcome.diagnostics;
  recording.span = {Nanos(0), outcome.duration};
  recording.wall_clock_origin = wall_clock_origin_;
  if (number_ > 1) recording.settings["capture_window"] = std::to_string(number_);
  writer_.finish(catalog_.strings(), recording);
  // Or a crash of the machine could leave the name on a file that was never written.
  file_.sync();
  file_.close();
  move_into_place(working_path_, target_);
  deferred_.remove();
  gpu_samples_.remove();
  cpu_events_.remove();
  return outcome;
}

void Window::save(ByteWriter& out) {
  out.put(number_);
  out.put(start_);
  out.put_text(target_.path);
  ByteWriter state;
  state.put(target_.overwrite);
  state.put(end_);
  state.put(wall_clock_origin_);
  state.put(deferred_.flush());
  state.put(gpu_samples_.flush());
  state.put(cpu_events_.flush());
  state.put(damaged_);
  state.put_map(counts_);
  state.put_map(earlier_tallies_);
  state.put_map(blocked_calls_);
  writer_.save(state);
  out.put_text(state.bytes());
}

std::unique_ptr<Window> Window::restore(const Catalog& catalog, const std::string& folder,
                                        ByteReader& in) {
  const auto number = in.get<uint32_t>();
  const auto start = in.get<spool::Timestamp>();
  std::string path = in.get_text();
  ByteReader state(in.get_view());
  // It was moved into place after the checkpoint.
  if (!path_exists(fmt::format("{}/trace-{}", folder, number))) return nullptr;

  auto window = std::make_unique<Window>(catalog, folder, number, start,
                                         OutputTarget{std::move(path), state.get<bool>()});
  window->end_ = state.get<spool::Timestamp>();
  window->wall_clock_origin_ = state.get<int64_t>();
  window->deferred_ = AppendLog(window->working_path_ + "-deferred", state.get<uint64_t>());
  window->gpu_samples_ = AppendLog(window->working_path_ + "-samples", state.get<uint64_t>());
  window->cpu_events_ = AppendLog(window->working_path_ + "-cpu", state.get<uint64_t>());
  window->damaged_ = state.get<uint64_t>();
  state.get_map(window->counts_);
  state.get_map(window->earlier_tallies_);
  state.get_map(window->blocked_calls_);
  window->writer_.restore(state);
  return window;
}

}  // namespace gpuprof::record
