// Shows the offscreen image in an X window.

#include "vulkan_renderer.h"
#include "x11_window.h"

// It needs the types of both headers above.
#include <vulkan/vulkan_xlib.h>

enum { kMaxImages = 16 };

static Display* display;
static VkSurfaceKHR surface;
static VkSwapchainKHR swapchain;
// One is enough, since every frame is waited for.
static VkSemaphore acquired;
static VkSemaphore drawn[kMaxImages];
static VkCommandBuffer blits[kMaxImages];
static uint32_t image_count = kMaxImages;
static uint32_t current;

static void create_surface(void) {
  display = open_display();
  const VkXlibSurfaceCreateInfoKHR info = {.sType = VK_STRUCTURE_TYPE_XLIB_SURFACE_CREATE_INFO_KHR,
                                           .dpy = display,
                                           .window = open_window(display, NULL, 0)};
  // A loader built without X does not export it.
  const PFN_vkCreateXlibSurfaceKHR create =
      (PFN_vkCreateXlibSurfaceKHR)vkGetInstanceProcAddr(gpu.instance, "vkCreateXlibSurfaceKHR");
  EXPECT(create);
  CHECK(create(gpu.instance, &info, NULL, &surface));
  VkBool32 can_present = VK_FALSE;
  CHECK(vkGetPhysicalDeviceSurfaceSupportKHR(gpu.physical, gpu.family, surface, &can_present));
  EXPECT(can_present);
}

static VkSurfaceFormatKHR first_format(void) {
  uint32_t count = 0;
  CHECK(vkGetPhysicalDeviceSurfaceFormatsKHR(gpu.physical, surface, &count, NULL));
  EXPECT(count > 0);
  VkSurfaceFormatKHR formats[count];
  CHECK(vkGetPhysicalDeviceSurfaceFormatsKHR(gpu.physical, surface, &count, formats));
  return formats[0];
}

static VkSemaphore create_semaphore(void) {
  const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
  VkSemaphore semaphore;
  CHECK(vkCreateSemaphore(gpu.device, &info, NULL, &semaphore));
  return semaphore;
}

static VkCommandBuffer record_blit(VkImage image) {
  const VkImageLayout writable = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
  VkCommandBuffer buffer = allocate_buffer(gpu.pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  begin_buffer(buffer, 0);
  change_layout(buffer, target.image, VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_GENERAL);
  change_layout(buffer, image, VK_IMAGE_LAYOUT_UNDEFINED, writable);
  const VkImageBlit all = {.srcSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                           .srcOffsets[1] = {kSide, kSide, 1},
                           .dstSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                           .dstOffsets[1] = {kSide, kSide, 1}};
  vkCmdBlitImage(buffer, target.image, VK_IMAGE_LAYOUT_GENERAL, image, writable, 1, &all,
                 VK_FILTER_NEAREST);
  change_layout(buffer, image, writable, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
  CHECK(vkEndCommandBuffer(buffer));
  return buffer;
}

static void prepare_images(void) {
  VkImage images[kMaxImages];
  CHECK(vkGetSwapchainImagesKHR(gpu.device, swapchain, &image_count, NULL));
  EXPECT(image_count <= kMaxImages);
  CHECK(vkGetSwapchainImagesKHR(gpu.device, swapchain, &image_count, images));
  acquired = create_semaphore();
  for (uint32_t i = 0; i < image_count; ++i) {
    drawn[i] = create_semaphore();
    blits[i] = record_blit(images[i]);
  }
}

void create_swapchain(void) {
  create_surface();
  VkSurfaceCapabilitiesKHR limits;
  CHECK(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(gpu.physical, surface, &limits));
  const VkSurfaceFormatKHR format = first_format();
  const VkSwapchainCreateInfoKHR info = {.sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
                                         .surface = surface,
                                         .minImageCount = limits.minImageCount,
                                         .imageFormat = format.format,
                                         .imageColorSpace = format.colorSpace,
                                         .imageExtent = {kSide, kSide},
                                         .imageArrayLayers = 1,
                                         .imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT,
                                         .preTransform = limits.currentTransform,
                                         .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
                                         .presentMode = VK_PRESENT_MODE_FIFO_KHR};
  CHECK(vkCreateSwapchainKHR(gpu.device, &info, NULL, &swapchain));
  prepare_images();
}

void destroy_swapchain(void) {
  CHECK(vkDeviceWaitIdle(gpu.device));
  vkDestroySwapchainKHR(gpu.device, swapchain, NULL);
  vkDestroySemaphore(gpu.device, acquired, NULL);
  for (uint32_t i = 0; i < image_count; ++i) vkDestroySemaphore(gpu.device, drawn[i], NULL);
  vkDestroySurfaceKHR(gpu.instance, surface, NULL);
  close_display(display);
}

void acquire_image(Batch* batch) {
  EXPECT(vkAcquireNextImageKHR(gpu.device, swapchain, UINT64_MAX, acquired, VK_NULL_HANDLE,
                               &current) >= 0);
  batch->buffers[batch->count++] = blits[current];
  batch->wait = acquired;
  batch->signal = drawn[current];
}

void present_image(void) {
  const VkPresentInfoKHR info = {.sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
                                 .waitSemaphoreCount = 1,
                                 .pWaitSemaphores = &drawn[current],
                                 .swapchainCount = 1,
                                 .pSwapchains = &swapchain,
                                 .pImageIndices = &current};
  ++calls.present;
  EXPECT(vkQueuePresentKHR(gpu.queue, &info) >= 0);
}
