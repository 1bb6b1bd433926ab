#include "base/error.h"
#include "cli/flags/capture_flags.h"

namespace gpuprof::cli::commands {

void CaptureFlags::declare_graphics(Options& options, record::CaptureOptions& capture) {
  spool::GraphicsSettings& graphics = capture.graphics;
  const auto sets_frames = [](uint32_t& frames) {
    return [&frames](size_t number) {
      if (number == 0 || number > INT32_MAX) fail("it must be from 1 to {}", INT32_MAX);
      frames = number;
    };
  };
  options.group("Graphics");
  options.newcomers({"--start-frame-index", "--duration-frames", "--vulkan-gpu-workload",
                     "--opengl-gpu-workload"});
  options.number("--start-frame-index", "Start at this frame, counted from 1",
                 sets_frames(graphics.first_frame));
  options.number("--duration-frames", "Stop after this many frames, and end the program",
                 sets_frames(graphics.frame_count));
  options.parsed("--vulkan-gpu-workload", "individual|batch|none",
                 "Time each command buffer on the GPU (default), each batch, or nothing",
                 [&](const std::string& value) {
                   using enum spool::VulkanWorkloads;
                   constexpr std::array kChoices = {kIndividual, kBatch, kNone, kIndividual, kNone};
                   graphics.vulkan_workloads =
                       kChoices.at(choose(value, "individual batch none true false"));
                 });
  options.flag("--opengl-gpu-workload", graphics.has_opengl_workloads,
               "Time OpenGL's work on the GPU (default: true)");
}

void CaptureFlags::settle_graphics(record::CaptureOptions& capture) const {
  const spool::GraphicsSettings& graphics = capture.graphics;
  if (graphics.first_frame == 0 && graphics.frame_count == 0) return;
  const char* flag = graphics.first_frame > 0 ? "--start-frame-index" : "--duration-frames";
  // nsys traces OpenGL by default, so its users do not name it.
  if (traces_.empty()) capture.traces.insert({"vulkan", "opengl"});
  if (!capture.traces.contains("vulkan") && !capture.traces.contains("opengl"))
    fail("{} counts the frames of Vulkan or OpenGL; add vulkan or opengl to --trace", flag);
  if (capture.flight_span) fail("--flight-recorder always records, so it takes no {}", flag);
  if (graphics.frame_count > 0 && capture.duration)
    fail("--duration and --duration-frames each say when to stop; give only one");
  if (graphics.first_frame > 0 &&
      (capture.trigger != spool::Trigger::kNone || capture.delay > Nanos(0) || capture.start_later))
    fail(
        "--start-frame-index says when to start, so it takes no --delay, --capture-range or "
        "--start-later");
  if (graphics.first_frame > 1) capture.trigger = spool::Trigger::kFrame;
}

}  // namespace gpuprof::cli::commands
