// A wrapper for each function in the generated list. Most only record the call.

#include <algorithm>
#include <cstring>
#include <string_view>

#include "inject/hooks/shared/surfaces.h"
#include "inject/hooks/vulkan/pipelines.h"

namespace gpuprof::hooks::vulkan {
namespace {

/// A function's name, as the argument of a template.
template <size_t Size>
struct Name {
  // NOLINTNEXTLINE(google-explicit-constructor,modernize-avoid-c-arrays)
  constexpr Name(const char (&given)[Size]) { std::copy_n(given, Size, text.begin()); }

  /// Its later versions and an extension's spelling count too.
  constexpr bool is(auto... stems) const {
    return (std::string_view(text.data()).starts_with(stems) || ...);
  }

  std::array<char, Size> text{};
};

template <Name Function>
constinit collector::LibraryName kept_name{Function.text.data()};

/// Records the call when it goes out of scope.
struct Call {
  explicit Call(collector::LibraryName& called) : name(called) {
    event.time.start = Nanos(collector::gpuprof_event_time());
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    event = collector::record_call<kVulkanCall>(name, event);
    if (event.event_class == GraphicsClass::kVulkanLabel)
      collector::record_event<kVulkanLabel>(event);
  }

  StringId name_id() { return id_at<StringId>(collector::gpuprof_name_id(&name)); }

