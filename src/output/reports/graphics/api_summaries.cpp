// nsys's reports of Vulkan, OpenGL and the codecs.

#include "model/graphics.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

Table by_text(const Trace& trace, Grouped<StringId> times, const ReportOptions& options,
              const char* count, const char* key) {
  return time_summary_table(std::move(times), options, count, {{key}},
                            [&trace](StringId name, Row& row) { row.add(trace.strings[name]); });
}

}  // namespace

Table vulkan_api_sum(Reader& reader, const ReportOptions& options) {
  Grouped<StringId> times;
  const auto add = [&](Nanos time, int64_t name, int64_t event_class) {
    if (static_cast<GraphicsClass>(event_class) == GraphicsClass::kVulkanCall)
      times.add(id_at<StringId>(name), time);
  };
  for_each_time(reader, kVulkanCall, add, kVulkanCall.find("nameId"),
                kVulkanCall.find("eventClass"));
  return by_text(reader.trace(), std::move(times), options, "Num Calls", "Name");
}

Table vulkan_api_trace(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  const Events<GraphicsEvent, kVulkanCall> calls(trace.table(kVulkanCall));
  const std::vector<Column> columns = {
      {"Start", kTimestamp}, {"Duration", kDuration},  {"Name"},        {"Event Class", kId, 6},
      {"Context", kId, 3},   {"CorrID", kId, 3},       {"Pid", kId, 2}, {"Tid", kId},
      {"T-Pri", kId, 5},     {"Thread Name", kText, 4}};
  auto order = ids_by(calls.size(), [&](uint32_t row) { return calls[row].time.start; });
  return make_table(columns, std::move(order), [&trace, calls](uint32_t index, Row& row) {
    const GraphicsEvent call = calls[index];
    row.add(call.time.start, call.time.duration(), trace.strings[call.name],
            static_cast<int64_t>(call.event_class));
    row.add_if(call.context != 0, call.context);
    row.add_if(call.correlation != 0, call.correlation);
    add_thread(row, trace, call.thread);
    row.add(trace.threads[call.thread].priority, trace.strings[trace.threads[call.thread].name]);
  });
}

Table label_sum(const Analysis& analysis, const ReportOptions& options) {
  const Trace& trace = analysis.trace();
  Grouped<StringId> times;
  for (const GraphicsEvent& label : find_labels(trace, *options.kind))
    times.add(label.text, analysis::counted_time(trace, label.thread, label.time));
  return by_text(trace, std::move(times), options, "Instances", "Range");
}

Table nvvideo_api_sum(Reader& reader, const ReportOptions& options) {
  constexpr std::array kTypes = {"Encoder", "Decoder", "JPEG"};
  using Key = std::array<uint32_t, 2>;
  Grouped<Key> times;
  for (uint32_t type = 0; type < kVideoKinds.size(); ++type) {
    const Kind& kind = *kVideoKinds.at(type);
    const auto add = [&](Nanos time, int64_t name) {
      times.add({type, static_cast<uint32_t>(name)}, time);
    };
    for_each_time(reader, kind, add, kind.find(Role::kString));
  }
  return time_summary_table(std::move(times), options, "Num Calls", {{"Event Type"}, {"Name"}},
                            [&trace = reader.trace(), kTypes](Key key, Row& row) {
                              row.add(kTypes.at(key[0]), trace.strings[id_at<StringId>(key[1])]);
                            });
}

}  // namespace gpuprof::output::reports
