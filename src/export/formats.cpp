#include "export/formats.h"

#include "base/error.h"
#include "export/chrome_json.h"

namespace gpuprof {

const ExportFormat& find_export_format(std::string_view name) {
  static constexpr ExportFormat kJson{"json", ".json", write_chrome_json};
  if (name != kJson.name) fail("unknown export type '{}'; use json", name);
  return kJson;
}

}  // namespace gpuprof
