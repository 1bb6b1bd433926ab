// What the Vulkan loader needs of a layer, and the making of instances and devices.

#include <algorithm>
#include <cstring>

#include "inject/hooks/vulkan/device.h"

namespace gpuprof::hooks::vulkan {
namespace {

struct Instance {
  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(next(handle, name));
  }

  VkInstance handle = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr next = nullptr;
  uint32_t api_version = 0;
  // Looked up at once: later, the loader's end of the chain may answer with its start.
  PFN_vkDestroyInstance destroy = nullptr;
  PFN_vkEnumerateDeviceExtensionProperties list_extensions = nullptr;
  PFN_vkGetPhysicalDeviceProperties get_properties = nullptr;
  PFN_vkGetPhysicalDeviceMemoryProperties get_memory = nullptr;
  PFN_vkGetPhysicalDeviceQueueFamilyProperties get_families = nullptr;
};

constinit Owners<Instance> instances;

/// The loader's part of a create info, which each layer changes for the next.
template <class Link>
Link* find_link(const void* chain, VkStructureType type, VkLayerFunction function) {
  const Link* link = find_in_chain<Link>(chain, type);
  while (link != nullptr && link->function != function)
    link = find_in_chain<Link>(link->pNext, type);
  return const_cast<Link*>(link);
}

/// The program's extensions, and ours.
class Extensions {
 public:
  explicit Extensions(const auto& info)
      : names_(info.ppEnabledExtensionNames,
               info.ppEnabledExtensionNames + info.enabledExtensionCount) {}

  /// False if the program has it already.
  bool add(const char* name) {
    const auto is_it = [name](const char* other) { return std::strcmp(name, other) == 0; };
    if (std::ranges::any_of(names_, is_it)) return false;
    names_.push_back(name);
    return true;
  }

  auto applied_to(auto info) const {
    info.enabledExtensionCount = names_.size();
    info.ppEnabledExtensionNames = names_.data();
    return info;
  }

 private:
  std::vector<const char*> names_;
};

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkInstance* handle) try {
  auto* link = find_link<VkLayerInstanceCreateInfo>(
      info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, VK_LAYER_LINK_INFO);
  auto instance = std::make_unique<Instance>();
  instance->next = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
  link->u.pLayerInfo = link->u.pLayerInfo->pNext;
  if (info->pApplicationInfo != nullptr) instance->api_version = info->pApplicationInfo->apiVersion;
  Extensions extensions(*info);
  // Calibrated timestamps need it. The loader stands in for a driver that lacks it.
  if (instance->api_version < VK_API_VERSION_1_1 && collector::gpuprof_attach())
    extensions.add(VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME);
  const VkInstanceCreateInfo ours = extensions.applied_to(*info);
  const VkResult result =
      instance->find<PFN_vkCreateInstance>("vkCreateInstance")(&ours, allocator, handle);
  if (result != VK_SUCCESS) return result;
  instance->handle = *handle;
  const auto load = [&]<class Function>(Function& function, const char* name) {
    function = instance->find<Function>(name);
  };
  load(instance->destroy, "vkDestroyInstance");
  load(instance->list_extensions, "vkEnumerateDeviceExtensionProperties");
  load(instance->get_properties, "vkGetPhysicalDeviceProperties");
  load(instance->get_memory, "vkGetPhysicalDeviceMemoryProperties");
  load(instance->get_families, "vkGetPhysicalDeviceQueueFamilyProperties");
  instances.add(*handle, std::move(instance));
  return result;
} catch (const std::bad_alloc&) {
  return VK_ERROR_OUT_OF_HOST_MEMORY;
}

void destroy_instance(VkInstance handle, const VkAllocationCallbacks* allocator) {
  if (handle != VK_NULL_HANDLE) instances.remove(handle)->destroy(handle, allocator);
}

/// What `list(count, items)` gives.
template <class Item>
std::vector<Item> listed(auto list) {
  uint32_t count = 0;
  list(&count, nullptr);
  std::vector<Item> items(count);
  list(&count, items.data());
  return items;
}

/// Fills in what the hardware can do, and adds the extensions that tell us more.
void prepare(Device& device, const Instance& instance, VkPhysicalDevice hardware,
             const VkDeviceCreateInfo& info, Extensions& extensions) {
  VkPhysicalDeviceProperties properties{};
  instance.get_properties(hardware, &properties);
  instance.get_memory(hardware, &device.memory);
  device.timestamp_period = properties.limits.timestampPeriod;
  if (std::string_view(properties.deviceName).starts_with("llvmpipe")) device.stamps_per_time = 2;
  const auto offered = listed<VkExtensionProperties>([&](uint32_t* count, auto items) {
    instance.list_extensions(hardware, nullptr, count, items);
  });
  const auto offers = [&](const char* name) {
    return std::ranges::any_of(
        offered, [name](auto& one) { return std::strcmp(one.extensionName, name) == 0; });
  };
  device.has_pipeline_feedback = offers(VK_EXT_PIPELINE_CREATION_FEEDBACK_EXTENSION_NAME);
  if (device.has_pipeline_feedback)
    extensions.add(VK_EXT_PIPELINE_CREATION_FEEDBACK_EXTENSION_NAME);

  // The GPUs of a group each have a clock of their own.
  const auto* group = find_in_chain<VkDeviceGroupDeviceCreateInfo>(
      info.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
  if (collector::gpuprof_graphics_settings()->vulkan_workloads == spool::VulkanWorkloads::kNone ||
      (group != nullptr && group->physicalDeviceCount > 1) || !(device.timestamp_period > 0))
    return;
  // Queries can be reset and copied only on a queue that draws or computes.
  for (const auto& family : listed<VkQueueFamilyProperties>(
           [&](uint32_t*count, auto items) { instance.get_families(hardware, count, items); })) {
    const bool is_able = (family.queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)) != 0;
    device.timestamp_bits.push_back(is_able ? family.timestampValidBits : 0);
  }
  if (offers(VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME)) {
    device.hides_calibration = extensions.add(VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME);
  } else {
    collector::gpuprof_warn("no-gpu-calibration",
                            "has a Vulkan device without VK_EXT_calibrated_timestamps, so its "
                            "workloads have true lengths but may be shown too early");
  }
}

