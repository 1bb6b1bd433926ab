#pragma once

// The descriptor of a kind of event. docs/architecture.md shows how to add one.

#include <string>
#include <tuple>

#include "events/field.h"

namespace gpuprof {

/// What an event belongs to, which decides whether a selection keeps it.
enum class Shape : uint8_t {
  /// A slice or an instant on a thread.
  kOnThread,
  /// Work on a GPU's stream.
  kGpuWork,
  /// Work on a queue of Vulkan or OpenGL. Its thread is the one that submitted it.
  kQueueWork,
  /// What a call caused or waited for. A selection of regions keeps it with that call.
  kAttachment,
  /// A value at an instant.
  kCounter,
  /// A thread's state until its next row. A selection cuts it to fit.
  kState,
  /// A change in whose turn it is on a GPU. A selection keeps those of every process.
  kGpuState,
  /// A frame of the stacks that another kind refers to.
  kFrame,
  /// What other events refer to. Every selection keeps it.
  kDefinition,
};

/// What a capture window does to an event.
enum class WindowPolicy : uint8_t {
  /// Keeps it whole if the two overlap.
  kWhole,
  /// Cuts it to fit, since it may have begun long before.
  kClip,
  /// Also keeps what comes after the window, if it was launched within.
  kWithLaunch,
  /// Keeps it if its call is kept, whatever its time.
  kWithCall,
  /// Also keeps all that came before the window.
  kSinceLaunch,
};

/// The option of `gpuprof profile` that turns a kind on or off.
struct Flag {
  std::string_view name = {};
  std::string_view help = {};
  /// True if the collector decides when the flag is not given. Otherwise the kind is then off.
  bool has_auto = false;

  /// Its key in GPUPROF_META.
  std::string setting() const {
    std::string key(name.substr(2));
    std::ranges::replace(key, '-', '_');
    return key;
  }
};

/// How timelines show a kind. Without a category, they do not.
struct TrackStyle {
  std::string_view category = {};
  /// What the viewer calls one event, and a row of them.
  std::string_view label = {};
  std::string_view row_title = {};
  /// A colour of the viewer's palette.
  std::string_view paint = "call";
  /// With this, it has a track of its own beside its thread's or stream's, whose name ends so.
  std::string_view suffix = {};
  /// On a track that kinds share, lower depths lie outside higher ones.
  int depth = 0;
  /// True if, on a track of its own, a slice within another is a part of it.
  bool nests = false;
};

/// Gives a kind the report STEM_trace, STEM_sum if its events last, and a count in `summary`.
struct DefaultReports {
  std::string_view stem = {};
  std::string_view title = {};
};

/// Where kinds share a table, those rows that belong to one.
struct RowTest {
  std::string_view column = {};
  bool (*accepts)(int64_t value) = nullptr;
};

/// The name that analyses see, where the file has none or spells it in another way.
struct Naming {
  /// The column whose value, or text, is given to `make`.
  std::string_view column = {};
  std::string (*make)(int64_t value, std::string_view text) = nullptr;
  /// Or one name for all.
  std::string_view constant = {};
};

constexpr std::array<int8_t, kMostRoles> index_roles(std::span<const Field> fields) {
  std::array<int8_t, kMostRoles> first{};
  first.fill(-1);
  for (size_t i = fields.size(); i-- > 0;)
    first.at(static_cast<size_t>(fields[i].role)) = static_cast<int8_t>(i);
  return first;
}

/// A view of a kind's times, name, arguments and place.
inline constexpr std::string_view kDefaultView = "default";

struct Kind {
  /// Unique. It names the kind's SQL view and its Arrow table.
  std::string_view name;
  std::string_view table;
  /// In the order of the table's columns.
  std::span<const Field> fields;
  Shape shape;
  WindowPolicy window = WindowPolicy::kWhole;
  RowTest rows = {};
  Naming naming = {};
  /// The name of the kind that holds the frames of its stacks.
  std::string_view frames = {};
  /// More tables of nsys's that are read as this one.
  std::span<const std::string_view> other_tables = {};
  /// For counts, as "copy" and "copies". The second may be left out if it only adds an s.
  std::array<std::string_view, 2> noun = {};
  Flag flag = {};
  TrackStyle track = {};
  DefaultReports reports = {};
  /// The SELECT of its SQL view, or kDefaultView, or empty for none.
  std::string_view view = {};

  /// Worked out from the fields.
  std::array<int8_t, kMostRoles> first_of_role = index_roles(fields);
  size_t size = std::ranges::max(fields, {}, &Field::event_size).event_size;

  static constexpr size_t kNoField = SIZE_MAX;

  constexpr size_t find(std::string_view column) const {
    for (size_t i = 0; i < fields.size() && !column.empty(); ++i) {
      if (fields[i].name == column) return i;
    }
    return kNoField;
  }
  /// The first field with the role. The first string is the event's name.
  constexpr size_t find(Role role) const {
    return static_cast<size_t>(first_of_role.at(static_cast<size_t>(role)));
  }
  template <class Event, class Member>
  constexpr size_t find(Member Event::*member) const {
    for (size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].size != 0 && fields[i].offset == offset_of(member)) return i;
    }
    return kNoField;
  }
  constexpr bool has(Role role) const { return find(role) != kNoField; }
  constexpr bool is_instant() const {
    return !has(Role::kEnd) || shape == Shape::kDefinition ||
           (shape != Shape::kState && fields[find(Role::kEnd)].name.empty());
  }
};

/// The fields that several kinds start with, and then those of one.
template <size_t Size, class... More>
constexpr auto extended(const std::array<Field, Size>& common, const More&... more) {
  return std::apply([&](const auto&... first) { return std::array{first..., more...}; }, common);
}

}  // namespace gpuprof
