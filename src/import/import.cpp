#include "import/import.h"

#include <fcntl.h>

#include <filesystem>

#include "base/error.h"
#include "store/file_format.h"
#include "store/trace_reader.h"

namespace gpuprof {

Trace load_trace(const std::string& path, Parts parts) {
  std::string head(sqlite_format::kMagic.size(), '\0');
  head.resize(File::open(path, O_RDONLY).read_at(head.data(), head.size(), 0));
  if (head.empty()) fail("{} is empty; copy or record it again", path);
  if (head != sqlite_format::kMagic) fail("{} is not a trace", path);
  const SqliteFile file(path);
  if (!has_trace_schema(file)) fail("{} is an SQLite database, but not a trace", path);
  return read_trace(file, parts);
}

std::optional<std::string> newest_trace_in(const std::string& folder) {
  std::optional<std::pair<std::filesystem::file_time_type, std::string>> newest;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".sqlite") newest = std::max(newest, std::optional(std::pair(entry.last_write_time(), entry.path().filename().string())));
  }
  return newest ? std::optional(newest->second) : std::nullopt;
}

}  // namespace gpuprof
