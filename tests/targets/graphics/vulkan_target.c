// The offscreen image, its render passes and the pipelines that draw into it.

#include <string.h>

#include "vulkan_renderer.h"

// These generated headers use uint32_t without including its header.
#include "large_frag.h"
#include "noise_frag.h"
#include "triangle_vert.h"

static const VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;

Target target;

static void create_image(void) {
  const VkImageCreateInfo image = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
      .imageType = VK_IMAGE_TYPE_2D,
      .format = format,
      .extent = {kSide, kSide, 1},
      .mipLevels = 1,
      .arrayLayers = target.layers,
      .samples = VK_SAMPLE_COUNT_1_BIT,
      .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
  CHECK(vkCreateImage(gpu.device, &image, NULL, &target.image));
  VkMemoryRequirements needs;
  vkGetImageMemoryRequirements(gpu.device, target.image, &needs);
  target.memory = allocate_memory(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  CHECK(vkBindImageMemory(gpu.device, target.image, target.memory, 0));
  const VkImageViewCreateInfo view = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
      .image = target.image,
      .viewType = VK_IMAGE_VIEW_TYPE_2D_ARRAY,
      .format = format,
      .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, target.layers}};
  CHECK(vkCreateImageView(gpu.device, &view, NULL, &target.view));
}

static VkRenderPass create_pass(VkAttachmentLoadOp load) {
  const VkAttachmentDescription attachment = {.format = format,
                                              .samples = VK_SAMPLE_COUNT_1_BIT,
                                              .loadOp = load,
                                              .storeOp = VK_ATTACHMENT_STORE_OP_STORE,
                                              .initialLayout = VK_IMAGE_LAYOUT_GENERAL,
                                              .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
  const VkAttachmentReference colour = {0, VK_IMAGE_LAYOUT_GENERAL};
  const VkSubpassDescription subpass = {.colorAttachmentCount = 1, .pColorAttachments = &colour};
  const uint32_t both_views = 3;
  const VkRenderPassMultiviewCreateInfo views = {
      .sType = VK_STRUCTURE_TYPE_RENDER_PASS_MULTIVIEW_CREATE_INFO,
      .subpassCount = 1,
      .pViewMasks = &both_views};
  const VkRenderPassCreateInfo info = {.sType = VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO,
                                       .pNext = options.multiview ? &views : NULL,
                                       .attachmentCount = 1,
                                       .pAttachments = &attachment,
                                       .subpassCount = 1,
                                       .pSubpasses = &subpass};
  VkRenderPass pass;
  CHECK(vkCreateRenderPass(gpu.device, &info, NULL, &pass));
  return pass;
}

static void create_framebuffer(void) {
  const VkFramebufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                                        .renderPass = target.clearing_pass,
                                        .attachmentCount = 1,
                                        .pAttachments = &target.view,
                                        .width = kSide,
                                        .height = kSide,
                                        .layers = 1};
  CHECK(vkCreateFramebuffer(gpu.device, &info, NULL, &target.framebuffer));
}

static void create_layout(void) {
  const VkPushConstantRange range = {VK_SHADER_STAGE_FRAGMENT_BIT, 0, 2 * sizeof(uint32_t)};
  const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .pushConstantRangeCount = 1,
                                           .pPushConstantRanges = &range};
  CHECK(vkCreatePipelineLayout(gpu.device, &info, NULL, &target.layout));
}

static VkPipelineShaderStageCreateInfo create_stage(VkShaderStageFlagBits kind,
                                                    const uint32_t* code, size_t size) {
  const VkShaderModuleCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code};
  VkPipelineShaderStageCreateInfo stage = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = kind, .pName = "main"};
  CHECK(vkCreateShaderModule(gpu.device, &info, NULL, &stage.module));
  return stage;
}

static const VkPipelineVertexInputStateCreateInfo no_vertex_input = {
    .sType = VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO};
