// Starting the library, and finding and naming devices.

#include <chrono>
#include <thread>

#include "machine.h"

using namespace nvml_double;

namespace {

std::string instance_section(const std::string& gpu, unsigned index) {
  return gpu + "/" + std::to_string(index);
}

unsigned instance_slots(const Section& gpu) {
  return gpu.has("mig_slots") ? gpu.number("mig_slots") : 0;
}

/// The key "handle" holds the error of a GPU that is counted but cannot be opened.
void give_handle(const std::string& section, nvmlDevice_t* device) {
  require(device != nullptr);
  if (Section(section).has("handle")) Section(section).text("handle");
  *device = handle_of(section);
}

}  // namespace

nvmlReturn_t nvmlInit_v2() {
  return call_uninitialized([] {
    const Section system = system_section();
    require(system.has("count"), NVML_ERROR_DRIVER_NOT_LOADED);
    if (system.has("init_delay_ms"))
      std::this_thread::sleep_for(std::chrono::milliseconds(system.number("init_delay_ms")));
    if (system.has("init")) system.text("init");
    count_initialization(1);
  });
}

nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) { return nvmlInit_v2(); }

nvmlReturn_t nvmlShutdown() {
  return call([] { count_initialization(-1); });
}

const char* nvmlErrorString(nvmlReturn_t result) {
  switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NO_PERMISSION: return "Insufficient Permissions";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_GPU_IS_LOST: return "GPU is lost";
    default: return "Unknown Error";
  }
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  return call([&] { store_text(version, length, system_section().text("driver_version")); });
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return call([&] { store(version, system_section().number("cuda_version")); });
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) {
  return nvmlSystemGetCudaDriverVersion_v2(version);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  return call([&] { store(count, system_section().number("count")); });
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return call([&] {
    require(index < system_section().number("count"));
    give_handle(std::to_string(index), device);
  });
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  return call([&] {
    require(uuid != nullptr);
    for (unsigned index = 0; index < system_section().number("count"); ++index) {
      std::vector<Section> sections = {Section(std::to_string(index))};
      for (unsigned slot = 0; slot < instance_slots(sections[0]); ++slot)
        sections.emplace_back(instance_section(sections[0].name(), slot));
      for (const Section& section : sections) {
        if (section.has("uuid") && section.text("uuid") == uuid)
          return give_handle(section.name(), device);
      }
    }
    refuse(NVML_ERROR_NOT_FOUND);
  });
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  return call(device, [&](const Section& /*gpu*/) { store(index, device->index); });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length) {
  return answer_text(device, "name", name, length);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  return answer_text(device, "uuid", uuid, length);
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char* serial, unsigned length) {
  return answer_text(device, "serial", serial, length);
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char* version, unsigned length) {
  return answer_text(device, "vbios_version", version, length);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  return answer(device, "compute_capability", major, minor);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  return call(device, [&](const Section& gpu) {
    require(pci != nullptr);
    *pci = pci_info(gpu);
  });
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  return answer(device, "mig_mode", current, pending);
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned* count) {
  return call(device, [&](const Section& gpu) { store(count, instance_slots(gpu)); });
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t* instance) {
  return call(device, [&](const Section& gpu) {
    require(instance_slots(gpu) > 0, NVML_ERROR_NOT_SUPPORTED);
    require(index < instance_slots(gpu));
    const Section section(instance_section(gpu.name(), index));
    require(section.has("uuid"), NVML_ERROR_NOT_FOUND);
    give_handle(section.name(), instance);
  });
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned* is_instance) {
  return call(device, [&](const Section& gpu) {
    store(is_instance, gpu.name() == std::to_string(device->index) ? 0 : 1);
  });
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t instance,
                                                          nvmlDevice_t* device) {
  return call(instance, [&](const Section& gpu) {
    require(gpu.name() != std::to_string(instance->index));
    give_handle(std::to_string(instance->index), device);
  });
}
