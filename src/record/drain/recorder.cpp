#include "record/drain/recorder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "record/cpu/call_unwinder.h"
#include "record/drain/row_decoder.h"

namespace gpuprof::record {
namespace {

using spool::RecordType;

constexpr size_t kMostNamesSeen = 200;
/// So that the output's folder alone, on another host, is never far behind.
constexpr int64_t kLongestUnsaved = spool::kSecond;

bool has_nvidia_driver() {
  constexpr std::array kSigns = {"/proc/driver/nvidia/version", "/dev/nvidia0", "/dev/dxg",
                                 "/dev/nvgpu"};
  return std::any_of(kSigns.begin(), kSigns.end(), path_exists);
}

bool is_sane(spool::Timestamp time) { return time >= 0 && time < kTimeLimit.count(); }

bool is_removed(const File& file) {
  struct stat status {};
  return fstat(file.descriptor(), &status) == 0 && status.st_nlink == 0;
}

}  // namespace

Recorder::Recorder(WorkFolder& folder, RunPlan plan, spool::Spool spool)
    : folder_(folder),
      plan_(std::move(plan)),
      spool_(spool),
      spool_file_(open(plan_.spool_path.c_str(), O_RDONLY | O_CLOEXEC), plan_.spool_path),
      definitions_(folder.path() + "/definitions"),
      earliest_time_(spool.is_mapped() ? std::max<spool::Timestamp>(spool.header().created_at, 0)
                                       : 0),
      last_event_time_(plan_.launched_at),
      collects_names_(spool.is_mapped() &&
                      spool.header().settings.trigger == spool::Trigger::kNvtx) {
  if (plan_.flight_span > 0) flight_.emplace(folder.path(), plan_.flight_span, plan_.flight_size);
}

Recorder::~Recorder() = default;

size_t Recorder::drain(bool look_for_deaths) {
  const spool::Timestamp now = spool::read_clock();
  if (!is_recovering_) {
    spool_.header().heartbeat = now;
    spool_.header().wall_clock_lead = spool::wall_clock_lead();
  }
  const size_t size = reader_.pass(*this, look_for_deaths);
  drained_at_ = now;
  has_unsaved_work_ |= size > 0;
  // A second's slack keeps what led up to a death that is noticed a little late.
  if (flight_ && !is_recovering_) flight_->forget_before(now - spool::kSecond);
  if (reader_.has_releasable() || (has_unsaved_work_ && now - last_checkpoint_ > kLongestUnsaved))
    checkpoint();
  if (look_for_deaths) ++spool_.header().death_checks;
  return size;
}

void Recorder::on_backlog() {
  checkpoint();
  if (during_backlog_) during_backlog_();
}

template <class Take>
void Recorder::cut_blocked_calls(const std::vector<spool::BlockedCall>& calls, spool::Timestamp end,
                                 Take take) const {
  for (const spool::BlockedCall& call : calls) {
    const bool is_cuda =
        call.type == RecordType::kRuntimeCall || call.type == RecordType::kDriverCall;
    const bool is_library = call.type == RecordType::kLibraryCall;
    const int64_t shortest = is_cuda || is_library ? 0 : spool_.header().settings.os_call_threshold;
    if (call.start < earliest_time_ || end - call.start < shortest) continue;
    const Event::Head head{call.start, end, call.process, call.tid, call.tid, kLeftOpen};
    if (is_library) {
      const spool::LibraryCallRecord record{{RecordType::kLibraryCall, sizeof record},
                                            call.name,
                                            call.start,
                                            end,
                                            call.library_kind,
                                            call.tid,
                                            {}};
      take(Event{head, bytes_of(record), {}});
    } else {
      const spool::CallRecord record{{is_cuda ? call.type : RecordType::kOsCall, sizeof record},
                                     call.name,
                                     call.start,
                                     end,
                                     is_cuda ? call.correlation : 0,
                                     call.tid,
                                     static_cast<uint32_t>(spool::kNoResult)};
      take(Event{head, bytes_of(record), {}});
    }
  }
}

void Recorder::add_blocked_calls(Window& window) {
  has_unsaved_work_ = true;
  cut_blocked_calls(reader_.blocked_calls(), window.end(),
                    [&window](const Event& call) { window.add_blocked_call(call); });
}

// Such an event would lie in no window, and so vanish.
[[gnu::always_inline]] inline bool Recorder::is_on_our_clock(spool::Timestamp time) {
  return (time >= earliest_time_ && time <= latest_time_) || check_odd_time(time);
}

[[gnu::noinline]] bool Recorder::check_odd_time(spool::Timestamp time) {
  // The machine may have been restarted since the run.
  latest_time_ = is_recovering_ ? kTimeLimit.count() - 1 : spool::read_clock() + spool::kSecond;
  if (time >= earliest_time_ && time <= latest_time_) return true;
  ++(is_sane(time) ? off_clock_ : damaged_);
  return false;
}

void Recorder::on_process(const spool::ProcessRecord& reported) {
  spool::ProcessRecord process = reported;
  // Recovery finds a death long after it happened, and exit() can be followed by more events.
  if (process.ended_at != 0 && is_recovering_ && process.cut_off != 0)
    process.ended_at = std::min(process.ended_at, last_event_time_);
  if (!is_sane(process.ended_at)) process.ended_at = last_event_time_;
  on_definition(process.identity.serial, bytes_of(process));
  if (process.ended_at == 0) return;
  last_event_time_ = std::max(last_event_time_, process.ended_at);
  matcher_.end_process(process.identity.serial, process.ended_at);
  cut_blocked_calls(reader_.blocked_calls(process.identity.serial), process.ended_at,
                    [this](const Event& call) { add(call); });
}

void Recorder::on_definition(uint32_t process, std::string_view record) {
  if (!catalog_.define(process, record)) return on_damage();
  if (!is_recovering_) definitions_.append({bytes_of(process), record});
}

void Recorder::on_window_edge(bool opens, spool::Timestamp time) {
  if (!is_sane(time)) return on_damage();
  has_unsaved_work_ = true;
  last_checkpoint_ = 0;
  last_event_time_ = std::max(last_event_time_, time);
  if (Window* open = open_window()) open->close(time);
  if (!opens) return;
  collects_names_ = false;
  const bool is_first = windows_opened_ == 0;
  Window& window = add_window(time, std::exchange(next_target_, std::nullopt));
  // Those of a window that the target opened may have come in since, so they stay.
  if (!is_first && spool_.header().settings.trigger == spool::Trigger::kNone) {
    reader_.report_processes(*this);
    window.ignore_earlier_losses();
  }
}

[[gnu::flatten]] void Recorder::on_event(spool::StreamKey stream, int32_t tid,
                                         std::string_view record) {
  const RecordType type = spool::type_of(record);
  if (type >= RecordType::kPush && type <= RecordType::kMark &&
      record.size() >= sizeof(spool::NvtxRecord)) {
    spool::NvtxRecord head;
    std::memcpy(&head, record.data(), sizeof head);
    if (!is_on_our_clock(head.time)) return;
    last_event_time_ = std::max(last_event_time_, head.time);
    if (type == RecordType::kMark)
      return add({{head.time, head.time, stream.process, tid, tid, 0}, record, {}});
    if (collects_names_ && (type == RecordType::kPush || type == RecordType::kStart))
      remember_name(stream.process, head.domain, record);
    return matcher_.add(stream, tid, head, record);
  }
  if (type == RecordType::kOsThreadName) return on_definition(stream.process, record);
  const auto timed = spool::peek<spool::GpuRecord>(record);
  if (type < RecordType::kRuntimeCall || type > RecordType::kSync || !timed ||
      !is_sane(timed->start) || !is_sane(timed->end) || timed->end < timed->start) {
    return on_damage();
  }
  // The collector checks CUPTI's times itself.
  const bool is_hooked = type == RecordType::kOsCall || type == RecordType::kLibraryCall;
  if (is_hooked && !is_on_our_clock(timed->end)) return;
  last_event_time_ = std::max(last_event_time_, timed->end);
  const Event event{{timed->start, timed->end, stream.process, tid}, record, {}};
  type == RecordType::kStackCopy ? unwind_call(event) : add(event);
}

[[gnu::noinline]] void Recorder::unwind_call(const Event& event) {
  if (!call_unwinder_) call_unwinder_ = std::make_unique<CallUnwinder>(*this);
  if (!call_unwinder_->add(event)) on_damage();
}

void Recorder::add_switch(const sampling::CpuEvent& change) {
  has_unsaved_work_ = true;
  thread_spans_.add(change);
}

void Recorder::set_sampling(SamplingProgress progress) {
  // So that recovery knows from the first that there was sampling.
  if (!sampling_.is_running) last_checkpoint_ = 0;
  sampling_ = progress;
  if (progress.complete_until == sampling::kEndOfTime) return;
  // Even with no events, it tells recovery how long the threads kept their states.
  has_unsaved_work_ = true;
  last_event_time_ = std::max(last_event_time_, progress.complete_until);
}

void Recorder::add_own(const Event& event) {
  has_unsaved_work_ = true;
  add(event);
}

void Recorder::define_own(std::string_view record) {
  has_unsaved_work_ = true;
  on_definition(0, record);
}

void Recorder::add(const Event& event) {
  for (const std::unique_ptr<Window>& window : windows_) window->add(event);
  if (flight_) flight_->add(event);
}

[[gnu::noinline]] void Recorder::remember_name(uint32_t process, uint32_t domain,
                                               std::string_view record) {
  std::string name(nvtx_name(catalog_, record));
  if (domain != 0) {
    const ProcessFacts* facts = catalog_.process(process);
    name += "@" +
            (facts != nullptr && facts->domains.contains(domain) ? facts->domains.at(domain) : "*");
  }
  names_seen_.insert(std::move(name));
  collects_names_ = names_seen_.size() < kMostNamesSeen;
}

OutputTarget Recorder::numbered_target(uint32_t number) const {
  for (;; ++number) {
    const std::string path = fmt::format("{}.{}.sqlite", plan_.stem, number);
    const bool is_pending = std::any_of(windows_.begin(), windows_.end(), [&](const auto& window) {
      return window->target().path == path;
    });
    if (!is_pending && (plan_.overwrite || !path_exists(path))) return {path, plan_.overwrite};
  }
}

Window& Recorder::add_window(spool::Timestamp start, std::optional<OutputTarget> target) {
  ++windows_opened_;
  // The flight recorder keeps the plain name for its last trace.
  if (!target && windows_opened_ == 1 && !plan_.numbers_outputs && !flight_)
    target = {plan_.stem + ".sqlite", plan_.overwrite};
  if (!target) target = numbered_target(windows_opened_);
  return *windows_.emplace_back(std::make_unique<Window>(catalog_, folder_.path(), windows_opened_,
                                                         start, std::move(*target)));
}

Window& Recorder::snapshot(spool::Timestamp end, std::optional<OutputTarget> target) {
  Window& window =
      add_window(std::max(flight_->start_for(end), plan_.launched_at), std::move(target));
  window.close(end);
  flight_->replay(window);
  return window;
}

Window* Recorder::open_window() const {
  const auto found = std::find_if(windows_.begin(), windows_.end(),
                                  [](const auto& window) { return window->is_open(); });
  return found != windows_.end() ? found->get() : nullptr;
}

std::vector<Diagnostic> Recorder::run_diagnostics() const {
  std::vector<Diagnostic> notes = plan_.recording.diagnostics;
  const CountReporter report{notes};
  report(damaged_, Severity::kLoss, "damaged", "damaged piece",
         "of the spool left out; the target may have written over it");
  report(matcher_.surplus_ends(), Severity::kWarning, "surplus-ends", "NVTX range end",
         "with no range open, ignored");
  report(off_clock_, Severity::kLoss, "off-clock", "event",
         "timed outside the run: a process changed its clock, as by entering a time namespace");
  if (spool_.is_mapped()) {
    report(reader_.stray_records(), Severity::kLoss, "taken-for-dead", "record",
           "left out: gpuprof took their process for dead, since a sandbox hid it");
    explain_session_losses(spool_.header(), notes);
    const spool::Settings& settings = spool_.header().settings;
    if (spool_.header().has_attached == 0 &&
        (settings.injects_nvtx || (settings.injects_cuda && has_nvidia_driver()))) {
      notes.push_back(
          {Severity::kWarning, "no-collector",
           "no process loaded the collector: the program used neither NVTX nor CUDA, or first "
           "cleared its environment, changed its user or root folder, or ran out of descriptors"});
    }
  }
  if (is_removed(spool_file_)) {
    notes.push_back(
        {Severity::kWarning, "spool-removed",
         fmt::format(
             "the spool ({}) was removed during the run, so a program started in a container "
             "after that was not recorded; choose another --spool-dir",
             plan_.spool_path)});
  }
  notes.insert(notes.end(), catalog_.machine().notes.begin(), catalog_.machine().notes.end());
  if (plan_.traces_cuda && !catalog_.has_met_cuda()) {
    notes.push_back({Severity::kWarning, "no-cuda",
                     has_nvidia_driver()
                         ? "CUDA was not traced: no process initialised it"
                         : "CUDA was not traced: this machine has no NVIDIA driver loaded"});
  }
  return notes;
}

Outcome Recorder::finish(uint32_t number, const std::vector<Diagnostic>& extra) {
  const auto found = std::find_if(windows_.begin(), windows_.end(), [number](const auto& window) {
    return window->number() == number;
  });
  Window& window = **found;
  if (spool_.is_mapped()) reader_.report_processes(*this);
  matcher_.copy_open_ranges(window, window.end());
  thread_spans_.copy_open_spans(window, sampling_.complete_until);
  Recording recording = plan_.recording;
  recording.topology = catalog_.machine().links;
  if (!catalog_.machine().driver_version.empty())
    recording.settings["driver_version"] = catalog_.machine().driver_version;
  recording.diagnostics = run_diagnostics();
  recording.diagnostics.insert(recording.diagnostics.end(), extra.begin(), extra.end());
  if (sampling_.complete_until < window.end()) {
    const Nanos missing(window.end() - std::max(sampling_.complete_until, window.start()));
    recording.diagnostics.push_back(
        {Severity::kLoss, "cpu-ended",
         fmt::format("CPU sampling ended early, so the last {} has no samples or thread states",
                     human_duration(missing))});
  }
  try {
    check_writable(window.target().path, window.target().overwrite);
  } catch (const Error&) {
    recording.diagnostics.push_back(
        {Severity::kWarning, "renamed",
         fmt::format("{} could no longer be written, so the trace has another name",
                     window.target().path)});
    window.redirect(numbered_target(number));
  }
  Outcome outcome = window.finish(std::move(recording));
  windows_.erase(found);
  has_unsaved_work_ = true;
  return outcome;
}

void Recorder::checkpoint() {
  if (is_recovering_) return;
  ByteWriter out;
  out.put(definitions_.flush());
  out.put(windows_opened_);
  out.put(damaged_);
  out.put(off_clock_);
  out.put(last_event_time_);
  reader_.save(out);
  matcher_.save(out);
  thread_spans_.save(out);
  out.put(sampling_.complete_until);
  if (flight_) flight_->save(out);
  out.put(windows_.size());
  for (const std::unique_ptr<Window>& window : windows_) window->save(out);
  folder_.write_checkpoint(out.bytes());
  reader_.release();
  spool_.header().heartbeat = last_checkpoint_ = spool::read_clock();
  has_unsaved_work_ = false;
}

void Recorder::resume() {
  is_recovering_ = true;
  const std::optional<std::string> state = folder_.read_checkpoint();
  if (!state) return;
  ByteReader in(*state);
  AppendLog(folder_.path() + "/definitions", in.get<uint64_t>())
      .replay([this](std::string_view entry) {
        const auto process = spool::take<uint32_t>(entry);
        if (!process || entry.empty() || !catalog_.define(*process, entry)) on_damage();
      });
  windows_opened_ = in.get<uint32_t>();
  damaged_ += in.get<uint64_t>();
  off_clock_ = in.get<uint64_t>();
  last_event_time_ = in.get<spool::Timestamp>();
  reader_.restore(in);
  matcher_.restore(in);
  thread_spans_.restore(in);
  sampling_.complete_until = in.get<spool::Timestamp>();
  if (flight_) flight_->restore(in);
  for (auto count = in.get<size_t>(); count > 0; --count) {
    if (auto window = Window::restore(catalog_, folder_.path(), in))
      windows_.push_back(std::move(window));
  }
}

}  // namespace gpuprof::record