static const VkPipelineInputAssemblyStateCreateInfo triangles = {
    .sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
    .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
static const VkPipelineViewportStateCreateInfo whole_image = {
    .sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO,
    .viewportCount = 1,
    .pViewports = &(const VkViewport){0, 0, kSide, kSide, 0, 1},
    .scissorCount = 1,
    .pScissors = &(const VkRect2D){.extent = {kSide, kSide}}};
static const VkPipelineRasterizationStateCreateInfo filled = {
    .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1};
static const VkPipelineMultisampleStateCreateInfo one_sample = {
    .sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
    .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
static const VkPipelineColorBlendStateCreateInfo exclusive_or = {
    .sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
    .attachmentCount = 1,
    .pAttachments = &(const VkPipelineColorBlendAttachmentState){
        .blendEnable = VK_TRUE,
        .srcColorBlendFactor = VK_BLEND_FACTOR_ONE_MINUS_DST_COLOR,
        .dstColorBlendFactor = VK_BLEND_FACTOR_ONE_MINUS_SRC_COLOR,
        .srcAlphaBlendFactor = VK_BLEND_FACTOR_ONE_MINUS_DST_ALPHA,
        .dstAlphaBlendFactor = VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA,
        .colorWriteMask = 0xf}};

static VkPipeline create_pipeline(const uint32_t* code, size_t size,
                                  const VkSpecializationInfo* constants) {
  VkPipelineShaderStageCreateInfo stages[] = {
      create_stage(VK_SHADER_STAGE_VERTEX_BIT, triangle_vert, sizeof triangle_vert),
      create_stage(VK_SHADER_STAGE_FRAGMENT_BIT, code, size)};
  stages[1].pSpecializationInfo = constants;
  const VkPipelineRenderingCreateInfo rendering = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
      .viewMask = options.multiview ? 3 : 0,
      .colorAttachmentCount = 1,
      .pColorAttachmentFormats = &format};
  const int dynamic = options.record == kSuspended;
  const VkGraphicsPipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
      .pNext = dynamic ? &rendering : NULL,
      .stageCount = 2,
      .pStages = stages,
      .pVertexInputState = &no_vertex_input,
      .pInputAssemblyState = &triangles,
      .pViewportState = &whole_image,
      .pRasterizationState = &filled,
      .pMultisampleState = &one_sample,
      .pColorBlendState = &exclusive_or,
      .layout = target.layout,
      .renderPass = dynamic ? VK_NULL_HANDLE : target.clearing_pass};
  VkPipeline pipeline;
  CHECK(vkCreateGraphicsPipelines(gpu.device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
  for (int i = 0; i < 2; ++i) vkDestroyShaderModule(gpu.device, stages[i].module, NULL);
  return pipeline;
}

VkPipeline create_large_pipeline(void) {
  const uint32_t salt = shader_salt();
  const VkSpecializationMapEntry entry = {0, 0, sizeof salt};
  const VkSpecializationInfo constants = {1, &entry, sizeof salt, &salt};
  return create_pipeline(large_frag, sizeof large_frag, &constants);
}

void create_target(void) {
  target.layers = options.multiview ? 2 : 1;
  create_image();
  target.clearing_pass = create_pass(VK_ATTACHMENT_LOAD_OP_CLEAR);
  target.loading_pass = create_pass(VK_ATTACHMENT_LOAD_OP_LOAD);
  create_framebuffer();
  create_layout();
  target.pipeline = create_pipeline(noise_frag, sizeof noise_frag, NULL);
}

void destroy_target(void) {
  vkDestroyPipeline(gpu.device, target.pipeline, NULL);
  vkDestroyPipelineLayout(gpu.device, target.layout, NULL);
  vkDestroyFramebuffer(gpu.device, target.framebuffer, NULL);
  vkDestroyRenderPass(gpu.device, target.loading_pass, NULL);
  vkDestroyRenderPass(gpu.device, target.clearing_pass, NULL);
  vkDestroyImageView(gpu.device, target.view, NULL);
  vkDestroyImage(gpu.device, target.image, NULL);
  vkFreeMemory(gpu.device, target.memory, NULL);
}

static void copy_target(VkBuffer destination) {
  VkCommandBuffer buffer = allocate_buffer(gpu.pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  begin_buffer(buffer, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  change_layout(buffer, target.image, VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_GENERAL);
  const VkBufferImageCopy all = {
      .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, target.layers},
      .imageExtent = {kSide, kSide, 1}};
  vkCmdCopyImageToBuffer(buffer, target.image, VK_IMAGE_LAYOUT_GENERAL, destination, 1, &all);
  const VkMemoryBarrier to_host = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                   .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                   .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
  vkCmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                       &to_host, 0, NULL, 0, NULL);
  CHECK(vkEndCommandBuffer(buffer));
  submit(&(Batch){.buffers = {buffer}, .count = 1}, gpu.fence);
  wait_for_fence();
  vkFreeCommandBuffers(gpu.device, gpu.pool, 1, &buffer);
}

void read_target(uint8_t* pixels) {
  const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = kImageBytes * target.layers,
                                   .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkBuffer staging;
  CHECK(vkCreateBuffer(gpu.device, &info, NULL, &staging));
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(gpu.device, staging, &needs);
  VkDeviceMemory memory = allocate_memory(
      needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
  CHECK(vkBindBufferMemory(gpu.device, staging, memory, 0));
  copy_target(staging);
  void* mapped = NULL;
  CHECK(vkMapMemory(gpu.device, memory, 0, info.size, 0, &mapped));
  memcpy(pixels, mapped, info.size);
  vkDestroyBuffer(gpu.device, staging, NULL);
  vkFreeMemory(gpu.device, memory, NULL);
}
