// How GPUs are connected. "nvlinks" has the far end of each link: a GPU's number, "switch" or
// "down". "ancestors", "p2p_read" and "p2p_write" have NVML's value for each GPU in turn. "cpus"
// and "numa_nodes" list the nearest.

#include <algorithm>
#include <climits>

#include "machine.h"

using namespace nvml_double;

namespace {

std::string far_end(const Section& gpu, unsigned link) {
  require(link < NVML_NVLINK_MAX_LINKS);
  const auto ends = split(gpu.text("nvlinks"), ',');
  require(link < ends.size());
  return ends[link];
}

template <class T>
nvmlReturn_t answer_for_pair(nvmlDevice_t from, nvmlDevice_t to, const std::string& key, T* out) {
  return call(from, [&](const Section& gpu) {
    section_of(to);
    store(out, gpu.numbers(key).at(to->index));
  });
}

nvmlReturn_t answer_mask(nvmlDevice_t device, const std::string& key, unsigned words,
                         unsigned long* mask) {
  constexpr unsigned kBits = sizeof *mask * CHAR_BIT;
  return call(device, [&](const Section& gpu) {
    require(mask != nullptr && words > 0);
    std::fill_n(mask, words, 0);
    for (const auto bit : gpu.numbers(key)) {
      if (bit / kBits < words) mask[bit / kBits] |= 1UL << (bit % kBits);
    }
  });
}

}  // namespace

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t* state) {
  return call(device,
              [&](const Section& gpu) { store(state, far_end(gpu, link) == "down" ? 0 : 1); });
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t* type) {
  return call(device, [&](const Section& gpu) {
    const std::string end = far_end(gpu, link);
    require(end != "down", NVML_ERROR_NOT_SUPPORTED);
    store(type, end == "switch" ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU);
  });
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t* pci) {
  return call(device, [&](const Section& gpu) {
    require(pci != nullptr);
    // "switch" and "down" have no section, so they are not supported.
    *pci = pci_info(Section(far_end(gpu, link)));
  });
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t from, nvmlDevice_t to,
                                                 nvmlGpuTopologyLevel_t* level) {
  return answer_for_pair(from, to, "ancestors", level);
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t from, nvmlDevice_t to,
                                    nvmlGpuP2PCapsIndex_t capability, nvmlGpuP2PStatus_t* status) {
  if (capability > NVML_P2P_CAPS_INDEX_WRITE) return NVML_ERROR_INVALID_ARGUMENT;
  return answer_for_pair(from, to,
                         capability == NVML_P2P_CAPS_INDEX_READ ? "p2p_read" : "p2p_write", status);
}

nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t device, unsigned words, unsigned long* mask) {
  return answer_mask(device, "cpus", words, mask);
}

nvmlReturn_t nvmlDeviceGetMemoryAffinity(nvmlDevice_t device, unsigned words, unsigned long* mask,
                                         nvmlAffinityScope_t /*scope*/) {
  return answer_mask(device, "numa_nodes", words, mask);
}

nvmlReturn_t nvmlDeviceGetNumaNodeId(nvmlDevice_t device, unsigned* node) {
  return answer(device, "own_numa_node", node);
}
