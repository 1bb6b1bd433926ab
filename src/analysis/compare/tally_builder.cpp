#include "analysis/compare/tally_builder.h"

#include <cmath>

namespace gpuprof::analysis {

void TallyBuilder::add(const Event& event) {
  const Amount amount{1, static_cast<double>(event.duration.count()),
                      static_cast<double>(event.bytes)};
  tally_.whole.add(amount);
  tally_.durations.push_back(event.duration.count());
  if (event.excess) instances_.add(*event.excess);
  if (!event.step) return;
  if (event.step != open_step_) close_step();
  open_step_ = event.step;
  open_step_time_ += amount.time;
  tally_.per_step.add(amount);
}

void TallyBuilder::close_step() {
  if (open_step_) steps_.add(std::exchange(open_step_time_, 0));
}

Tally TallyBuilder::finish(size_t steady_steps) && {
  close_step();
  Amount& whole = tally_.whole;
  Amount& step = tally_.per_step;
  whole.error = instances_.error_of_sum();
  if (step.count == 0) return std::move(tally_);

  const std::optional<double> across_steps = steps_.error_of_sum(steady_steps);
  const auto count = static_cast<double>(steady_steps);
  if (const auto error = least_error(across_steps, whole.error)) step.error = *error / count;
  // The steps speak for the whole only if most of its time lies in them.
  if (across_steps && step.time * 2 > whole.time)
    whole.error = least_error(whole.error, *across_steps * std::sqrt(whole.time / step.time));
  step = {step.count / count, step.time / count, step.bytes / count, step.error};
  return std::move(tally_);
}

}  // namespace gpuprof::analysis
