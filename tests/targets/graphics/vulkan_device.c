// The instance, the device and its one queue.

#include "vulkan_renderer.h"

#define INSTANCE_FUNCTION(name) ((PFN_##name)vkGetInstanceProcAddr(gpu.instance, #name))
#define DEVICE_FUNCTION(name) ((PFN_##name)vkGetDeviceProcAddr(gpu.device, #name))

enum { kMaxListed = 32 };

Gpu gpu;

static void create_instance(void) {
  const char* extensions[] = {"VK_EXT_debug_utils", "VK_KHR_surface", "VK_KHR_xlib_surface"};
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
      .pApplicationName = "vulkan_renderer",
      .apiVersion = options.api == kApi10 ? VK_API_VERSION_1_0 : VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application,
                                     .enabledExtensionCount = options.present ? 3 : 1,
                                     .ppEnabledExtensionNames = extensions};
  CHECK(vkCreateInstance(&info, NULL, &gpu.instance));
}

static VkPhysicalDevice pick_device(void) {
  VkPhysicalDevice devices[kMaxListed];
  uint32_t count = kMaxListed;
  EXPECT(vkEnumeratePhysicalDevices(gpu.instance, &count, devices) >= 0 && count > 0);
  for (uint32_t i = 0; i < count; ++i) {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(devices[i], &properties);
    if (properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU) return devices[i];
  }
  return devices[0];
}

static uint32_t pick_family(void) {
  VkQueueFamilyProperties families[kMaxListed];
  uint32_t count = kMaxListed;
  vkGetPhysicalDeviceQueueFamilyProperties(gpu.physical, &count, families);
  for (uint32_t i = 0; i < count; ++i) {
    if (families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT) return i;
  }
  fail("the device has no graphics queue");
}

// Only the features in use are asked for, so that a layer cannot lean on the others.
static void create_device(void) {
  VkPhysicalDeviceVulkan13Features features13 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
      .synchronization2 = options.submit2 != 0,
      .dynamicRendering = options.record == kSuspended};
  void* features = features13.synchronization2 || features13.dynamicRendering ? &features13 : NULL;
  VkPhysicalDeviceMultiviewFeatures multiview = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MULTIVIEW_FEATURES,
      .pNext = features,
      .multiview = VK_TRUE};
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = gpu.family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const char* swapchain = "VK_KHR_swapchain";
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = options.multiview ? &multiview : features,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = options.present ? 1 : 0,
                                   .ppEnabledExtensionNames = &swapchain};
  CHECK(vkCreateDevice(gpu.physical, &info, NULL, &gpu.device));
}

static void find_functions(void) {
  gpu.begin_label = INSTANCE_FUNCTION(vkCmdBeginDebugUtilsLabelEXT);
  gpu.end_label = INSTANCE_FUNCTION(vkCmdEndDebugUtilsLabelEXT);
  gpu.begin_queue_label = INSTANCE_FUNCTION(vkQueueBeginDebugUtilsLabelEXT);
  gpu.end_queue_label = INSTANCE_FUNCTION(vkQueueEndDebugUtilsLabelEXT);
  EXPECT(gpu.begin_label && gpu.end_label && gpu.begin_queue_label && gpu.end_queue_label);
  if (options.submit2) {
    gpu.submit2 = DEVICE_FUNCTION(vkQueueSubmit2);
    EXPECT(gpu.submit2);
  }
  if (options.record == kSuspended) {
    gpu.begin_rendering = DEVICE_FUNCTION(vkCmdBeginRendering);
    gpu.end_rendering = DEVICE_FUNCTION(vkCmdEndRendering);
    EXPECT(gpu.begin_rendering && gpu.end_rendering);
  }
}

void create_gpu(void) {
  create_instance();
  gpu.physical = pick_device();
  vkGetPhysicalDeviceProperties(gpu.physical, &gpu.properties);
  gpu.family = pick_family();
  create_device();
  find_functions();
  vkGetDeviceQueue(gpu.device, gpu.family, 0, &gpu.queue);
  gpu.pool = create_pool();
  const VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  CHECK(vkCreateFence(gpu.device, &fence, NULL, &gpu.fence));
}

