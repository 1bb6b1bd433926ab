#include "record/python/python_facts.h"

#include "base/bytes.h"
#include "model/names/python_label.h"

namespace gpuprof::record {

bool PythonFacts::define(uint32_t process, std::string_view record, StringPool& strings) try {
  if (spool::type_of(record) == spool::RecordType::kPythonInterpreter) {
    const auto given = first_value<cpython::InterpreterRecord>(record);
    if (cpython::layout_of(given.minor) == nullptr) return false;
    interpreters_.push_back({process, given});
    return true;
  }
  take_value<spool::RecordHeader>(record);
  const auto stack = first_value<PythonStackDefinition>(record);
  if (stack.caller > nodes_.size()) return false;
  const Node added{stack.caller, stack.line, strings.intern(stack.function),
                   strings.intern(stack.file)};
  if (nodes_.insert(added) == labels_.size())
    labels_.push_back(strings.intern(python_label(stack.function, stack.file, stack.line)));
  return true;
} catch (const Error&) {
  return false;
}

uint32_t PythonFacts::find(uint32_t caller, const cpython::FrameText& frame,
                           const StringPool& strings) const {
  const auto index =
      nodes_.find({caller, frame.line, strings.find(frame.function), strings.find(frame.file)});
  return index ? *index + 1 : 0;
}

}  // namespace gpuprof::record
