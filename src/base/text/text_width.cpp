
#include <algorithm>
#include <utility>

#include "base/text/text.h"

namespace gpuprof {
namespace {

// wcwidth() would make the output depend on the locale.
size_t cell_width(char32_t code) {
  if (code >= 0x300 && code <= 0x36F) return 0;
  const bool wide = (code >= 0x1100 && code <= 0x115F) || (code >= 0x2E80 && code <= 0xA4CF) ||
                    (code >= 0xAC00 && code <= 0xD7A3) || (code >= 0xF900 && code <= 0xFAFF) ||
                    (code >= 0xFF00 && code <= 0xFF60) || (code >= 0x1F300 && code <= 0x1FAFF) ||
                    (code >= 0x20000 && code <= 0x3FFFD);
  return wide ? 2 : 1;
}

/// The bytes of `text` that fit in `limit` cells, and the cells that they take.
std::pair<size_t, size_t> measure(std::string_view text, size_t limit) {
  size_t at = 0;
  size_t width = 0;
  while (at < text.size()) {
    const size_t length = std::max<size_t>(utf8_sequence_length(text.substr(at)), 1);
    const size_t cells = cell_width(decode_utf8(text.substr(at, length)));
    if (width + cells > limit) break;
    width += cells;
    at += length;
  }
  return {at, width};
}

}  // namespace

size_t display_width(std::string_view text) { return measure(text, SIZE_MAX).second; }

std::string clip_to_width(std::string_view text, size_t width) {
  if (measure(text, width).first == text.size()) return std::string(text);
  const std::string_view kept = text.substr(0, measure(text, std::max<size_t>(width, 1) - 1).first);
  return std::string(kept) + (kept.ends_with("…") ? "" : "…");
}

std::string wrap_text(std::string_view text, size_t width, std::string_view first_lead,
                      std::string_view lead) {
  std::string out(first_lead);
  size_t column = display_width(first_lead);
  bool is_line_empty = true;
  for (const std::string& word : split(printable(text), ' ')) {
    const size_t size = display_width(word);
    if (!is_line_empty && column + 1 + size > width) {
      out.append(1, '\n').append(lead);
      column = display_width(lead);
    } else if (!is_line_empty) {
      out += ' ';
      ++column;
    }
    out += word;
    column += size;
    is_line_empty = false;
  }
  return out + '\n';
}

}  // namespace gpuprof
