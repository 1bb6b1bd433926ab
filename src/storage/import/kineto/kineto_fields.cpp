#include "storage/import/kineto/kineto_fields.h"

#include "model/payload_strings.h"

namespace gpuprof::storage {
namespace {

/// When an argument goes into the event's payload. Ids that differ in every event never do, and
/// what describes a collective does for its kernel too.
enum Kept : uint8_t { kOfOperator, kNever, kAlways };

struct KnownArgument {
  std::string_view key;
  std::string_view RawEvent::*field = nullptr;
  Kept kept = kOfOperator;
};

constexpr auto kKnownArguments = std::to_array<KnownArgument>({
    {"name", &RawEvent::argument_name},
    {"correlation", &RawEvent::correlation},
    {"device", &RawEvent::device},
    {"context", &RawEvent::context},
    {"stream", &RawEvent::stream},
    {"bytes", &RawEvent::bytes},
    {"registers per thread", &RawEvent::registers},
    {"shared memory", &RawEvent::shared_bytes},
    {"graph id", &RawEvent::graph},
    {"graph node id", &RawEvent::graph_node},
    {"Device Id", &RawEvent::memory_device},
    {"Device Type", &RawEvent::memory_device_type},
    {"Total Allocated", &RawEvent::memory_allocated},
    {"Total Reserved", &RawEvent::memory_reserved},
    {"Addr", &RawEvent::memory_address},
    {"Bytes", &RawEvent::memory_bytes},
    {"Collective name", &RawEvent::collective, kAlways},
    {"Sequence number", &RawEvent::sequence, kNever},
    {"Fwd thread id", &RawEvent::forward_thread, kNever},
    {"wait_on_stream", &RawEvent::waited_stream},
    {"wait_on_cuda_event_record_corr_id", &RawEvent::waited_record},
    {"wait_on_cuda_event_id", &RawEvent::waited_event},
    {"External id", nullptr, kNever},
    {"Ev Idx", nullptr, kNever},
    {"Record function id", nullptr, kNever},
    {"Profiler Event Index", nullptr, kNever},
    {"Trace name", nullptr, kNever},
    {"Trace iteration", nullptr, kNever},
    {"Device", nullptr, kNever},
    {kStringReferenceKey, nullptr, kNever},
    {"Process Group Name", nullptr, kAlways},
    {"Process Group Description", nullptr, kAlways},
    {"Process Group Ranks", nullptr, kAlways},
    {"Global rank start", nullptr, kAlways},
    {"Global rank stride", nullptr, kAlways},
    {"In msg nelems", nullptr, kAlways},
    {"Out msg nelems", nullptr, kAlways},
    {"Group size", nullptr, kAlways},
    {"dtype", nullptr, kAlways},
    {"Seq", nullptr, kAlways},
    {"Src Rank", nullptr, kAlways},
    {"Dst Rank", nullptr, kAlways},
});

constexpr auto kMemberFields =
    std::to_array<std::pair<std::string_view, std::string_view RawEvent::*>>(
        {{"ph", &RawEvent::phase},
         {"cat", &RawEvent::category},
         {"name", &RawEvent::name},
         {"pid", &RawEvent::pid},
         {"tid", &RawEvent::tid},
         {"ts", &RawEvent::start},
         {"dur", &RawEvent::duration}});

/// Cheap, and different for all known keys, which the table's making checks.
constexpr uint8_t slot_of(std::string_view key) {
  const auto letter = [key](size_t i) { return static_cast<size_t>(static_cast<uint8_t>(key[i])); };
  return static_cast<uint8_t>(key.size() * 1 + letter(0) * 1 + letter(key.size() / 2) * 17 +
                              letter(key.size() - 1));
}

constexpr auto kArgumentSlots = [] {
  std::array<const KnownArgument*, 256> slots{};
  for (const KnownArgument& known : kKnownArguments) {
    if (std::exchange(slots.at(slot_of(known.key)), &known) != nullptr)
      throw "change the factors in slot_of()";
  }
  return slots;
}();

const KnownArgument* find_argument(std::string_view key) {
  const KnownArgument* known = key.empty() ? nullptr : kArgumentSlots[slot_of(key)];
  return known != nullptr && are_same(known->key, key) ? known : nullptr;
}

[[gnu::always_inline]] inline Dimensions read_dimensions(JsonCursor& json) {
  Dimensions size{};
  size_t axis = 0;
  json.elements([&] {
    const uint32_t value = u32_in(json.scalar());
    if (axis < size.size()) size.at(axis++) = value;
  });
  return size;
}

}  // namespace

std::optional<int64_t> any_whole_number(std::string_view text) {
  if (const std::optional<int64_t> plain = parse_integer(text)) return plain;
  const std::optional<int64_t> thousandths = parse_thousandths(text);
  return thousandths ? std::optional(*thousandths / 1000) : std::nullopt;
}

void EventParser::clear() {
  RawEvent& event = event_;
  event.phase = event.category = event.name = event.pid = event.tid = event.start = event.duration =
      event.id = {};
  event.grid = event.block = {};
  for (const auto field : set_) event.*field = {};
  set_.clear();
  arguments.clear();
}

[[gnu::flatten]] const RawEvent& EventParser::parse(JsonCursor& cursor) {
  JsonCursor json = cursor;
  RawEvent& event = event_;
  clear();
  const auto read_argument = [&](bool may_be_operator) __attribute__((always_inline)) {
    // The most common first, spelled as PyTorch does.
    if (json.accept_key(R"("External id": )") || json.accept_key(R"("Ev Idx": )") ||
        json.accept_key(R"("Record function id": )"))
      return void(json.scalar());
    const std::string_view key = json.key();
    if (is_literally(key, "grid")) return void(event.grid = read_dimensions(json));
    if (is_literally(key, "block")) return void(event.block = read_dimensions(json));
    json.peek();
    const char* const start = json.position();
    const std::string_view value = json.scalar();
    const KnownArgument* known = find_argument(key);
    const Kept kept = known != nullptr ? known->kept : kOfOperator;
    if (known != nullptr && known->field != nullptr) event.*set_.emplace_back(known->field) = value;
    if (kept == kAlways || (kept == kOfOperator && may_be_operator))
      arguments.add(key, {start, static_cast<size_t>(json.position() - start)});
  };
  json.whole_members([&]() __attribute__((always_inline)) {
    if (json.accept_key(R"("ph": )")) return void(event.phase = json.scalar());
    if (json.accept_key(R"("cat": )")) return void(event.category = json.scalar());
    if (json.accept_key(R"("name": )")) return void(event.name = json.scalar());
    if (json.accept_key(R"("pid": )")) return void(event.pid = json.scalar());
    if (json.accept_key(R"("tid": )")) return void(event.tid = json.scalar());
    if (json.accept_key(R"("ts": )")) return void(event.start = json.scalar());
    if (json.accept_key(R"("dur": )")) return void(event.duration = json.scalar());
    const std::string_view key = json.key();
    if (is_literally(key, "args")) {
      // The category nearly always comes first.
      const bool may_be_operator = event.category.empty() || is_operator(event.category);
      return json.whole_members([&]() __attribute__((always_inline)) {
        read_argument(may_be_operator);
      });
    }
    const std::string_view value = json.scalar();
    if (is_literally(key, "id")) return void(event.id = value);
    for (const auto& [name, field] : kMemberFields) {
      if (key.size() == name.size() && key[0] == name[0] && key == name) event.*field = value;
    }
  });
  cursor = json;
  return event;
}

}  // namespace gpuprof::storage
