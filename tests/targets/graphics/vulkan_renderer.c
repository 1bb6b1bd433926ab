// Renders frames of known cost with Vulkan. Besides the keys in workload.h, it takes:
//   present=1      shows each frame in an X window
//   record=        each: records every frame anew
//                  once: records once and submits that every frame
//                  simultaneous: the same, with no wait between frames
//                  secondary: has "light" and "dense" in secondary buffers
//                  split: begins "scene" in one submission and ends it in the next
//                  suspended: suspends dynamic rendering in one buffer and resumes it in the next
//   multiview=1    renders two views, with the labels inside the render pass
//   submit2=1      submits with vkQueueSubmit2
//   queue_label=1  puts the queue label "frame" around each frame's submission and wait
//   api=1.0        asks for Vulkan 1.0
//   threads=N      has N threads each record the scene
//   leak=1         exits without destroying anything
//   flood=N        first times N calls of vkCmdBindPipeline
// One more submission after the last frame reads the image back.

#include "vulkan_renderer.h"

enum { kBindsPerBuffer = 10000 };

Options options;

static const Key keys[] = {
    {"present", &options.present, NULL},
    {"record", &options.record, "each|once|simultaneous|secondary|split|suspended"},
    {"multiview", &options.multiview, NULL},
    {"submit2", &options.submit2, NULL},
    {"queue_label", &options.queue_label, NULL},
    {"api", &options.api, "1.3|1.0"},
    {"threads", &options.threads, NULL},
    {"leak", &options.leak, NULL},
    {0}};

static VkCommandBuffer primaries[2];
static VkCommandBuffer secondaries[2];
static VkCommandBuffer recorded_once;

static void check_options(void) {
  refuse_if(options.threads > kMaxThreads, "too many threads");
  refuse_if(options.threads && options.record != kEach, "threads needs record=each");
  refuse_if(options.present && options.record == kSimultaneous, "present waits for every frame");
  refuse_if(options.api == kApi10 &&
                (options.multiview || options.submit2 || options.record == kSuspended),
            "Vulkan 1.0 has no multiview, submit2 or suspended rendering");
}

static void prepare_buffers(void) {
  for (int i = 0; i < 2; ++i) {
    primaries[i] = allocate_buffer(gpu.pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    if (options.record != kSecondary) continue;
    secondaries[i] = allocate_buffer(gpu.pool, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
  }
  if (options.record != kOnce && options.record != kSimultaneous) return;
  recorded_once = allocate_buffer(gpu.pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  record_whole(recorded_once, (Scene){.draws = workload.draws},
               options.record == kOnce ? 0 : VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
}

static void flood(void) {
  int64_t elapsed_ns = 0;
  for (int left = workload.flood; left > 0; left -= kBindsPerBuffer) {
    const int count = left < kBindsPerBuffer ? left : kBindsPerBuffer;
    begin_buffer(primaries[0], VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    const int64_t start = now_ns();
    for (int i = 0; i < count; ++i) {
      vkCmdBindPipeline(primaries[0], VK_PIPELINE_BIND_POINT_GRAPHICS, target.pipeline);
    }
    elapsed_ns += now_ns() - start;
    CHECK(vkEndCommandBuffer(primaries[0]));
  }
  print_flood(elapsed_ns);
}

static Batch record_frame(Scene scene) {
  Batch batch = {.buffers = {primaries[0], primaries[1]}, .count = 1};
  if (options.threads) {
    batch.count = 0;
    record_in_threads(scene, &batch);
  } else if (options.record == kSecondary) {
    record_secondary(primaries[0], secondaries, scene);
  } else if (options.record == kSplit || options.record == kSuspended) {
    (options.record == kSplit ? record_split : record_suspended)(primaries, scene);
    batch.count = 2;
  } else {
    record_whole(primaries[0], scene, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  }
  return batch;
}

static void run_frame(Batch batch, int wait) {
  const VkDebugUtilsLabelEXT label = {.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                      .pLabelName = "frame"};
  if (options.queue_label) gpu.begin_queue_label(gpu.queue, &label);
  if (options.record == kSplit) {
    submit(&(Batch){.buffers = {batch.buffers[0]}, .count = 1}, VK_NULL_HANDLE);
    batch = (Batch){.buffers = {batch.buffers[1]}, .count = 1};
  }
  if (options.present) acquire_image(&batch);
  submit(&batch, wait ? gpu.fence : VK_NULL_HANDLE);
  if (wait) wait_for_fence();
  if (options.queue_label) gpu.end_queue_label(gpu.queue);
  if (options.present) present_image();
}

static void render_frame(int frame) {
  do_host_work(frame);
  // A heavy or compiling frame differs from what was recorded once.
  if (recorded_once && frame != workload.heavy && frame != workload.compile) {
    run_frame((Batch){.buffers = {recorded_once}, .count = 1},
              options.record == kOnce || frame == workload.frames);
    return;
  }
  Scene scene = {.draws = light_draws(frame)};
  if (frame == workload.compile) scene.extra = create_large_pipeline();
  run_frame(record_frame(scene), 1);
  if (scene.extra) vkDestroyPipeline(gpu.device, scene.extra, NULL);
}

int main(int argc, char** argv) {
  parse_arguments(argc, argv, keys);
  check_options();
  create_gpu();
  create_target();
  prepare_buffers();
  if (options.present) create_swapchain();
  if (options.threads) start_threads();
  if (workload.flood) flood();

  for (int frame = 1; frame <= workload.frames; ++frame) render_frame(frame);

  static uint8_t pixels[2 * kImageBytes];
  read_target(pixels);
  print_results(gpu.properties.deviceName, pixels, kImageBytes * target.layers);
  if (options.leak) return 0;
  if (options.threads) stop_threads();
  if (options.present) destroy_swapchain();
  destroy_target();
  destroy_gpu();
  return 0;
}
