// The ways to record one frame's scene. All of them give the same image.

#include "vulkan_renderer.h"

static const VkCommandBufferUsageFlags one_time = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;

static void begin_label(VkCommandBuffer buffer, const char* name) {
  const VkDebugUtilsLabelEXT label = {.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                      .pLabelName = name};
  ++calls.label;
  gpu.begin_label(buffer, &label);
}

// Each draw has its own seed, because two equal draws would cancel out.
static void draw(VkCommandBuffer buffer, VkPipeline pipeline, int first_seed, int count) {
  vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
  for (int i = 0; i < count; ++i) {
    const uint32_t constants[] = {shader_loops(), first_seed + i};
    vkCmdPushConstants(buffer, target.layout, VK_SHADER_STAGE_FRAGMENT_BIT, 0, sizeof constants,
                       constants);
    vkCmdDraw(buffer, 3, 1, 0, 0);
  }
  calls.draw += count;
}

static void draw_light(VkCommandBuffer buffer, Scene scene) {
  begin_label(buffer, "light");
  draw(buffer, target.pipeline, 0, scene.draws);
  gpu.end_label(buffer);
}

static void draw_dense(VkCommandBuffer buffer, Scene scene) {
  begin_label(buffer, "dense");
  draw(buffer, target.pipeline, scene.draws, scene.draws * kDenseFactor);
  gpu.end_label(buffer);
  if (scene.extra) draw(buffer, scene.extra, 0, 1);
}

// The barrier keeps a frame from overlapping the one before it.
static void begin_frame(VkCommandBuffer buffer, VkCommandBufferUsageFlags usage) {
  begin_buffer(buffer, usage);
  change_layout(buffer, target.image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
}

static void begin_pass(VkCommandBuffer buffer, VkRenderPass pass, VkSubpassContents contents) {
  const VkClearValue black = {0};
  const VkRenderPassBeginInfo info = {.sType = VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO,
                                      .renderPass = pass,
                                      .framebuffer = target.framebuffer,
                                      .renderArea.extent = {kSide, kSide},
                                      .clearValueCount = 1,
                                      .pClearValues = &black};
  vkCmdBeginRenderPass(buffer, &info, contents);
}

void record_whole(VkCommandBuffer buffer, Scene scene, VkCommandBufferUsageFlags usage) {
  begin_frame(buffer, usage);
  if (!options.multiview) begin_label(buffer, "scene");
  begin_pass(buffer, target.clearing_pass, VK_SUBPASS_CONTENTS_INLINE);
  if (options.multiview) begin_label(buffer, "scene");
  draw_light(buffer, scene);
  draw_dense(buffer, scene);
  if (options.multiview) gpu.end_label(buffer);
  vkCmdEndRenderPass(buffer);
  if (!options.multiview) gpu.end_label(buffer);
  CHECK(vkEndCommandBuffer(buffer));
}

static void record_inner(VkCommandBuffer buffer, void (*part)(VkCommandBuffer, Scene),
                         Scene scene) {
  const VkCommandBufferInheritanceInfo pass = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO,
      .renderPass = target.clearing_pass,
      .framebuffer = target.framebuffer};
  const VkCommandBufferBeginInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
      .flags = one_time | VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT,
      .pInheritanceInfo = &pass};
  CHECK(vkBeginCommandBuffer(buffer, &info));
  part(buffer, scene);
  CHECK(vkEndCommandBuffer(buffer));
}

void record_secondary(VkCommandBuffer buffer, const VkCommandBuffer inner[2], Scene scene) {
  record_inner(inner[0], draw_light, scene);
  record_inner(inner[1], draw_dense, scene);
  begin_frame(buffer, one_time);
  begin_label(buffer, "scene");
  begin_pass(buffer, target.clearing_pass, VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS);
  vkCmdExecuteCommands(buffer, 2, inner);
  vkCmdEndRenderPass(buffer);
  gpu.end_label(buffer);
  CHECK(vkEndCommandBuffer(buffer));
}

void record_split(const VkCommandBuffer buffers[2], Scene scene) {
  begin_frame(buffers[0], one_time);
  begin_label(buffers[0], "scene");
  begin_pass(buffers[0], target.clearing_pass, VK_SUBPASS_CONTENTS_INLINE);
  draw_light(buffers[0], scene);
  vkCmdEndRenderPass(buffers[0]);
  CHECK(vkEndCommandBuffer(buffers[0]));

  begin_buffer(buffers[1], one_time);
  change_layout(buffers[1], target.image, VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_GENERAL);
  begin_pass(buffers[1], target.loading_pass, VK_SUBPASS_CONTENTS_INLINE);
  draw_dense(buffers[1], scene);
  vkCmdEndRenderPass(buffers[1]);
  gpu.end_label(buffers[1]);
  CHECK(vkEndCommandBuffer(buffers[1]));
}

static void begin_rendering(VkCommandBuffer buffer, VkRenderingFlags flags) {
  const VkRenderingAttachmentInfo colour = {.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
                                            .imageView = target.view,
                                            .imageLayout = VK_IMAGE_LAYOUT_GENERAL,
                                            .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                                            .storeOp = VK_ATTACHMENT_STORE_OP_STORE};
  const VkRenderingInfo info = {.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                                .flags = flags,
                                .renderArea.extent = {kSide, kSide},
                                .layerCount = 1,
                                .viewMask = options.multiview ? 3 : 0,
                                .colorAttachmentCount = 1,
                                .pColorAttachments = &colour};
  gpu.begin_rendering(buffer, &info);
}

void record_suspended(const VkCommandBuffer buffers[2], Scene scene) {
  begin_frame(buffers[0], one_time);
  begin_rendering(buffers[0], VK_RENDERING_SUSPENDING_BIT);
  begin_label(buffers[0], "scene");
  draw_light(buffers[0], scene);
  gpu.end_rendering(buffers[0]);
  CHECK(vkEndCommandBuffer(buffers[0]));

  begin_buffer(buffers[1], one_time);
  begin_rendering(buffers[1], VK_RENDERING_RESUMING_BIT);
  draw_dense(buffers[1], scene);
  gpu.end_label(buffers[1]);
  gpu.end_rendering(buffers[1]);
  CHECK(vkEndCommandBuffer(buffers[1]));
}
