#include "machine/nvml/topology.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/error.h"
#include "base/text/text.h"

namespace gpuprof::machine {
namespace {

/// NVML's masks are arrays of this type. They have room for 8,192 CPUs, as Linux has.
using AffinityWord = unsigned long;  // NOLINT(google-runtime-int)
using AffinityMask = std::array<AffinityWord, 128>;

std::string list_of_bits(const AffinityMask& mask) {
  constexpr size_t kWordBits = sizeof(AffinityWord) * CHAR_BIT;
  const size_t size = mask.size() * kWordBits;
  const auto is_set = [&](size_t bit) {
    return bit < size && (mask.at(bit / kWordBits) >> (bit % kWordBits) & 1U) != 0;
  };
  std::vector<std::string> runs;
  for (size_t bit = 0; bit < size; ++bit) {
    if (!is_set(bit)) continue;
    const size_t first = bit;
    while (is_set(bit + 1)) ++bit;
    runs.push_back(first == bit ? std::to_string(bit) : fmt::format("{}-{}", first, bit));
  }
  return join(runs, ",");
}

std::string bus_id_text(const nvmlPciInfo_t& pci) {
  return fmt::format("{:08X}:{:02X}:{:02X}.0", pci.domain, pci.bus, pci.device);
}

void read_remote_device(const Nvml& nvml, nvmlDevice_t gpu, const std::vector<GpuPlace>& all,
                        NvLink& link) {
  nvmlIntNvLinkDeviceType_t type{};
  if (GPUPROF_NVML_OK(nvml, nvmlDeviceGetNvLinkRemoteDeviceType, gpu, link.number, &type))
    link.peer = type == NVML_NVLINK_DEVICE_TYPE_GPU      ? NvLink::Peer::kGpu
                : type == NVML_NVLINK_DEVICE_TYPE_SWITCH ? NvLink::Peer::kSwitch
                : type == NVML_NVLINK_DEVICE_TYPE_IBMNPU ? NvLink::Peer::kCpu
                                                         : NvLink::Peer::kUnknown;
  nvmlPciInfo_t pci{};
  if (link.peer == NvLink::Peer::kSwitch ||
      !GPUPROF_NVML_OK(nvml, nvmlDeviceGetNvLinkRemotePciInfo_v2, gpu, link.number, &pci))
    return;
  for (const GpuPlace& other : all) {
    if (other.bus_id != bus_id_text(pci)) continue;
    link.peer = NvLink::Peer::kGpu;
    link.peer_gpu = other.device.index;
  }
}

void read_nvlinks(const Nvml& nvml, const std::vector<GpuPlace>& all, GpuPlace& place) {
  nvmlDevice_t gpu = place.device.handle;
  for (unsigned number = 0; number < NVML_NVLINK_MAX_LINKS; ++number) {
    nvmlEnableState_t state{};
    const nvmlReturn_t result = GPUPROF_NVML(nvml, nvmlDeviceGetNvLinkState, gpu, number, &state);
    if (result == NVML_SUCCESS) {
      NvLink& link = place.nvlinks.emplace_back(NvLink{number, state == NVML_FEATURE_ENABLED});
      if (link.is_active) read_remote_device(nvml, gpu, all, link);
    } else if (result != NVML_ERROR_NOT_SUPPORTED && result != NVML_ERROR_INVALID_ARGUMENT) {
      // Those two only mean that there is no such link.
      place.nvlink_failure = nvml.explain(result);
    }
  }
}

/// The part of each place that connections depend on.
std::vector<GpuPlace> read_buses_and_nvlinks(const Nvml& nvml) {
  std::vector<GpuPlace> places;
  for (const Nvml::Device& device : nvml.devices()) {
    GpuPlace& place = places.emplace_back(GpuPlace{device});
    nvmlPciInfo_t pci{};
    if (device.handle == nullptr) {
      place.nvlink_failure = nvml.explain(device.status);
    } else if (GPUPROF_NVML_OK(nvml, nvmlDeviceGetPciInfo_v3, device.handle, &pci)) {
      place.bus_id = bus_id_text(pci);
    }
  }
  for (GpuPlace& place : places) {
    if (place.device.handle != nullptr) read_nvlinks(nvml, places, place);
  }
  return places;
}

/// Through NVSwitch, any two GPUs can use as many links as the poorer of them has.
size_t count_nvlinks(const GpuPlace& from, const GpuPlace& to) {
  const auto to_switches = [](const GpuPlace& place) {
    return std::ranges::count(place.nvlinks, NvLink::Peer::kSwitch, &NvLink::peer);
  };
  return std::min(to_switches(from), to_switches(to)) +
         std::ranges::count(from.nvlinks, std::optional(to.device.index), &NvLink::peer_gpu);
}

/// A newer driver can give a value that the enum cannot hold, so it must not be loaded as one.
template <class Enum>
unsigned number_of(const Enum& value) {
  static_assert(sizeof(Enum) == sizeof(unsigned));
  unsigned number = 0;
  std::memcpy(&number, &value, sizeof number);
  return number;
}

std::string read_connection(const Nvml& nvml, const GpuPlace& from, const GpuPlace& to) {
  if (const size_t count = count_nvlinks(from, to); count > 0) return fmt::format("NV{}", count);
  nvmlGpuTopologyLevel_t level{};
  // If the links cannot be read, the PCIe path may not be the one in use.
  if (!from.nvlink_failure.empty() || !to.nvlink_failure.empty() ||
      !GPUPROF_NVML_OK(nvml, nvmlDeviceGetTopologyCommonAncestor, from.device.handle,
                       to.device.handle, &level))
    return "";
  switch (number_of(level)) {
    case NVML_TOPOLOGY_INTERNAL:
    case NVML_TOPOLOGY_SINGLE: return "PIX";
    case NVML_TOPOLOGY_MULTIPLE: return "PXB";
    case NVML_TOPOLOGY_HOSTBRIDGE: return "PHB";
    case NVML_TOPOLOGY_NODE: return "NODE";
    case NVML_TOPOLOGY_SYSTEM: return "SYS";
    default: return "";
  }
}

std::string read_p2p(const Nvml& nvml, const GpuPlace& from, const GpuPlace& to,
                     nvmlGpuP2PCapsIndex_t capability) {
  // In the order of nvmlGpuP2PStatus_t.
  constexpr auto kCodes = std::to_array<const char*>({"OK", "CNS", "GNS", "TNS", "DR", "NS"});
  nvmlGpuP2PStatus_t status = NVML_P2P_STATUS_UNKNOWN;
  const nvmlReturn_t result = GPUPROF_NVML(nvml, nvmlDeviceGetP2PStatus, from.device.handle,
                                           to.device.handle, capability, &status);
  const unsigned code = number_of(status);
  return result == NVML_SUCCESS && code < kCodes.size() ? kCodes.at(code) : "";
}

std::optional<double> read_nvlink_speed(const Nvml& nvml, nvmlDevice_t gpu, unsigned link) {
  // Drivers answer one or the other.
  for (const unsigned id : {NVML_FI_DEV_NVLINK_GET_SPEED, NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON}) {
    nvmlFieldValue_t field{};
    field.fieldId = id;
    field.scopeId = link;
    if (!GPUPROF_NVML_OK(nvml, nvmlDeviceGetFieldValues, gpu, 1, &field) ||
        field.nvmlReturn != NVML_SUCCESS)
      continue;
    if (field.valueType == NVML_VALUE_TYPE_UNSIGNED_INT) return field.value.uiVal;
    if (field.valueType == NVML_VALUE_TYPE_UNSIGNED_LONG_LONG)
      return static_cast<double>(field.value.ullVal);
  }
  return std::nullopt;
}

}  // namespace

std::vector<GpuLink> read_links(const Nvml& nvml) {
  std::vector<GpuPlace> places;
  try {
    places = read_buses_and_nvlinks(nvml);
  } catch (const Error&) {
    return {};
  }
  std::vector<GpuLink> links;
  for (const GpuPlace& from : places) {
    for (const GpuPlace& to : places) {
      if (&from == &to) continue;
      GpuLink& link = links.emplace_back(GpuLink{from.device.index, to.device.index,
                                                 bare_uuid(from.device.uuid),
                                                 bare_uuid(to.device.uuid), "", "", ""});
      if (from.device.handle == nullptr || to.device.handle == nullptr) continue;
      link.connection = read_connection(nvml, from, to);
      link.p2p_read = read_p2p(nvml, from, to, NVML_P2P_CAPS_INDEX_READ);
      link.p2p_write = read_p2p(nvml, from, to, NVML_P2P_CAPS_INDEX_WRITE);
    }
  }
  return links;
}

std::vector<GpuPlace> read_places(const Nvml& nvml) {
  std::vector<GpuPlace> places = read_buses_and_nvlinks(nvml);
  for (GpuPlace& place : places) {
    nvmlDevice_t gpu = place.device.handle;
    if (gpu == nullptr) continue;
    AffinityMask cpus{};
    if (GPUPROF_NVML_OK(nvml, nvmlDeviceGetCpuAffinity, gpu, cpus.size(), cpus.data()))
      place.cpus = list_of_bits(cpus);
    AffinityMask nodes{};
    if (GPUPROF_NVML_OK(nvml, nvmlDeviceGetMemoryAffinity, gpu, nodes.size(), nodes.data(),
                        NVML_AFFINITY_SCOPE_NODE))
      place.numa_nodes = list_of_bits(nodes);
    if (unsigned node = 0; GPUPROF_NVML_OK(nvml, nvmlDeviceGetNumaNodeId, gpu, &node))
      place.own_numa_node = node;
    for (NvLink& link : place.nvlinks) {
      if (link.is_active) link.megabytes_per_second = read_nvlink_speed(nvml, gpu, link.number);
    }
    unsigned mig = 0;
    unsigned pending_mig = 0;
    if (place.nvlinks.empty() &&
        GPUPROF_NVML_OK(nvml, nvmlDeviceGetMigMode, gpu, &mig, &pending_mig) &&
        mig == NVML_DEVICE_MIG_ENABLE)
      place.nvlink_failure = "the driver does not tell in MIG mode";
  }
  return places;
}

}  // namespace gpuprof::machine
