#include "machine/monitor/smi_fields.h"

#include "base/error.h"
#include "base/text.h"
#include "machine/monitor/smi_readers.h"

namespace gpuprof::machine {
namespace {

SmiValue read_process_name(const SmiSubject& row) {
  const auto name = process_name(row.nvml, row.process->pid);
  return name ? smi::as_text(*name) : smi::missing(NVML_ERROR_NOT_FOUND);
}

SmiValue read_process_memory(const SmiSubject& row) {
  const auto& bytes = row.process->memory_bytes;
  return bytes ? smi::as_mebibytes(*bytes) : smi::missing(NVML_ERROR_NOT_SUPPORTED);
}

}  // namespace

const SmiFields& compute_app_fields() {
  const auto of_gpu = [](const char* name) {
    return SmiField{{name}, find_field(gpu_fields(), name).read};
  };
  static const SmiFields fields = {
      of_gpu("timestamp"),
      of_gpu("gpu_name"),
      of_gpu("gpu_bus_id"),
      of_gpu("gpu_serial"),
      of_gpu("gpu_uuid"),
      {{"pid"}, [](const SmiSubject& row) { return smi::as_number(row.process->pid); }},
      {{"process_name", "name"}, read_process_name},
      {{"used_gpu_memory", "used_memory"}, read_process_memory, "MiB"},
  };
  return fields;
}

const SmiField& find_field(const SmiFields& fields, std::string_view name) {
  std::vector<std::string> known;
  for (const SmiField& field : fields) {
    if (std::ranges::find(field.names, name) != field.names.end()) return field;
    known.push_back(field.names.front());
  }
  fail("there is no field '{}'; the fields are {}{}", name, join(known, ", "),
       suggestion(name, known));
}

}  // namespace gpuprof::machine
