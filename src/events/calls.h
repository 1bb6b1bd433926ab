#pragma once

// Calls into CUDA and the operating system.

#include "events/kind.h"

namespace gpuprof {

/// eventClass, in nsys's tables of calls.
enum class CallClass : int32_t {
  kRuntime = 0,
  kDriver = 1,
  kOsRuntime = 27,
  kCudnn = 28,
  kCublas = 29,
  kBacktrace = 67,
  kOpenMp = 78,
};

/// The result of a call that never returned.
inline constexpr int32_t kNoResult = INT32_MIN;

struct Call {
  Interval time;
  Correlation correlation{};
  ThreadId thread{};
  StringId name{};
  int32_t result = 0;
  CallClass call_class = CallClass::kRuntime;
  CallchainId callchain = kNoCallchain;

  bool is_driver() const { return call_class == CallClass::kDriver; }
};

/// "cudaLaunchKernel_v7000" gives "cudaLaunchKernel". As in nsys, only four digits count.
constexpr std::string_view strip_api_version(std::string_view name) {
  constexpr size_t kSuffix = 6;
  if (name.size() <= kSuffix) return name;
  const std::string_view suffix = name.substr(name.size() - kSuffix);
  const bool is_version = suffix.starts_with("_v") &&
                          suffix.find_first_not_of("0123456789", 2) == std::string_view::npos;
  return is_version ? name.substr(0, name.size() - kSuffix) : name;
}

inline constexpr Naming kPlainCallName{"nameId", [](int64_t /*id*/, std::string_view text) {
                                         return std::string(strip_api_version(text));
                                       }};

inline constexpr std::array kCudaCallFields = {
    start_column(),
    end_column(),
    column(&Call::call_class, "eventClass"),
    column(&Call::thread, "globalTid").nullable(),
    column(&Call::correlation, "correlationId").shown("correlationId").null_if(0),
    column(&Call::name, "nameId"),
    column(&Call::result, "returnValue").shown_unless_blank("result"),
    column(&Call::callchain, "callchainId").null_if(-1).detail(),
};

inline constexpr Kind kCudaCall{
    .name = "calls",
    .table = "CUPTI_ACTIVITY_KIND_RUNTIME",
    .fields = kCudaCallFields,
    .shape = Shape::kOnThread,
    .rows = {"eventClass",
             [](int64_t value) { return static_cast<CallClass>(value) != CallClass::kBacktrace; }},
    .naming = kPlainCallName,
    .frames = "cuda_frames",
    .noun = {"CUDA call"},
    .track = {"cuda_api", "CUDA call", "CUDA calls", "call", "", 3},
    .view = R"sql(
SELECT c.start AS start, c.end AS end, c.end - c.start AS duration,
  CASE WHEN n.value GLOB '?*_v[0-9][0-9][0-9][0-9]' THEN substr(n.value, 1, length(n.value) - 6)
    ELSE n.value END AS name,
  c.returnValue AS result, c.globalTid >> 24 & 16777215 AS pid, c.globalTid & 16777215 AS tid,
  c.globalTid >> 24 << 24 AS process, c.correlationId AS correlation
FROM CUPTI_ACTIVITY_KIND_RUNTIME c LEFT JOIN StringIds n ON n.id = c.nameId
WHERE c.eventClass <> 67)sql"};

/// nsys gives a call's stack a row of its own, which is a little longer than the call.
inline constexpr Kind kBacktraceRow{
    .name = "backtrace_rows",
    .table = kCudaCall.table,
    .fields = kCudaCallFields,
    .shape = Shape::kAttachment,
    .window = WindowPolicy::kWithCall,
    .rows = {"eventClass",
             [](int64_t value) { return static_cast<CallClass>(value) == CallClass::kBacktrace; }},
    .naming = kPlainCallName,
    .frames = "cuda_frames"};

inline constexpr std::array kOsCallFields = {
    start_column(),
    end_column(),
    column(&Call::call_class, "eventClass").by_default(CallClass::kOsRuntime),
    column(&Call::thread, "globalTid").nullable(),
    column(&Call::name, "nameId"),
    column(&Call::result, "returnValue"),
    spare("nestingLevel"),
    spare("callchainId", Role::kCallchain).null_if(-1),
};

/// nsys also marks in this table where tracing starts and stops.
inline constexpr Kind kOsCall{
    .name = "os_calls",
    .table = "OSRT_API",
    .fields = kOsCallFields,
    .shape = Shape::kOnThread,
    .window = WindowPolicy::kClip,
    .rows = {"eventClass",
             [](int64_t value) { return static_cast<CallClass>(value) == CallClass::kOsRuntime; }},
    .naming = kPlainCallName,
    .frames = "os_frames",
    .noun = {"OS call"},
    .track = {"osrt", "OS call", "OS calls", "os", "", 4},
    .view = R"sql(
SELECT c.start AS start, c.end AS end, c.end - c.start AS duration, n.value AS name,
  c.globalTid >> 24 & 16777215 AS pid, c.globalTid & 16777215 AS tid,
  c.globalTid >> 24 << 24 AS process
FROM OSRT_API c LEFT JOIN StringIds n ON n.id = c.nameId WHERE c.eventClass = 27)sql"};

}  // namespace gpuprof
