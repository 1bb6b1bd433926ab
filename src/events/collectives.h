#pragma once

#include "events/gpu_work.h"

namespace gpuprof {

/// What PyTorch's profiler says of a communication kernel, whose stream and times it has.
struct CollectiveDetails : StreamEvent {
  /// An object with the profiler's keys, such as "Process Group Name".
  StringId json{};
};

inline constexpr auto kCollectiveDetailsFields =
    extended(kStreamEventFields, column(&CollectiveDetails::name, "nameId"),
             column(&CollectiveDetails::json, "jsonId").as(Role::kPayload));

inline constexpr Kind kCollectiveDetails{.name = "collective_details",
                                         .table = "GPUPROF_COLLECTIVES",
                                         .fields = kCollectiveDetailsFields,
                                         .shape = Shape::kAttachment};

}  // namespace gpuprof