  collector::LibraryName& name;
  GraphicsEvent event{.time = {}, .event_class = GraphicsClass::kVulkanCall};
};

void collect_times(Device& device) {
  guarded([&] { device.queues.for_each([](Queue& queue) { queue.collect(); }); });
}

auto& objects_like(Device& device, VkQueue /*handle*/) { return device.queues; }
auto& objects_like(Device& device, VkCommandBuffer /*handle*/) { return device.buffers; }

const char* text_of(const VkDebugUtilsLabelEXT* label) { return label->pLabelName; }
const char* text_of(const VkDebugMarkerMarkerInfoEXT* marker) { return marker->pMarkerName; }

template <Name Function>
void label(Device& device, auto handle, auto... info) {
  auto* owner = objects_like(device, handle).find(handle);
  if (owner == nullptr) return;
  Call call(kept_name<Function>);
  GraphicsEvent& event = call.event;
  event.event_class = GraphicsClass::kVulkanLabel;
  event.context = owner->number();
  if constexpr (sizeof...(info) == 0) {
    event.correlation = owner->end_label();
  } else {
    const char* text = text_of(info...) != nullptr ? text_of(info...) : "";
    event.text = id_at<StringId>(collector::gpuprof_label_id(text, std::strlen(text)));
    event.correlation = Function.is("vkCmdBegin", "vkQueueBegin", "vkCmdDebugMarkerBegin")
                            ? owner->begin_label(call.name_id(), event.text)
                            : collector::gpuprof_next_correlation();
  }
}

template <class Info>
VkResult submit(Device& device, Call& call, Queue::Submit<Info> next, VkQueue handle,
                uint32_t count, const Info* batches, VkFence fence) {
  Queue* queue = device.queues.find(handle);
  if (queue == nullptr) return next(handle, count, batches, fence);
  call.event.thread = id_at<ThreadId>(collector::gpuprof_thread_id());
  call.event.name = call.name_id();
  call.event.correlation = collector::gpuprof_next_correlation();
  call.event.context = queue->number();
  return queue->submit(next, call.event, handle, std::span(batches, count), fence);
}

/// A swapchain is made anew when its window changes size, so frames go by the surface.
VkResult present(Device& device, collector::LibraryName& name, VkQueue queue,
                 const VkPresentInfoKHR* info) {
  const VkSurfaceKHR* handle = device.surfaces.find(info->pSwapchains[0]);
  collector::Surface& surface =
      surface_of(handle != nullptr ? std::bit_cast<uint64_t>(*handle) : 0);
  collector::gpuprof_before_present(&surface);
  VkResult result = VK_SUCCESS;
  {
    Call call(name);
    call.event.surface = surface.number;
    call.event.frame = surface.presents;
    result = device.next.vkQueuePresentKHR(queue, info);
    call.event.cpu_time = collector::gpuprof_thread_cpu_time();
  }
  collector::gpuprof_after_present(&surface);
  collect_times(device);
  return result;
}

template <class Info>
VkResult create_pipelines(Device& device, Call& call, auto next, VkDevice handle,
                          VkPipelineCache cache, uint32_t count, const Info* infos, auto... rest) {
  const PipelineFeedback feedback(device, std::span(infos, count));
  const VkResult result = next(handle, cache, count, feedback.infos(), rest...);
  if (result == VK_SUCCESS) call.event.id = feedback.record();
  return result;
}

void destroy_device(VkDevice handle, const VkAllocationCallbacks* allocator) {
  const std::unique_ptr<Device> device = devices.remove(handle);
  device->queues.for_each([](Queue& queue) { queue.destroy(); });
  device->queries.destroy();
  device->next.vkDestroyDevice(handle, allocator);
}

VkSubpassContents contents_of(VkSubpassContents contents) { return contents; }
VkSubpassContents contents_of(const VkSubpassBeginInfo* info) { return info->contents; }

void note_pass(Device& device, const VkRenderPassCreateInfo& info) {
  const auto* views = find_in_chain<VkRenderPassMultiviewCreateInfo>(
      info.pNext, VK_STRUCTURE_TYPE_RENDER_PASS_MULTIVIEW_CREATE_INFO);
  for (uint32_t i = 0; views != nullptr && i < views->subpassCount; ++i)
    note_views(device, views->pViewMasks[i]);
}
void note_pass(Device& device, const VkRenderPassCreateInfo2& info) {
  for (uint32_t i = 0; i < info.subpassCount; ++i) note_views(device, info.pSubpasses[i].viewMask);
}

/// Keeps up with the state of a command buffer.
template <Name Function>
void follow_buffer(CommandBuffer& buffer, const auto& arguments) {
  if constexpr (Function.is("vkBeginCommandBuffer")) buffer.begin(*get<0>(arguments));
  if constexpr (Function.is("vkEndCommandBuffer")) buffer.end();
  if constexpr (Function.is("vkCmdBeginRenderPass"))
    buffer.enter_subpass(contents_of(get<1>(arguments)));
  if constexpr (Function.is("vkCmdNextSubpass"))
    buffer.enter_subpass(contents_of(get<0>(arguments)));
  if constexpr (Function.is("vkCmdBeginRendering")) buffer.begin_rendering(*get<0>(arguments));
  if constexpr (Function.is("vkCmdEndRender")) buffer.end_rendering();
  if constexpr (Function.is("vkCmdExecuteCommands"))
    buffer.execute({get<1>(arguments), get<0>(arguments)});
}

/// Before the driver frees a handle, as another thread may then get the same one.
template <Name Function>
void forget(Device& device, const auto& arguments) {
  if constexpr (Function.is("vkFreeCommandBuffers")) {
    for (VkCommandBuffer buffer : std::span(get<2>(arguments), get<1>(arguments)))
      device.buffers.erase(buffer);
  } else if constexpr (Function.is("vkDestroyCommandPool")) {
    device.buffers.erase_if([&](auto& buffer) { return buffer.pool() == get<0>(arguments); });
    device.pools.erase(get<0>(arguments));
  } else if constexpr (Function.is("vkDestroySwapchain")) {
    device.surfaces.erase(get<0>(arguments));
  }
}

/// After a call that has worked.
template <Name Function>
void remember(Device& device, const auto& arguments) {
  if constexpr (Function.is("vkCreateCommandPool")) {
    const VkCommandPoolCreateInfo& info = *get<0>(arguments);
    device.pools.add(*get<2>(arguments)).can_time =
        device.can_time(info.queueFamilyIndex) &&
        (info.flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT) == 0;
  } else if constexpr (Function.is("vkAllocateCommandBuffers")) {
    const VkCommandBufferAllocateInfo& info = *get<0>(arguments);
    for (VkCommandBuffer buffer : std::span(get<1>(arguments), info.commandBufferCount))
      device.buffers.add(buffer, device, buffer, info);
  } else if constexpr (Function.is("vkGetDeviceQueue2")) {
    device.queues.add(*get<1>(arguments), device, get<0>(arguments)->queueFamilyIndex);
  } else if constexpr (Function.is("vkGetDeviceQueue")) {
    device.queues.add(*get<2>(arguments), device, get<0>(arguments));
  } else if constexpr (Function.is("vkCreateRenderPass")) {
    note_pass(device, *get<0>(arguments));
  } else if constexpr (Function.is("vkCreateSwapchain")) {
    device.surfaces.add(*get<2>(arguments), get<0>(arguments)->surface);
  } else if constexpr (Function.is("vkWaitForFences", "vkWaitSemaphores", "vkQueueWaitIdle",
                                   "vkDeviceWaitIdle", "vkGetFenceStatus",
                                   "vkGetSemaphoreCounterValue")) {
    collect_times(device);
  }
}

template <Name Function, auto Next, class Signature>
struct Wrapper;

template <Name Function, auto Next, class Result, class Handle, class... Parameters>
struct Wrapper<Function, Next, Result (*)(Handle, Parameters...)> {
  static Result call(Handle handle, Parameters... arguments) {
    if constexpr (Function.is("vkDestroyDevice")) {
      if (handle == VK_NULL_HANDLE) return;
    }
    Device& device = *devices.find(handle);
    const auto next = device.next.*Next;
    if constexpr (std::string_view(Function.text.data()).find("Debug") != std::string_view::npos) {
      if (collector::gpuprof_graphics_settings()->has_vulkan_labels)
        guarded([&] { label<Function>(device, handle, arguments...); });
      if (next != nullptr) next(handle, arguments...);
    } else if constexpr (Function.is("vkQueuePresent")) {
      return present(device, kept_name<Function>, handle, arguments...);
    } else if constexpr (Function.is("vkQueueSubmit")) {
      Call call(kept_name<Function>);
      return submit(device, call, next, handle, arguments...);
    } else if constexpr (Function.is("vkCreateGraphicsPipelines", "vkCreateComputePipelines")) {
      Call call(kept_name<Function>);
      return create_pipelines(device, call, next, handle, arguments...);
    } else if constexpr (Function.is("vkDestroyDevice")) {
      const Call call(kept_name<Function>);
      destroy_device(handle, arguments...);
    } else {
      return plain(device, handle, arguments...);
    }
  }

