#include "record/control/window_controller.h"

#include "base/text/text.h"

namespace gpuprof::record {
namespace {

/// A stopped or hung process must not hold up the trace for ever.
constexpr int64_t kFlushTimeout = 5 * spool::kSecond;
/// For the times of the last frames, which a program reads only when it draws the next.
constexpr int64_t kGpuTimeout = 500 * spool::kMillisecond;
constexpr size_t kNamesShown = 12;

}  // namespace

size_t WindowController::step(bool look_for_deaths) {
  run_timers();
  // Judged before the drain, so that the drain gets what the flushes brought.
  std::map<uint32_t, std::vector<int32_t>> due;
  const SamplingProgress sampling = recorder_.sampling();
  for (const auto& [window, closing] : closing_) {
    if (sampling.is_running && sampling.complete_until < closing.end) continue;
    if (spool::read_clock() < closing.end + kGpuTimeout && recorder_.reader().awaits_gpu_times())
      continue;
    std::vector<int32_t> unflushed = recorder_.reader().pids_awaiting_flush(closing.flush_request);
    if (unflushed.empty() || spool::read_clock() >= closing.give_up_at)
      due[window] = std::move(unflushed);
  }
  const size_t size = recorder_.drain(look_for_deaths);
  for (const auto& [window, unflushed] : due) finish(window, unflushed);
  // The range that holds the window open ends with its process.
  const ProcessFacts* opener = recorder_.catalog().process(header_.edges.opener);
  if (opener != nullptr && opener->status.ended_at != 0) spool::switch_window(header_, false);
  notice_closed_windows();
  return size;
}

void WindowController::run_timers() {
  if (spool::read_clock() < next_deadline()) return;
  const bool opens = std::exchange(starts_by_itself_, false);
  spool::switch_window(header_, opens);
  if (!opens) wants_shutdown_ = true;
}

spool::Timestamp WindowController::next_deadline() const {
  if (starts_by_itself_) return recorder_.plan().launched_at + options_.delay.count();
  const Window* open = recorder_.open_window();
  return open != nullptr && options_.duration ? open->start() + options_.duration->count()
                                              : INT64_MAX;
}

void WindowController::notice_closed_windows() {
  for (const auto& window : recorder_.windows()) {
    if (window->is_open() || closing_.contains(window->number())) continue;
    recorder_.add_blocked_calls(*window);
    closing_[window->number()] = {spool::request_flush(header_),
                                  spool::read_clock() + kFlushTimeout, window->end()};
    const RangeEnd& end = options_.range_end;
    const bool closes_by_itself =
        options_.trigger != spool::Trigger::kNone || options_.graphics.frame_count > 0;
    wants_shutdown_ |= closes_by_itself && end.ends_target && window->number() == end.windows;
  }
}

void WindowController::finish(uint32_t window, const std::vector<int32_t>& unflushed) {
  std::vector<Diagnostic>& notes = notes_[window];
  for (const int32_t pid : unflushed) {
    notes.push_back({Severity::kLoss, "no-flush",
                     "did not hand over its last CUDA records in time; it may be stopped or hung",
                     1, pid});
  }
  const Outcome outcome = recorder_.finish(window, notes);
  print_outcome(outcome);
  traces_.push_back(outcome.path);
  if (clients_.contains(window)) clients_.at(window).succeed(outcome.path);
  clients_.erase(window);
  closing_.erase(window);
  notes_.erase(window);
}

void WindowController::start(const std::optional<OutputTarget>& target) {
  if (recorder_.open_window() != nullptr) fail("it is recording already; run gpuprof stop first");
  starts_by_itself_ = false;
  if (target) recorder_.name_next_window(*target);
  spool::switch_window(header_, true);
}

uint32_t WindowController::stop(const std::optional<OutputTarget>& target) {
  Window* open = recorder_.open_window();
  if (open == nullptr)
    fail("it is not recording; run gpuprof {}",
         options_.flight_span ? "start, or gpuprof snapshot" : "start first");
  if (target) open->redirect(*target);
  spool::switch_window(header_, false);
  return open->number();
}

uint32_t WindowController::take_snapshot(spool::Timestamp end,
                                         const std::optional<OutputTarget>& target) {
  if (!options_.flight_span)
    fail("it keeps no past; start gpuprof profile with --flight-recorder=30s");
  const Window& window = recorder_.snapshot(end, target);
  if (window.start() >
      std::max(end - options_.flight_span->count(), recorder_.plan().launched_at)) {
    add_warning(notes_[window.number()], "flight-size",
                "only the last {} fitted in the flight recorder; raise --flight-recorder-size",
                human_duration(Nanos(end - window.start())));
  }
  return window.number();
}

void WindowController::serve(const ControlRequest& request, ControlClient client) {
  using Command = ControlRequest::Command;
  const spool::Timestamp now = spool::read_clock();
  step(false);
  std::optional<uint32_t> awaited;
  try {
    std::optional<OutputTarget> target;
    if (!request.output.empty()) {
      check_writable(request.output, request.overwrite);
      target = {request.output, request.overwrite};
    }
    if (request.command == Command::kStart) start(target);
    if (request.command == Command::kStop) awaited = stop(target);
    if (request.command == Command::kSnapshot) awaited = take_snapshot(now, target);
  } catch (const Error& refusal) {
    return client.refuse(refusal.what());
  }
  if (awaited) {
    clients_.emplace(*awaited, std::move(client));
  } else {
    client.succeed("");
  }
  step(false);
}

void WindowController::finish_all(const std::function<void()>& deliver_the_rest) {
  starts_by_itself_ = false;
  header_.edges.is_disarmed = 1;
  // A process is met in one pass, found dead in the next, and an exec takes one more.
  for (int pass = 0; pass < 3; ++pass) step(true);
  if (const Window* open = recorder_.open_window();
      open != nullptr && options_.graphics.frame_count > 0)
    add_note(notes_[open->number()], Severity::kWarning, "few-frames",
             "the program ended before {} were presented; only presents and swaps count for "
             "--duration-frames",
             counted(options_.graphics.frame_count, "frame"));
  spool::switch_window(header_, false);
  const spool::Timestamp end = spool::read_clock();
  deliver_the_rest();
  if (options_.flight_span)
    take_snapshot(end, OutputTarget{recorder_.plan().stem + ".sqlite", options_.overwrite});
  while (true) {
    step(true);
    if (recorder_.windows().empty()) return;
    if (!recorder_.reader().living_pids().empty()) spool::sleep_for(spool::kMillisecond);
    // The trigger may have been firing just as it was disarmed.
    spool::switch_window(header_, false);
  }
}

std::string_view WindowController::state() const {
  if (recorder_.open_window() != nullptr) return "recording";
  if (!closing_.empty()) return "writing";
  return options_.flight_span ? "flight-recording" : "waiting";
}

std::string WindowController::explain_no_trace() const {
  if (options_.trigger == spool::Trigger::kProfilerApi) {
    for (const auto& [serial, process] : recorder_.catalog().processes()) {
      if (const Diagnostic* failure = process.cuda_failure())
        return "cudaProfilerStart could not be seen; " + failure->message;
    }
    return recorder_.catalog().has_met_cuda()
               ? "the program never called cudaProfilerStart"
               : "no process initialised CUDA, so cudaProfilerStart was never seen";
  }
  if (options_.trigger == spool::Trigger::kFrame)
    return fmt::format("the program ended before frame {}, or presents no frames through {}",
                       options_.graphics.first_frame,
                       !options_.traces.contains("opengl")   ? "Vulkan"
                       : !options_.traces.contains("vulkan") ? "OpenGL"
                                                             : "Vulkan or OpenGL");
  if (options_.trigger == spool::Trigger::kNone) {
    return options_.start_later
               ? "the program ended before gpuprof start was run"
               : fmt::format("the program ended before the --delay of {} had passed",
                             human_duration(options_.delay));
  }
  const std::vector<std::string> names(recorder_.names_seen().begin(),
                                       recorder_.names_seen().end());
  if (names.empty())
    return fmt::format("no NVTX range '{}' began, nor any other that gpuprof saw",
                       options_.nvtx_trigger);
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(names.size(), kNamesShown); ++i)
    shown.push_back(fmt::format("'{}'", names[i].substr(0, 80)));
  std::string near = suggestion(options_.nvtx_trigger, names);
  for (const std::string& name : names) {
    if (name.starts_with(options_.nvtx_trigger + "@"))
      near = fmt::format("; did you mean '{}'?", name);
  }
  return fmt::format("no NVTX range '{}' began. Ranges seen: {}{}{}", options_.nvtx_trigger,
                     join(shown, ", "), names.size() > kNamesShown ? " and more" : "", near);
}

}  // namespace gpuprof::record