void destroy_gpu(void) {
  vkDestroyFence(gpu.device, gpu.fence, NULL);
  vkDestroyCommandPool(gpu.device, gpu.pool, NULL);
  vkDestroyDevice(gpu.device, NULL);
  vkDestroyInstance(gpu.instance, NULL);
}

VkDeviceMemory allocate_memory(VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
  VkPhysicalDeviceMemoryProperties kinds;
  vkGetPhysicalDeviceMemoryProperties(gpu.physical, &kinds);
  for (uint32_t i = 0; i < kinds.memoryTypeCount; ++i) {
    if (!(needs.memoryTypeBits >> i & 1)) continue;
    if ((kinds.memoryTypes[i].propertyFlags & flags) != flags) continue;
    const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = needs.size,
                                       .memoryTypeIndex = i};
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(gpu.device, &info, NULL, &memory));
    return memory;
  }
  fail("no type of memory fits");
}

VkCommandPool create_pool(void) {
  const VkCommandPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                        .queueFamilyIndex = gpu.family};
  VkCommandPool pool;
  CHECK(vkCreateCommandPool(gpu.device, &info, NULL, &pool));
  return pool;
}

VkCommandBuffer allocate_buffer(VkCommandPool pool, VkCommandBufferLevel level) {
  const VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = pool,
                                            .level = level,
                                            .commandBufferCount = 1};
  VkCommandBuffer buffer;
  CHECK(vkAllocateCommandBuffers(gpu.device, &info, &buffer));
  return buffer;
}

void begin_buffer(VkCommandBuffer buffer, VkCommandBufferUsageFlags usage) {
  const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                         .flags = usage};
  CHECK(vkBeginCommandBuffer(buffer, &info));
}

// Also orders everything before it with everything after it.
void change_layout(VkCommandBuffer buffer, VkImage image, VkImageLayout from, VkImageLayout to) {
  const VkImageMemoryBarrier barrier = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
      .oldLayout = from,
      .newLayout = to,
      .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
      .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
      .image = image,
      .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, VK_REMAINING_ARRAY_LAYERS}};
  vkCmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                       VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
}

static void submit_first_way(const Batch* batch, VkFence fence) {
  const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .waitSemaphoreCount = batch->wait ? 1 : 0,
                             .pWaitSemaphores = &batch->wait,
                             .pWaitDstStageMask = &stage,
                             .commandBufferCount = batch->count,
                             .pCommandBuffers = batch->buffers,
                             .signalSemaphoreCount = batch->signal ? 1 : 0,
                             .pSignalSemaphores = &batch->signal};
  CHECK(vkQueueSubmit(gpu.queue, 1, &info, fence));
}

static void submit_second_way(const Batch* batch, VkFence fence) {
  VkCommandBufferSubmitInfo buffers[kMaxThreads + 1];
  for (uint32_t i = 0; i < batch->count; ++i) {
    buffers[i] = (VkCommandBufferSubmitInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
                                             .commandBuffer = batch->buffers[i]};
  }
  const VkSemaphoreSubmitInfo wait = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO,
                                      .semaphore = batch->wait,
                                      .stageMask = VK_PIPELINE_STAGE_2_TRANSFER_BIT};
  const VkSemaphoreSubmitInfo signal = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO,
                                        .semaphore = batch->signal,
                                        .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
  const VkSubmitInfo2 info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2,
                              .waitSemaphoreInfoCount = batch->wait ? 1 : 0,
                              .pWaitSemaphoreInfos = &wait,
                              .commandBufferInfoCount = batch->count,
                              .pCommandBufferInfos = buffers,
                              .signalSemaphoreInfoCount = batch->signal ? 1 : 0,
                              .pSignalSemaphoreInfos = &signal};
  CHECK(gpu.submit2(gpu.queue, 1, &info, fence));
}

void submit(const Batch* batch, VkFence fence) {
  ++calls.submit;
  (options.submit2 ? submit_second_way : submit_first_way)(batch, fence);
}

void wait_for_fence(void) {
  CHECK(vkWaitForFences(gpu.device, 1, &gpu.fence, VK_TRUE, UINT64_MAX));
  CHECK(vkResetFences(gpu.device, 1, &gpu.fence));
}
