#pragma once

// Calls into Vulkan and OpenGL, their debug labels, and what the GPU's queues ran for them.

#include "events/kind.h"

namespace gpuprof {

inline constexpr std::string_view kVulkanDomain = "Vulkan";
inline constexpr std::string_view kOpenGlDomain = "OpenGL";

/// eventClass, in nsys's tables.
enum class GraphicsClass : int32_t {
  kOpenGlCall = 2,
  kOpenGlWork = 5,
  kVulkanCall = 53,
  kVulkanWork = 54,
  kOpenGlGroup = 62,
  kOpenGlGroupWork = 63,
  kVulkanLabel = 66,
  kVulkanBatch = 93,
};

template <GraphicsClass... Classes>
inline constexpr RowTest kGraphicsRows{
    "eventClass", [](int64_t value) { return ((value == static_cast<int64_t>(Classes)) || ...); }};

/// A call, a label or a workload.
struct GraphicsEvent {
  Interval time;
  ThreadId thread{};
  /// The function. For a workload, that which submitted it or began its label.
  StringId name{};
  GraphicsClass event_class{};
  /// Ties a workload to its call. These are not CUDA's ids, and zero means none.
  uint32_t correlation = 0;
  /// The process's number for a queue, a command buffer or an OpenGL context.
  uint32_t context = 0;
  /// A label's text.
  StringId text{};
  /// For a present: its surface, and how many that has had. Both count from 1.
  uint32_t surface = 0;
  uint32_t frame = 0;
  /// For an OpenGL workload, the id of the call that ended it.
  uint32_t last_correlation = 0;
  /// For a present: how long its thread had run by then. Zero if that is not known.
  int64_t cpu_time = 0;
  /// The program's number for a debug group, or that by which a VulkanPipeline refers to a call.
  int64_t id = 0;
};

inline constexpr std::array kGraphicsFields = {
    start_column(),
    end_column(),
    column(&GraphicsEvent::event_class, "eventClass"),
    column(&GraphicsEvent::thread, "globalTid").nullable(),
    column(&GraphicsEvent::correlation, "correlationId").null_if(0).shown("correlationId"),
    column(&GraphicsEvent::last_correlation, "endCorrelationId").null_if(0),
    column(&GraphicsEvent::name, "nameId"),
    column(&GraphicsEvent::context, "contextId").null_if(0).shown("context"),
};
inline constexpr Field kFrameField = column(&GraphicsEvent::frame, "frameId").null_if(0);
inline constexpr Field kSurfaceField = column(&GraphicsEvent::surface, "surfaceId").null_if(0);
inline constexpr Field kCpuTimeField = column(&GraphicsEvent::cpu_time, "threadCpuTime").null_if(0);
inline constexpr Field kLabelField = column(&GraphicsEvent::text, "textId").null_if(0);

inline constexpr TrackStyle kQueueTrack{"queue_work", "Work on a queue", "Graphics queues",
                                        "compute"};

inline constexpr auto kVulkanCallFields =
    extended(kGraphicsFields, spare("objectNameId", Role::kString), spare("interfaceAddress"),
             kFrameField.shown("frame"), kSurfaceField.shown("surface"), kCpuTimeField,
             column(&GraphicsEvent::id, "id").null_if(0).only_stored());

inline constexpr Kind kVulkanCall{
    .name = "vulkan_calls",
    .table = "VULKAN_API",
    .fields = kVulkanCallFields,
    .shape = Shape::kOnThread,
    .window = WindowPolicy::kClip,
    .rows = kGraphicsRows<GraphicsClass::kVulkanCall, GraphicsClass::kVulkanLabel>,
    .noun = {"Vulkan call"},
    .track = {"vulkan", "Vulkan call", "Vulkan calls", "call", "", 2},
    .view = kDefaultView};

inline constexpr auto kVulkanLabelFields = extended(kGraphicsFields, spare("color"), kLabelField);

/// A call that begins, ends or inserts a label. A begin and its end share a correlation id.
inline constexpr Kind kVulkanLabel{.name = "vulkan_label_calls",
                                   .table = "VULKAN_DEBUG_API",
                                   .fields = kVulkanLabelFields,
                                   .shape = Shape::kOnThread,
                                   .noun = {"label call"}};

inline constexpr auto kVulkanWorkFields =
    extended(kGraphicsFields, spare("gpu"), spare("color"), kLabelField.shown("label"));

/// A command buffer, a batch of them or a label, as a queue ran it.
inline constexpr Kind kVulkanWork{.name = "vulkan_workloads",
                                  .table = "VULKAN_WORKLOAD",
                                  .fields = kVulkanWorkFields,
                                  .shape = Shape::kQueueWork,
                                  .noun = {"Vulkan workload"},
                                  .track = kQueueTrack,
                                  .view = kDefaultView};

/// What the driver says of a pipeline that it made, or of one of its stages.
struct VulkanPipeline {
  Interval time;
  Correlation id{};
  int64_t duration = 0;
  /// GraphicsEvent::id of the call, or for a stage the pipeline's id.
  int64_t parent = 0;
  /// VkPipelineCreationFeedbackFlags
  uint32_t flags = 0;
};

constexpr auto pipeline_fields(std::string_view parent) {
  return std::array{
      column(&VulkanPipeline::id, "id"), column(&VulkanPipeline::duration, "duration").nullable(),
      column(&VulkanPipeline::flags, "flags").nullable(), column(&VulkanPipeline::parent, parent)};
}
inline constexpr auto kVulkanPipelineFields = pipeline_fields("traceEventId");
inline constexpr auto kVulkanStageFields = pipeline_fields("creationEventId");

inline constexpr Kind kVulkanPipeline{.name = "vulkan_pipelines",
                                      .table = "VULKAN_PIPELINE_CREATION_EVENTS",
                                      .fields = kVulkanPipelineFields,
                                      .shape = Shape::kDefinition,
                                      .view = R"sql(
SELECT c.start AS start, c.end AS end, n.value AS name, p.duration AS duration,
  p.flags >> 1 & 1 AS cache_hit, c.globalTid >> 24 & 16777215 AS pid, c.globalTid & 16777215 AS tid
FROM VULKAN_PIPELINE_CREATION_EVENTS p JOIN VULKAN_API c ON c.id = p.traceEventId
  LEFT JOIN StringIds n ON n.id = c.nameId)sql"};
inline constexpr Kind kVulkanStage{"vulkan_pipeline_stages", "VULKAN_PIPELINE_STAGE_EVENTS",
                                   kVulkanStageFields, Shape::kDefinition};

inline constexpr auto kOpenGlFields = extended(
    kGraphicsFields, spare("endGlobalTid"), spare("endNameId", Role::kString),
    spare("returnValue").required(), kFrameField.shown("frame"), spare("gpu"), spare("display"));
inline constexpr auto kOpenGlCallFields =
    extended(kOpenGlFields, kSurfaceField.shown("surface"), kCpuTimeField);

inline constexpr Kind kOpenGlCall{.name = "opengl_calls",
                                  .table = "OPENGL_API",
                                  .fields = kOpenGlCallFields,
                                  .shape = Shape::kOnThread,
                                  .window = WindowPolicy::kClip,
                                  .rows = kGraphicsRows<GraphicsClass::kOpenGlCall>,
                                  .noun = {"OpenGL call"},
                                  .track = {"opengl", "OpenGL call", "OpenGL calls", "call", "", 2},
                                  .view = kDefaultView};

inline constexpr std::array kOpenGlGroupFields = {
    start_column(),
    end_column().nullable().or_else("start"),
    column(&GraphicsEvent::event_class, "eventClass"),
    kLabelField,
    column(&GraphicsEvent::thread, "globalTid").nullable(),
    spare("source"),
    spare("khrdType"),
    column(&GraphicsEvent::id, "id").nullable(),
    spare("severity"),
    column(&GraphicsEvent::correlation, "correlationId").null_if(0),
    column(&GraphicsEvent::context, "context").null_if(0),
};

// Up to the class of the rows.
#define GPUPROF_GROUPS_SQL                                                 \
  "SELECT start, end, end - start AS duration, n.value AS name, context, " \
  "globalTid >> 24 & 16777215 AS pid, globalTid & 16777215 AS tid, "       \
  "globalTid >> 24 << 24 AS process, correlationId AS correlation_id "     \
  "FROM KHR_DEBUG_EVENTS LEFT JOIN StringIds n ON n.id = textId WHERE eventClass = "

/// A group of KHR_debug, from its push to its pop.
inline constexpr Kind kOpenGlGroup{.name = "opengl_groups",
                                   .table = "KHR_DEBUG_EVENTS",
                                   .fields = kOpenGlGroupFields,
                                   .shape = Shape::kOnThread,
                                   .window = WindowPolicy::kClip,
                                   .rows = kGraphicsRows<GraphicsClass::kOpenGlGroup>,
                                   .noun = {"debug group"},
                                   .view = GPUPROF_GROUPS_SQL "62"};

/// The same, as the GPU ran it.
inline constexpr Kind kOpenGlGroupWork{.name = "opengl_gpu_groups",
                                       .table = kOpenGlGroup.table,
                                       .fields = kOpenGlGroupFields,
                                       .shape = Shape::kQueueWork,
                                       .rows = kGraphicsRows<GraphicsClass::kOpenGlGroupWork>,
                                       .noun = {"OpenGL workload"},
                                       .track = kQueueTrack,
                                       .view = GPUPROF_GROUPS_SQL "63"};

/// The commands from a draw to the next flush, as the GPU ran them.
inline constexpr Kind kOpenGlWork{.name = "opengl_workloads",
                                  .table = "OPENGL_WORKLOAD",
                                  .fields = kOpenGlFields,
                                  .shape = Shape::kQueueWork,
                                  .noun = {"OpenGL workload"},
                                  .track = kQueueTrack,
                                  .view = kDefaultView};

/// From the return of one present to that of the next. Frames are worked out when a trace is read,
/// and a file has them only if it was saved from a merge or a selection.
struct GraphicsFrame {
  Interval time;
  ThreadId thread{};
  /// The function that ended it.
  StringId present{};
  /// Zero if it is not known.
  uint32_t surface = 0;
  /// That of the present which ended it, counted from 1.
  uint32_t number = 0;
  /// How long its thread ran. Negative if that is not known.
  int64_t cpu_time = -1;
};

inline constexpr std::array kGraphicsFrameFields = {
    start_column(),
    end_column(),
    column(&GraphicsFrame::thread, "globalTid"),
    column(&GraphicsFrame::present, "nameId"),
    column(&GraphicsFrame::surface, "surfaceId").null_if(0).shown("surface"),
    column(&GraphicsFrame::number, "frameId").shown("frame"),
    column(&GraphicsFrame::cpu_time, "cpuTime").null_if(-1).shown("cpuTime")};

inline constexpr Kind kGraphicsFrame{"frames", "GPUPROF_FRAMES", kGraphicsFrameFields,
                                     Shape::kOnThread};

inline constexpr std::array kGraphicsCallKinds = {&kVulkanCall, &kOpenGlCall};
inline constexpr std::array kQueueWorkKinds = {&kVulkanWork, &kOpenGlWork, &kOpenGlGroupWork};

}  // namespace gpuprof
