// Submits two batches that each wait for the host, and waits for the first before it releases the
// second. A layer that waits for the whole queue would hang it.

#include <stdio.h>
#include <vulkan/vulkan.h>

enum { kBatches = 2 };

static VkDevice make_device(void) {
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                              .pApplicationInfo = &application};
  VkInstance instance;
  vkCreateInstance(&instance_info, NULL, &instance);
  uint32_t count = 1;
  VkPhysicalDevice hardware;
  vkEnumeratePhysicalDevices(instance, &count, &hardware);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkPhysicalDeviceVulkan12Features features = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .timelineSemaphore = VK_TRUE};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &features,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue};
  VkDevice device;
  vkCreateDevice(hardware, &info, NULL, &device);
  return device;
}

static VkFence submit(VkDevice device, VkCommandPool pool, VkSemaphore gate, uint64_t value) {
  const VkCommandBufferAllocateInfo buffer_info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool,
      .commandBufferCount = 1};
  VkCommandBuffer buffer;
  vkAllocateCommandBuffers(device, &buffer_info, &buffer);
  vkBeginCommandBuffer(
      buffer, &(VkCommandBufferBeginInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO});
  vkEndCommandBuffer(buffer);
  VkFence fence;
  vkCreateFence(device, &(VkFenceCreateInfo){.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL,
                &fence);
  const VkTimelineSemaphoreSubmitInfo values = {
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .waitSemaphoreValueCount = 1,
      .pWaitSemaphoreValues = &value};
  const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  const VkSubmitInfo batch = {
      VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, 1, &gate, &stage, 1, &buffer, 0, NULL};
  VkQueue queue;
  vkGetDeviceQueue(device, 0, 0, &queue);
  vkQueueSubmit(queue, 1, &batch, fence);
  return fence;
}

int main(void) {
  VkDevice device = make_device();
  VkCommandPool pool;
  vkCreateCommandPool(
      device, &(VkCommandPoolCreateInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO}, NULL,
      &pool);
  const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                          .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  VkSemaphore gate;
  vkCreateSemaphore(device,
                    &(VkSemaphoreCreateInfo){VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0},
                    NULL, &gate);
  VkFence fences[kBatches];
  for (uint64_t i = 0; i < kBatches; ++i) fences[i] = submit(device, pool, gate, i + 1);
  for (uint64_t i = 0; i < kBatches; ++i) {
    vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO,
                                                       NULL, gate, i + 1});
    printf("%d\n", vkWaitForFences(device, 1, &fences[i], VK_TRUE, UINT64_MAX));
  }
  return 0;
}
