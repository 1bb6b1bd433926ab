// What the parts of the Vulkan renderer share.

#pragma once

#include <vulkan/vulkan.h>

#include "workload.h"

#define CHECK(call) EXPECT((call) == VK_SUCCESS)

enum { kMaxThreads = 64 };
enum { kEach, kOnce, kSimultaneous, kSecondary, kSplit, kSuspended };
enum { kApi13, kApi10 };

typedef struct {
  int present, record, multiview, submit2, queue_label, api, threads, leak;
} Options;

typedef struct {
  VkInstance instance;
  VkPhysicalDevice physical;
  VkPhysicalDeviceProperties properties;
  VkDevice device;
  uint32_t family;
  VkQueue queue;
  VkCommandPool pool;
  VkFence fence;
  // Not every loader exports these.
  PFN_vkCmdBeginDebugUtilsLabelEXT begin_label;
  PFN_vkCmdEndDebugUtilsLabelEXT end_label;
  PFN_vkQueueBeginDebugUtilsLabelEXT begin_queue_label;
  PFN_vkQueueEndDebugUtilsLabelEXT end_queue_label;
  PFN_vkQueueSubmit2 submit2;
  PFN_vkCmdBeginRendering begin_rendering;
  PFN_vkCmdEndRendering end_rendering;
} Gpu;

// The offscreen image, which stays in the general layout, and what draws into it.
typedef struct {
  uint32_t layers;
  VkImage image;
  VkDeviceMemory memory;
  VkImageView view;
  VkRenderPass clearing_pass, loading_pass;
  VkFramebuffer framebuffer;
  VkPipelineLayout layout;
  VkPipeline pipeline;
} Target;

// One submission. The semaphores may be null.
typedef struct {
  VkCommandBuffer buffers[kMaxThreads + 1];
  uint32_t count;
  VkSemaphore wait, signal;
} Batch;

// `extra`, if not null, draws once after the dense draws.
typedef struct {
  int draws;
  VkPipeline extra;
} Scene;

extern Options options;
extern Gpu gpu;
extern Target target;

// vulkan_device.c
void create_gpu(void);
void destroy_gpu(void);
VkDeviceMemory allocate_memory(VkMemoryRequirements needs, VkMemoryPropertyFlags flags);
VkCommandPool create_pool(void);
VkCommandBuffer allocate_buffer(VkCommandPool pool, VkCommandBufferLevel level);
void begin_buffer(VkCommandBuffer buffer, VkCommandBufferUsageFlags usage);
void change_layout(VkCommandBuffer buffer, VkImage image, VkImageLayout from, VkImageLayout to);
void submit(const Batch* batch, VkFence fence);
void wait_for_fence(void);

// vulkan_target.c
void create_target(void);
void destroy_target(void);
VkPipeline create_large_pipeline(void);
void read_target(uint8_t* pixels);

// vulkan_scene.c
void record_whole(VkCommandBuffer buffer, Scene scene, VkCommandBufferUsageFlags usage);
void record_secondary(VkCommandBuffer buffer, const VkCommandBuffer inner[2], Scene scene);
void record_split(const VkCommandBuffer buffers[2], Scene scene);
void record_suspended(const VkCommandBuffer buffers[2], Scene scene);

// vulkan_threads.c
void start_threads(void);
void stop_threads(void);
void record_in_threads(Scene scene, Batch* batch);

// vulkan_swapchain.c
void create_swapchain(void);
void destroy_swapchain(void);
// Acquires an image, and adds the blit into it and the semaphores to the batch.
void acquire_image(Batch* batch);
void present_image(void);
