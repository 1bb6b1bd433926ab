#pragma once

#include "base/json/json_cursor.h"
#include "base/json/json_numbers.h"
#include "base/text/text.h"
#include "events/gpu_work.h"
#include "storage/import/kineto/kineto_arguments.h"

namespace gpuprof::storage {

/// The fields of one event, as they stand in the text. Those that it lacks are empty.
struct RawEvent {
  std::string_view phase, category, name, pid, tid, start, duration, id;
  std::string_view argument_name, correlation, device, context, stream, bytes, registers,
      shared_bytes, graph, graph_node;
  std::string_view memory_device, memory_device_type, memory_allocated, memory_reserved,
      memory_address, memory_bytes;
  std::string_view collective, sequence, forward_thread, waited_stream, waited_record, waited_event;
  Dimensions grid{};
  Dimensions block{};
};

class EventParser {
 public:
  /// The result is valid until the next call.
  const RawEvent& parse(JsonCursor& cursor);

  /// Of the last event, if it is an operator or a collective.
  OperatorArguments arguments;

 private:
  void clear();

  RawEvent event_;
  /// The fields that its arguments have set. Clearing all took a sixth of the parse.
  std::vector<std::string_view RawEvent::*> set_;
};

inline bool is_operator(std::string_view category) {
  return is_literally(category, "cpu_op") || is_literally(category, "user_annotation") ||
         is_literally(category, "Operator");
}

/// Tools that rewrite a trace may turn 7 into 7.0.
std::optional<int64_t> any_whole_number(std::string_view text);

/// The same, and quick for the usual.
[[gnu::always_inline]] inline std::optional<int64_t> whole_number(std::string_view text) {
  constexpr size_t kSafeDigits = 18;
  if (text.empty()) return std::nullopt;
  if (text.size() > kSafeDigits) return any_whole_number(text);
  int64_t value = 0;
  for (const char digit : text) {
    if (!is_digit(digit)) return any_whole_number(text);
    value = value * 10 + (digit - '0');
  }
  return value;
}
inline int64_t integer_in(std::string_view text) { return whole_number(text).value_or(0); }
inline uint32_t u32_in(std::string_view text) { return static_cast<uint32_t>(integer_in(text)); }

}  // namespace gpuprof::storage