  static Result plain(Device& device, Handle handle, Parameters... arguments) {
    const std::tuple all(arguments...);
    if constexpr (Function.is("vkBeginCommandBuffer", "vkEndCommandBuffer", "vkCmdBeginRender",
                              "vkCmdNextSubpass", "vkCmdEndRender", "vkCmdExecuteCommands")) {
      if (CommandBuffer* buffer = device.buffers.find(handle))
        guarded([&] { follow_buffer<Function>(*buffer, all); });
    }
    forget<Function>(device, all);
    const auto timed = [&] {
      const Call call(kept_name<Function>);
      return (device.next.*Next)(handle, arguments...);
    };
    if constexpr (std::is_void_v<Result>) {
      timed();
      guarded([&] { remember<Function>(device, all); });
    } else {
      const Result result = timed();
      if (result == Result{}) guarded([&] { remember<Function>(device, all); });
      return result;
    }
  }
};

struct Entry {
  std::string_view name;
  PFN_vkVoidFunction wrapper;
};

}  // namespace

PFN_vkVoidFunction find_wrapper(const char* name) {
#define GPUPROF_FUNCTION(name) \
  Entry{#name,                 \
        reinterpret_cast<PFN_vkVoidFunction>(&Wrapper<#name, &Dispatch::name, PFN_##name>::call)},
  // In order of name.
  static const auto kEntries = std::to_array<Entry>({
#include "vulkan.inc"
  });
#undef GPUPROF_FUNCTION
  const auto* entry = std::ranges::lower_bound(kEntries, std::string_view(name), {}, &Entry::name);
  return entry != kEntries.end() && entry->name == name ? entry->wrapper : nullptr;
}

}  // namespace gpuprof::hooks::vulkan
