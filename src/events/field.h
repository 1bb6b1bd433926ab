#pragma once

// A field ties a member of an event's struct to a column of its table.

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "events/ids.h"
#include "events/interval.h"

namespace gpuprof {

/// What a value means, which says how it is decoded, renumbered, selected and shown.
enum class Role : uint8_t {
  kValue,
  /// A size or a count. Analyses see a negative one as zero.
  kAmount,
  kStart,
  kEnd,
  /// Any other moment. Zero means that it was not measured.
  kTime,
  kThread,
  kProcess,
  /// The process's own number for a GPU.
  kDevice,
  kContext,
  kGreenContext,
  kStream,
  kGpu,
  kString,
  /// A string of JSON that may refer to other strings.
  kPayload,
  kCallchain,
  kCorrelation,
  /// The row's id in its file.
  kRow,
};
inline constexpr size_t kMostRoles = 32;

/// How a file holds a value. A string is kText, or a kInteger that refers to StringIds.
enum class Storage : uint8_t { kInteger, kReal, kText, kIntegerOrReal };

/// How much of a kind is read. Each level includes those before it.
enum class Level : uint8_t {
  kNothing,
  /// The columns that analyses use.
  kCore,
  /// Those that only some reports and the timelines show.
  kDetail,
  /// Every column of the file, known to gpuprof or not, with the file's own values.
  kStored,
};

/// The names of an enum's values, which count from zero, as one of nsys's ENUM_ tables has them.
struct EnumTable {
  std::string_view table;
  std::string_view prefix;
  /// Each is a symbol without the prefix, and a label.
  std::span<const std::array<std::string_view, 2>> values;
  /// Stands for any value that is not listed.
  int64_t unknown = 0;

  constexpr int64_t known(int64_t value) const {
    return value >= 0 && value < std::ssize(values) ? value : unknown;
  }
  constexpr std::string_view label(int64_t value) const { return values[known(value)][1]; }
};

struct Field {
  /// Its column. Empty if the reader works the value out.
  std::string_view name = {};
  Role role = Role::kValue;
  Storage storage = Storage::kInteger;
  Level level = Level::kCore;
  /// Where the member lies, in a struct of what size. Its own size is zero if there is none.
  uint16_t offset = 0;
  uint16_t event_size = 0;
  uint8_t size = 0;
  bool is_signed = false;
  bool is_nullable = false;
  /// True if a member that equals `blank` is stored as NULL.
  bool is_blank_null = false;
  bool is_primary_key = false;
  /// What NULL reads as, and what is stored for a field with no member.
  int64_t blank = 0;
  /// The column that gives the value when this one is NULL.
  std::string_view substitute = {};
  /// A copy, since sanitizers keep compilers from testing a pointer in a constant expression.
  EnumTable labels = {};
  /// Its name in timelines and in the default reports and view. Empty if they leave it out.
  std::string_view argument = {};
  /// True if a timeline leaves out a blank value.
  bool hides_blank = false;
  /// True if what is not UTF-8 is stored as a BLOB, and not repaired.
  bool may_be_binary = false;

  template <class T>
  constexpr Field with(T Field::*property, std::type_identity_t<T> value) const {
    Field changed = *this;
    changed.*property = value;
    return changed;
  }
  constexpr Field as(Role meaning) const { return with(&Field::role, meaning); }
  constexpr Field stored_as(Storage type) const { return with(&Field::storage, type); }
  constexpr Field detail() const { return with(&Field::level, Level::kDetail); }
  constexpr Field only_stored() const { return with(&Field::level, Level::kStored); }
  constexpr Field nullable() const { return with(&Field::is_nullable, true); }
  constexpr Field binary() const {
    return as(Role::kString).stored_as(Storage::kText).with(&Field::may_be_binary, true);
  }
  constexpr Field primary_key() const { return with(&Field::is_primary_key, true); }
  constexpr Field by_default(auto value) const {
    return with(&Field::blank, static_cast<int64_t>(value));
  }
  constexpr Field null_if(int64_t value) const {
    return nullable().by_default(value).with(&Field::is_blank_null, true);
  }
  /// For a field with no member: producers store this.
  constexpr Field always(auto value) const {
    return by_default(value).with(&Field::is_blank_null, false);
  }
  constexpr Field required() const {
    return with(&Field::is_nullable, false).with(&Field::is_blank_null, false);
  }
  constexpr Field or_else(std::string_view other) const { return with(&Field::substitute, other); }
  constexpr Field labelled(const EnumTable& table) const {
    return with(&Field::labels, table).by_default(table.unknown);
  }
  constexpr Field shown(std::string_view title) const {
    return with(&Field::argument, title).with(&Field::hides_blank, is_blank_null);
  }
  constexpr Field shown_unless_blank(std::string_view title) const {
    return shown(title).with(&Field::hides_blank, true);
  }