void load_functions(Device& device, const Instance& instance) {
  const auto load = [&]<class Function>(Function& function, const char* name) {
    PFN_vkVoidFunction found = device.next.vkGetDeviceProcAddr(device.handle, name);
    // These belong to an extension of the instance, and older loaders know them only there.
    if (found == nullptr && std::strstr(name, "DebugUtils") != nullptr)
      found = instance.next(instance.handle, name);
    function = reinterpret_cast<Function>(found);
  };
#define GPUPROF_FUNCTION(name) load(device.next.name, #name);
#include "vulkan.inc"
  GPUPROF_FUNCTION(vkGetBufferMemoryRequirements)
  GPUPROF_FUNCTION(vkGetCalibratedTimestampsEXT)
#undef GPUPROF_FUNCTION
}

VkResult create_device(VkPhysicalDevice hardware, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* handle) try {
  const auto link_for = [info](VkLayerFunction function) {
    return find_link<VkLayerDeviceCreateInfo>(
        info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO, function);
  };
  const Instance& instance = *instances.find(hardware);
  auto device = std::make_unique<Device>();
  VkLayerDeviceLink*& link = link_for(VK_LAYER_LINK_INFO)->u.pLayerInfo;
  const auto create = reinterpret_cast<PFN_vkCreateDevice>(
      link->pfnNextGetInstanceProcAddr(instance.handle, "vkCreateDevice"));
  device->next.vkGetDeviceProcAddr = link->pfnNextGetDeviceProcAddr;
  device->set_loader_data = link_for(VK_LOADER_DATA_CALLBACK)->u.pfnSetDeviceLoaderData;
  link = link->pNext;

  const bool is_traced = collector::gpuprof_attach();
  Extensions extensions(*info);
  if (is_traced) prepare(*device, instance, hardware, *info, extensions);
  const VkDeviceCreateInfo ours = extensions.applied_to(*info);
  const Nanos start{is_traced ? collector::gpuprof_event_time() : 0};
  const VkResult result = create(hardware, &ours, allocator, handle);
  if (static constinit collector::LibraryName name{"vkCreateDevice"}; is_traced)
    collector::record_call<kVulkanCall>(
        name, GraphicsEvent{.time = {start, start}, .event_class = GraphicsClass::kVulkanCall});
  if (result != VK_SUCCESS) return result;
  device->handle = *handle;
  load_functions(*device, instance);
  devices.add(*handle, std::move(device));
  return result;
} catch (const std::bad_alloc&) {
  return VK_ERROR_OUT_OF_HOST_MEMORY;
}

void destroy_untraced_device(VkDevice handle, const VkAllocationCallbacks* allocator) {
  if (handle != VK_NULL_HANDLE) devices.remove(handle)->next.vkDestroyDevice(handle, allocator);
}

/// What the next layer lacks stays missing, since programs probe for it. A process that starts
/// after gpuprof has gone gets no wrappers.
PFN_vkVoidFunction wrapped(const char* name, PFN_vkVoidFunction next) {
  if (!collector::gpuprof_attach())
    return std::strcmp(name, "vkDestroyDevice") == 0
               ? reinterpret_cast<PFN_vkVoidFunction>(destroy_untraced_device)
               : next;
  const PFN_vkVoidFunction ours = next != nullptr ? find_wrapper(name) : nullptr;
  return ours != nullptr ? ours : next;
}

PFN_vkVoidFunction get_device_function(VkDevice handle, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkGetDeviceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(get_device_function);
  const Device& device = *devices.find(handle);
  if (device.hides_calibration && wanted == "vkGetCalibratedTimestampsEXT") return nullptr;
  return wrapped(name, device.next.vkGetDeviceProcAddr(handle, name));
}

PFN_vkVoidFunction get_instance_function(VkInstance handle, const char* name) {
  const std::string_view wanted = name;
  const auto give = [](auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  if (wanted == "vkGetInstanceProcAddr") return give(get_instance_function);
  if (wanted == "vkGetDeviceProcAddr") return give(get_device_function);
  if (wanted == "vkCreateInstance") return give(create_instance);
  if (wanted == "vkDestroyInstance") return give(destroy_instance);
  if (wanted == "vkCreateDevice") return give(create_device);
  const Instance* instance = handle != VK_NULL_HANDLE ? instances.find(handle) : nullptr;
  return instance != nullptr ? wrapped(name, instance->next(handle, name)) : nullptr;
}

}  // namespace
}  // namespace gpuprof::hooks::vulkan

extern "C" [[gnu::visibility("default")]] VkResult vkNegotiateLoaderLayerInterfaceVersion(
    VkNegotiateLayerInterface* pVersionStruct) {  // NOLINT(readability-identifier-naming)
  pVersionStruct->loaderLayerInterfaceVersion =
      std::min(pVersionStruct->loaderLayerInterfaceVersion, 2U);
  pVersionStruct->pfnGetInstanceProcAddr = gpuprof::hooks::vulkan::get_instance_function;
  pVersionStruct->pfnGetDeviceProcAddr = gpuprof::hooks::vulkan::get_device_function;
  pVersionStruct->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}
