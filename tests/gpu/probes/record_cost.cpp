// Times a launch and an event record, in turns with and without two more kinds of record.

#include <array>

#include "support/activity.h"

using namespace probe;

namespace {

constexpr int kLaunches = 2000;

int64_t time_launches(cudaStream_t stream, cudaEvent_t event) {
  const int64_t began = now();
  for (int i = 0; i < kLaunches; ++i) {
    launch_ticks(1, stream);
    CHECK(cudaEventRecord(event, stream));
  }
  CHECK(cudaStreamSynchronize(stream));
  const int64_t time = now() - began;
  CHECK(cuptiActivityFlushAll(0));
  return time;
}

struct Variant {
  const char* name;
  CUpti_ActivityKind extra;
};

}  // namespace

int main() {
  constexpr size_t kRounds = 15;
  constexpr std::array<Variant, 3> kVariants = {{{"plain", CUPTI_ACTIVITY_KIND_INVALID},
                                                 {"CUDA_EVENT", CUPTI_ACTIVITY_KIND_CUDA_EVENT},
                                                 {"OVERHEAD", CUPTI_ACTIVITY_KIND_OVERHEAD}}};
  subscribe();
  start_activity({CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                  CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION});
  start_cuda();
  cudaStream_t stream = new_stream();
  cudaEvent_t event = nullptr;
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  time_launches(stream, event);
  for (size_t round = 0; round < kRounds; ++round) {
    for (size_t turn = 0; turn < kVariants.size(); ++turn) {
      const auto [name, extra] = kVariants.at((round + turn) % kVariants.size());
      if (extra != CUPTI_ACTIVITY_KIND_INVALID) CHECK(cuptiActivityEnable(extra));
      say(name, time_launches(stream, event) / kLaunches);
      if (extra != CUPTI_ACTIVITY_KIND_INVALID) CHECK(cuptiActivityDisable(extra));
    }
  }
  flush(true);
  say("launches_each", kRounds * kLaunches);
  say("CUDA_EVENT_records", std::ssize(delivered(CUPTI_ACTIVITY_KIND_CUDA_EVENT)));
  say("OVERHEAD_records", std::ssize(delivered(CUPTI_ACTIVITY_KIND_OVERHEAD)));
}
