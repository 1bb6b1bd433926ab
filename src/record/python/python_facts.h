#pragma once

#include <vector>

#include "base/containers/string_pool.h"
#include "events/python.h"
#include "inject/cpython/shared_state.h"

namespace gpuprof::record {

/// A stack is its innermost frame and its caller's stack. Stacks are numbered from 1.
struct PythonStackDefinition {
  /// Zero for an outermost frame.
  uint32_t caller = 0;
  uint32_t line = 0;
  std::string function;
  std::string file;

  void serialize(auto& archive) { archive(caller, line, function, file); }
};

/// The interpreters of the run, and the tree of their stacks. It is part of the catalog.
class PythonFacts {
 public:
  struct Interpreter {
    /// The serial.
    uint32_t process;
    cpython::InterpreterRecord record;
  };

  struct Node {
    uint32_t caller;
    uint32_t line;
    StringId function;
    StringId file;
  };

  /// False if the record is damaged.
  bool define(uint32_t process, std::string_view record, StringPool& strings);

  /// In the order in which they started.
  const std::vector<Interpreter>& interpreters() const { return interpreters_; }

  /// Zero if it has not been defined.
  uint32_t find(uint32_t caller, const cpython::FrameText& frame, const StringPool& strings) const;
  size_t stack_count() const { return nodes_.size(); }
  const Node& node(uint32_t stack) const { return nodes_[stack - 1]; }
  /// Its innermost frame, as "load (data.py:12)".
  StringId label(uint32_t stack) const { return labels_[stack - 1]; }

 private:
  std::vector<Interpreter> interpreters_;
  DenseIndex<Node> nodes_;
  std::vector<StringId> labels_;
};

}  // namespace gpuprof::record
