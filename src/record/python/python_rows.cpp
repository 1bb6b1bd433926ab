#include "record/python/python_rows.h"

namespace gpuprof::record {

void PythonRows::write_frames(storage::TraceWriter& writer, const PythonFacts& facts,
                              uint32_t stack) {
  if (written_.size() <= stack / 8) written_.resize(stack / 8 + 1);
  char& bits = written_[stack / 8];
  if ((bits >> stack % 8 & 1) != 0) return;
  bits = static_cast<char>(bits | 1 << stack % 8);
  std::vector<StackFrame> frames;
  for (uint32_t at = stack; at != 0; at = facts.node(at).caller) {
    const PythonFacts::Node& node = facts.node(at);
    frames.push_back({.function = node.function, .module = node.file, .line = node.line});
  }
  write_stack(writer, kPythonFrame, CallchainId{stack}, frames);
}

bool PythonRows::write(storage::TraceWriter& writer, const Catalog& catalog,
                       const ProcessFacts& process, const Event& event, Interval time) {
  const uint32_t stack = PythonLinks::of(event).value_or(PythonLinks{}).stack;
  if (stack == 0 || stack > catalog.python().stack_count()) return false;
  write_frames(writer, catalog.python(), stack);
  const auto add = [&](auto row, StringId name) {
    row.time = time;
    row.name = name;
    row.callchain = CallchainId{stack};
    writer.add(storage::StoredRow(*event.kind, &row, process.id));
  };
  if (event.kind == &kPythonSample) {
    add(event.as<PythonSample>(), catalog.python().label(stack));
  } else {
    const auto call = event.as<PythonBacktrace>();
    const StringId name = catalog.name(index_of(call.name));
    const StringId plain = catalog.strings().find(strip_api_version(catalog.strings()[name]));
    add(call, plain != kNone<StringId> ? plain : name);
  }
  return true;
}

}  // namespace gpuprof::record
