#include "output/timeline/payload_text.h"

#include <fmt/format.h>

#include "base/text.h"
#include "model/payload_strings.h"

namespace gpuprof::output {

std::string payload_text(const Analysis& analysis, const Range& range) {
  const Trace& trace = analysis.trace();
  const std::string_view json = trace.strings[range.json];
  return replace_string_references(json, [&](std::string& out, int64_t id) {
    const std::string_view text = trace.strings[id_at<StringId>(id)];
    const Range* first = analysis.first_payload_uses().find(id_at<StringId>(id));
    if (first->row == range.row) return append_json_string(out, text);
    size_t shown = std::min<size_t>(text.size(), 40);
    while (shown > 0 && shown < text.size() && utf8_sequence_length(text.substr(shown)) == 0)
      --shown;
    append_json_string(out, fmt::format("{}… [in full in the event at {} ns]",
                                        text.substr(0, shown), first->time.start.count()));
  });
}

}  // namespace gpuprof::output
