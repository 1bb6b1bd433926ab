#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace gpuprof {

/// The name of a Python sample whose innermost frame is this, as "load (data.py:12)".
inline std::string python_label(std::string_view function, std::string_view path, uint32_t line) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  return line != 0 ? fmt::format("{} ({}:{})", function, file, line)
                   : fmt::format("{} ({})", function, file);
}

}  // namespace gpuprof
