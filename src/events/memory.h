#pragma once

// Allocations, and faults on unified memory.

#include "events/cuda_enums.h"
#include "events/kind.h"

namespace gpuprof {

struct MemoryEvent {
  Interval time;
  Correlation correlation{};
  ProcessId process{};
  /// kNone for host memory.
  GpuId gpu{};
  uint32_t device = 0;
  uint32_t context = 0;
  uint32_t stream_number = 0;
  /// Of a static variable.
  StringId name{};
  uint64_t address = 0;
  uint64_t instruction = 0;
  int64_t bytes = 0;
  MemoryKind kind = MemoryKind::kUnknown;
  uint8_t operation = 0;

  static constexpr uint8_t kFree = 1;
  bool is_free() const { return operation == kFree; }
};

inline constexpr std::array kMemoryEventFields = {
    start_column(),
    kNoEnd,
    column(&MemoryEvent::process, "globalPid"),
    column(&MemoryEvent::device, "deviceId").as(Role::kDevice),
    column(&MemoryEvent::gpu),
    column(&MemoryEvent::context, "contextId").as(Role::kContext).only_stored(),
    column(&MemoryEvent::address, "address"),
    column(&MemoryEvent::instruction, "pc").only_stored(),
    column(&MemoryEvent::bytes, "bytes").as(Role::kAmount),
    column(&MemoryEvent::kind, "memKind").labelled(kMemoryKinds),
    column(&MemoryEvent::operation, "memoryOperationType"),
    column(&MemoryEvent::name, "name").stored_as(Storage::kText).null_if(0),
    column(&MemoryEvent::correlation, "correlationId").null_if(0),
    column(&MemoryEvent::stream_number, "streamId").null_if(0).only_stored(),
};

inline constexpr Kind kMemoryEvent{.name = "allocations",
                                   .table = "CUDA_GPU_MEMORY_USAGE_EVENTS",
                                   .fields = kMemoryEventFields,
                                   .shape = Shape::kAttachment,
                                   .noun = {"memory event"},
                                   .flag = {"--cuda-memory-usage", "Record allocations and frees"}};

struct PageFault {
  Interval time;
  ProcessId process{};
  /// kNone for the CPU.
  GpuId gpu = kNone<GpuId>;
  uint32_t device = 0;
  /// As in ENUM_CUDA_UNIF_MEM_ACCESS_TYPE.
  uint32_t access = 0;
  uint64_t address = 0;
  uint64_t instruction = 0;
  int64_t count = 1;
};

inline constexpr std::array kCpuFaultFields = {
    start_column(),
    kNoEnd,
    column(&PageFault::process, "globalPid"),
    column(&PageFault::address, "address"),
    column(&PageFault::instruction, "originalFaultPc").null_if(0).only_stored(),
    spare("CpuInstruction", Role::kString).required(),
    spare("module", Role::kString).required(),
    spare("unresolvedFaultPc").always(1),
    spare("sourceFile", Role::kString),
    spare("sourceLine"),
};

inline constexpr Kind kCpuFault{
    .name = "cpu_page_faults",
    .table = "CUDA_UM_CPU_PAGE_FAULT_EVENTS",
    .fields = kCpuFaultFields,
    .shape = Shape::kAttachment,
    .noun = kMemoryEvent.noun,
    .flag = {"--cuda-um-cpu-page-faults",
             "Record unified memory's migrations, and its faults on the CPU"}};

inline constexpr std::array kGpuFaultFields = {
    start_column(),
    end_column().or_else("start"),
    column(&PageFault::process, "globalPid"),
    column(&PageFault::device, "deviceId").as(Role::kDevice),
    column(&PageFault::gpu),
    column(&PageFault::address, "address"),
    column(&PageFault::count, "numberOfPageFaults").as(Role::kAmount).by_default(1),
    column(&PageFault::access, "faultAccessType"),
};

inline constexpr Kind kGpuFault{
    .name = "gpu_page_faults",
    .table = "CUDA_UM_GPU_PAGE_FAULT_EVENTS",
    .fields = kGpuFaultFields,
    .shape = Shape::kAttachment,
    .noun = kMemoryEvent.noun,
    .flag = {"--cuda-um-gpu-page-faults", "The same, with its faults on the GPU"}};

}  // namespace gpuprof