  constexpr bool is_string() const { return role == Role::kString || role == Role::kPayload; }
  constexpr bool is_time() const {
    return role == Role::kStart || role == Role::kEnd || role == Role::kTime;
  }
  constexpr bool is_real() const {
    return storage == Storage::kReal || storage == Storage::kIntegerOrReal;
  }
};

template <class Event, class Member>
constexpr uint16_t offset_of(Member Event::*member) {
  union Overlay {
    std::array<char, sizeof(Event)> bytes{};
    Event event;
    constexpr Overlay() {}
  } overlay;
  uint16_t offset = 0;
  while (static_cast<const void*>(&overlay.bytes.at(offset)) != &(overlay.event.*member)) ++offset;
  return offset;
}

template <class T>
constexpr Field field_of(std::string_view name, size_t offset, uint16_t event_size = 0) {
  using std::is_same_v;
  using Number = typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>,
                                             std::type_identity<T>>::type;
  return {.name = name,
          .role = is_same_v<T, ThreadId>      ? Role::kThread
                  : is_same_v<T, ProcessId>   ? Role::kProcess
                  : is_same_v<T, StreamId>    ? Role::kStream
                  : is_same_v<T, GpuId>       ? Role::kGpu
                  : is_same_v<T, StringId>    ? Role::kString
                  : is_same_v<T, CallchainId> ? Role::kCallchain
                  : is_same_v<T, Correlation> ? Role::kCorrelation
                  : is_same_v<T, Nanos>       ? Role::kTime
                                              : Role::kValue,
          .storage = is_same_v<T, double> ? Storage::kReal : Storage::kInteger,
          .offset = static_cast<uint16_t>(offset),
          .event_size = event_size,
          .size = sizeof(T),
          .is_signed = std::is_signed_v<Number>};
}

/// A NOT NULL column whose role follows from the member's type. With no name, the reader fills the
/// member.
template <class Event, class Member>
constexpr Field column(Member Event::*member, std::string_view name = {}) {
  return field_of<Member>(name, offset_of(member), sizeof(Event));
}

template <class Event, class Item, size_t Size>
constexpr Field column(std::array<Item, Size> Event::*member, size_t index, std::string_view name) {
  return field_of<Item>(name, offset_of(member) + index * sizeof(Item), sizeof(Event));
}

template <class Event, class Part, class Member>
constexpr Field column(Part Event::*part, Member Part::*member, std::string_view name = {}) {
  return field_of<Member>(name, offset_of(part) + offset_of(member), sizeof(Event));
}

/// A column of nsys's that has no member. Producers leave it NULL, and saving keeps a file's
/// values.
constexpr Field spare(std::string_view name, Role role = Role::kValue) {
  return Field{.name = name, .role = role, .level = Level::kStored}.null_if(0);
}

// Every event's struct starts with `Interval time`.

constexpr Field start_column(std::string_view name = "start") {
  return field_of<Nanos>(name, 0).as(Role::kStart).by_default(INT64_MIN);
}
constexpr Field end_column(std::string_view name = "end") {
  return field_of<Nanos>(name, sizeof(Nanos)).as(Role::kEnd).by_default(INT64_MIN);
}
/// The end of an instant.
inline constexpr Field kNoEnd = end_column("");

// An event as one number for each field, which is how all that is written once for every kind
// sees it. A real number is its bits.

/// So that a set of a kind's fields fits in a word.
inline constexpr size_t kMostFields = 63;

[[gnu::always_inline]] inline int64_t get_member(const void* event, const Field& field) {
  const auto read = [&](auto value) {
    std::memcpy(&value, static_cast<const char*>(event) + field.offset, sizeof value);
    return static_cast<int64_t>(value);
  };
  switch (field.size) {
    case 0: return field.blank;
    case 1: return field.is_signed ? read(int8_t{}) : read(uint8_t{});
    case 4: return field.is_signed ? read(int32_t{}) : read(uint32_t{});
    default: return read(int64_t{});
  }
}

[[gnu::always_inline]] inline void set_member(void* event, const Field& field, int64_t value) {
  static_assert(std::endian::native == std::endian::little);
  char* member = static_cast<char*>(event) + field.offset;
  if (field.size == 1) std::memcpy(member, &value, 1);
  if (field.size == 4) std::memcpy(member, &value, 4);
  if (field.size == 8) std::memcpy(member, &value, 8);
}

}  // namespace gpuprof
