#pragma once

#include <string>
#include <string_view>

namespace gpuprof {

/// The terminal cells that printable text takes.
size_t display_width(std::string_view text);

/// Cuts printable text to `width` cells, ending in an ellipsis.
std::string clip_to_width(std::string_view text, size_t width);

/// Printable lines of at most `width` cells, broken at spaces, each after its lead.
std::string wrap_text(std::string_view text, size_t width, std::string_view first_lead = {},
                      std::string_view lead = {});

}  // namespace gpuprof
