#include "record/python/python_sampler.h"

#include <random>

#include "record/python/python_stacks.h"

namespace gpuprof::record {
namespace {

/// With very many threads, samples come less often so that they take at most a fifth of a core.
constexpr int64_t kPeriodPerCpuTime = 5;
/// And by default, a hundredth of a CPU that they take from the program, down to 250 a second.
constexpr int64_t kPeriodPerVisitTime = 100;
constexpr int64_t kLongestVisitPeriod = 4 * spool::kMillisecond;
/// On a busy machine the sampler can wait this long for a CPU.
constexpr int64_t kLongestSamplerDelay = 50 * spool::kMillisecond;
/// More are not read from the CPU of one of them.
constexpr size_t kMostProcessesOnVisit = 12;

Diagnostic unsampled_python(std::string_view reason, std::optional<int64_t> pid) {
  return {Severity::kLoss, "no-python-sampling", fmt::format("Python was not sampled: {}", reason),
          1, pid};
}

}  // namespace

PythonSampler::PythonSampler(const PythonOptions& options, const spool::Header& header,
                             Recorder& recorder)
    : interval_(options.interval.count()),
      spares_target_(!options.has_given_frequency),
      is_implied_(options.are_samples_implied),
      header_(header),
      recorder_(recorder) {
  recorder.call_before_finish([this] {
    deliver(true);
    return take_notes();
  });
}

PythonSampler::~PythonSampler() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void PythonSampler::adopt(const PythonFacts::Interpreter& interpreter) {
  const spool::ProcessIdentity& identity =
      recorder_.catalog().process(interpreter.process)->status.identity;
  const std::lock_guard lock(mutex_);
  if (identity.pid_namespace != 0 && identity.pid_namespace != header_.settings.pid_namespace) {
    return failures_.push_back(unsampled_python(
        "it is in a pid namespace of its own; run gpuprof inside the container", identity.pid));
  }
  try {
    newcomers_.emplace_back(interpreter.process, identity.pid, interpreter.record);
    if (!thread_.joinable()) thread_ = std::thread([this] { sample_until_stopped(); });
  } catch (const std::exception& error) {
    failures_.push_back(unsampled_python(error.what(), identity.pid));
  }
  changed_.notify_one();
}

void PythonSampler::deliver(bool cuts_all) {
  const auto& interpreters = recorder_.catalog().python().interpreters();
  while (interpreters_seen_ < interpreters.size()) adopt(interpreters[interpreters_seen_++]);
  std::unique_lock lock(mutex_);
  // What came after the last drain may lie in a window that the recorder has yet to hear of.
  const std::vector<SampleRun> runs = runs_.take(recorder_.drained_at(), cuts_all);
  lock.unlock();
  for (const SampleRun& run : runs) add_python_sample(recorder_, run);
}

void PythonSampler::sample_until_stopped() try {
  pthread_setname_np(pthread_self(), "gpuprof-python");
  std::list<SampledProcess> processes;
  CpuVisitor visitor;
  std::minstd_rand random;
  int64_t cpu_time = spool::read_clock(CLOCK_THREAD_CPUTIME_ID);
  // Long averages, since a period that followed the last sample would skew the times.
  constexpr int64_t kRoundsAveraged = 64;
  int64_t usual_cost = 0;
  int64_t visit_cost = 0;
  auto next = std::chrono::steady_clock::now();
  for (std::unique_lock lock(mutex_); !is_stopping_;) {
    processes.splice(processes.end(), newcomers_);
    const int64_t period =
        std::max({interval_, kPeriodPerCpuTime * usual_cost,
                  std::min(kPeriodPerVisitTime * visit_cost, kLongestVisitPeriod)});
    const auto start = std::chrono::steady_clock::now();
    lock.unlock();
    visitor.begin_round(Nanos(start - next).count());
    // The restless come last, so that their CPUs do not do the work for the others.
    processes.sort(
        [](auto& one, auto& other) { return !one.is_restless() && other.is_restless(); });
    processes.remove_if([&](SampledProcess& process) { return !sample(process, visitor, period); });
    visitor.end_round(processes.size() <= kMostProcessesOnVisit);
    const int64_t before = std::exchange(cpu_time, spool::read_clock(CLOCK_THREAD_CPUTIME_ID));
    const int64_t cost = cpu_time - before;
    const int visits = spares_target_ ? visitor.visits() : 0;
    usual_cost += (cost - usual_cost) / kRoundsAveraged;
    visit_cost += ((visits > 0 ? cost / visits : 0) - visit_cost) / kRoundsAveraged;
    // Uneven, or samples could fall in step with a loop of the program.
    const Nanos pause(std::uniform_int_distribution(period * 3 / 4, period * 5 / 4)(random));
    next = std::max(next + pause, std::chrono::steady_clock::now() + pause / 2);
    lock.lock();
    if (processes.empty()) {
      changed_.wait(lock, [this] { return is_stopping_ || !newcomers_.empty(); });
    } else if (!changed_.wait_until(lock, next, [this] { return is_stopping_; })) {
      ++totals_.rounds;
      totals_.covered += Nanos(std::chrono::steady_clock::now() - start).count();
    }
  }
} catch (const std::exception& error) {
  const std::lock_guard lock(mutex_);
  failures_.push_back(unsampled_python(error.what(), std::nullopt));
}

bool PythonSampler::sample(SampledProcess& process, CpuVisitor& visitor, int64_t period) {
  SampledProcess::Samples samples{.time = spool::read_clock(), .threads = {}};
  const bool lives = header_.paused_at != 0 ? process.skip() : process.sample(visitor, samples);
  const std::lock_guard lock(mutex_);
  if (process.is_forbidden()) {
    failures_.push_back(
        unsampled_python("gpuprof may not read its memory, as when it has changed its user or "
                         "kernel.yama.ptrace_scope is 2 or 3; gpuprof then needs CAP_SYS_PTRACE",
                         process.pid()));
  }
  if (!lives) samples.threads.clear();
  totals_.samples += samples.threads.size();
  totals_.torn += samples.torn;
  totals_.blurred += samples.blurred;
  // A sample must not outlast its process.
  const int64_t reach = lives ? period + kLongestSamplerDelay : 0;
  runs_.add(process.serial(), samples.time, reach, samples.threads);
  return lives && !process.is_forbidden();
}

std::vector<Diagnostic> PythonSampler::take_notes() {
  const std::lock_guard lock(mutex_);
  const Totals totals = std::exchange(totals_, {});
  std::vector<Diagnostic> notes = failures_;
  if (is_implied_) {
    for (Diagnostic& note : notes) {
      note.severity = Severity::kWarning;
      note.message += kImpliedSamplingHint;
    }
  }
  const bool are_many_torn = totals.torn > std::max<uint64_t>(totals.samples / 100, 10);
  const Severity many_torn = is_implied_ ? Severity::kWarning : Severity::kLoss;
  CountReporter{notes}(totals.torn, are_many_torn ? many_torn : Severity::kInfo, "python-torn",
                       "Python sample",
                       fmt::format("of {} left out: the stack changed whenever it was read",
                                   totals.samples + totals.torn));
  if (totals.blurred > std::max<uint64_t>(totals.samples / 20, 100))
    CountReporter{notes}(totals.blurred, Severity::kWarning, "python-blurred", "Python sample",
                         "read while the thread ran, so calls of under a microsecond may be "
                         "counted wrongly or put at the wrong line of their caller");
  const auto rounds = static_cast<int64_t>(totals.rounds);
  const int64_t planned = std::max(interval_, spares_target_ ? kLongestVisitPeriod : 0);
  if (totals.covered > spool::kSecond && totals.covered > 2 * rounds * planned) {
    add_note(notes, Severity::kInfo, "python-rate",
             "Python was sampled only {} times a second: there were many threads, or no free CPU",
             rounds * spool::kSecond / totals.covered);
  }
  return notes;
}

}  // namespace gpuprof::record
