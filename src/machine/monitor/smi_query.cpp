#include "machine/monitor/smi_query.h"

#include "base/text.h"

namespace gpuprof::machine {
namespace {

std::string csv_row(const SmiQuery& query, bool has_units, const SmiSubject& subject) {
  std::vector<std::string> cells;
  for (const SmiField* field : query.fields) {
    const SmiValue value = field->read(subject);
    std::string& cell = cells.emplace_back(printable(value.text));
    // nvidia-smi quotes nothing, so its readers split at every comma.
    for (size_t at = 0; (at = cell.find(',', at)) != std::string::npos;)
      cell.replace(at, 1, "\\x2c");
    if (has_units && value.kind != SmiValue::Kind::kMissing && !field->unit.empty())
      cell += " " + field->unit;
  }
  return join(cells, ", ");
}

/// Numbers keep nvidia-smi's spelling, such as 350.50.
std::string json_row(const SmiQuery& query, const SmiSubject& subject) {
  std::vector<std::string> members;
  for (const SmiField* field : query.fields) {
    const SmiValue value = field->read(subject);
    std::string& member = members.emplace_back('"' + field->names.front() + "\":");
    if (value.kind == SmiValue::Kind::kText) {
      append_json_string(member, value.text);
    } else {
      member += value.kind == SmiValue::Kind::kNumber ? value.text : "null";
    }
  }
  return '{' + join(members, ",") + '}';
}

}  // namespace

std::string query_header(const SmiQuery& query, const LineFormat& format) {
  if (format.is_json || !format.has_header) return "";
  std::vector<std::string> titles;
  titles.reserve(query.fields.size());
  for (const SmiField* field : query.fields)
    titles.push_back(field->names.front() + (field->unit.empty() ? "" : " [" + field->unit + "]"));
  return join(titles, ", ") + '\n';
}

std::string query_rows(const SmiQuery& query, const LineFormat& format, const Nvml& nvml,
                       const std::vector<Nvml::Device>& devices) {
  std::string text;
  const auto add = [&](const SmiSubject& subject) {
    text += format.is_json ? json_row(query, subject) : csv_row(query, format.has_units, subject);
    text += '\n';
  };
  for (const Nvml::Device& device : devices) {
    const WallTime time = std::chrono::system_clock::now();
    if (!query.lists_processes) {
      add({nvml, device, time});
    } else if (device.handle != nullptr) {
      const auto processes = ProcessWatcher(nvml, device.handle).look();
      if (!processes) continue;
      for (const GpuProcess& process : *processes) {
        if (process.is_compute) add({nvml, device, time, &process});
      }
    }
  }
  return text;
}

}  // namespace gpuprof::machine
