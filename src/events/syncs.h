#pragma once

// Waits for the GPU, by the host or by a stream. Their times are those of the host's call.

#include "events/gpu_work.h"

namespace gpuprof {

inline constexpr auto kSyncTypeValues = std::to_array<EnumValue>({
    {"UNKNOWN", "Unknown"},
    {"EVENT_SYNCHRONIZE", "Event sync"},
    {"STREAM_WAIT_EVENT", "Stream wait sync"},
    {"STREAM_SYNCHRONIZE", "Stream sync"},
    {"CONTEXT_SYNCHRONIZE", "Context sync"},
});
inline constexpr EnumTable kSyncTypes{"ENUM_CUPTI_SYNC_TYPE",
                                      "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_", kSyncTypeValues};

/// CUPTI's stream, event or sync id for "not applicable".
inline constexpr uint32_t kNotApplicable = UINT32_MAX;

struct Sync : StreamEvent {
  uint32_t type = 0;
  uint32_t event = kNotApplicable;
  /// Joins it to one recording of the event. Zero before CUPTI 12.8.
  uint64_t event_sync = 0;
};

/// nsys numbers the types in several ways, or leaves them unknown, so they are told from the ids.
constexpr int64_t sync_type(bool has_stream, bool has_event) {
  return has_event ? (has_stream ? 2 : 1) : (has_stream ? 3 : 4);
}

inline constexpr auto kSyncFields = extended(
    kStreamEventFields, column(&Sync::name), spare("deprecatedSyncType"),
    column(&Sync::type, "syncType").labelled(kSyncTypes),
    column(&Sync::event, "eventId").by_default(kNotApplicable).shown_unless_blank("eventId"),
    column(&Sync::event_sync, "eventSyncId").null_if(0).shown("eventSyncId"));

inline constexpr Kind kSync{
    .name = "syncs",
    .table = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
    .fields = kSyncFields,
    .shape = Shape::kAttachment,
    .naming = {"syncType",
               [](int64_t type, std::string_view /*text*/) {
                 return std::string(kSyncTypes.label(type));
               }},
    .noun = {"synchronisation"},
    .track = {"cuda_sync", "Synchronisation", "Synchronisations", "call", " sync"},
    .reports = {"cuda_sync", "Synchronisations"},
    // nsys gives each of them device 0.
    .view = R"sql(
SELECT start, end, end - start AS duration,
  CASE WHEN eventId <> 4294967295 THEN iif(streamId <> 4294967295, 'Stream wait sync', 'Event sync')
    ELSE iif(streamId <> 4294967295, 'Stream sync', 'Context sync') END AS name,
  nullif(eventId, 4294967295) AS event_id,
  nullif(nullif(eventSyncId, 0), 4294967295) AS event_sync_id, globalPid >> 24 & 16777215 AS pid,
  coalesce((SELECT deviceId FROM TARGET_INFO_CUDA_CONTEXT_INFO WHERE contextId = s.contextId
      AND hwId << 32 | vmId << 24 | processId = s.globalPid >> 24),
    nullif(deviceId, 4294967295)) AS device,
  nullif(streamId, 4294967295) AS stream, globalPid AS process, correlationId AS correlation
FROM CUPTI_ACTIVITY_KIND_SYNCHRONIZATION s)sql"};

}  // namespace gpuprof
