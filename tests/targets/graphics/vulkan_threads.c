// Threads that each record the whole scene, from a pool of their own.

#include <pthread.h>

#include "vulkan_renderer.h"

typedef struct {
  pthread_t thread;
  VkCommandBuffer buffer;
} Recorder;

static Recorder recorders[kMaxThreads];
// All threads meet here before and after they record.
static pthread_barrier_t meeting;
// Null tells them to stop.
static const Scene* next_scene;

static void* record_frames(void* argument) {
  Recorder* recorder = argument;
  VkCommandPool pool = create_pool();
  recorder->buffer = allocate_buffer(pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  for (;;) {
    pthread_barrier_wait(&meeting);
    if (!next_scene) break;
    CHECK(vkResetCommandPool(gpu.device, pool, 0));
    record_whole(recorder->buffer, *next_scene, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    pthread_barrier_wait(&meeting);
  }
  vkDestroyCommandPool(gpu.device, pool, NULL);
  return NULL;
}

void start_threads(void) {
  EXPECT(pthread_barrier_init(&meeting, NULL, options.threads + 1) == 0);
  for (int i = 0; i < options.threads; ++i) {
    EXPECT(pthread_create(&recorders[i].thread, NULL, record_frames, &recorders[i]) == 0);
  }
}

void stop_threads(void) {
  pthread_barrier_wait(&meeting);
  for (int i = 0; i < options.threads; ++i) pthread_join(recorders[i].thread, NULL);
  pthread_barrier_destroy(&meeting);
}

void record_in_threads(Scene scene, Batch* batch) {
  next_scene = &scene;
  pthread_barrier_wait(&meeting);
  pthread_barrier_wait(&meeting);
  next_scene = NULL;
  for (int i = 0; i < options.threads; ++i) batch->buffers[batch->count++] = recorders[i].buffer;
}
