#pragma once

#include <type_traits>
#include <vector>

namespace gpuprof {

/// The first item that passes `test`, or null.
constexpr auto* find_first(auto& items, auto test) {
  for (auto& item : items) {
    if (test(item)) return &item;
  }
  return decltype(&*items.begin()){};
}

/// The first item whose `member` is `value`, or null.
constexpr auto* find_by(auto& items, auto member, const auto& value) {
  return find_first(items, [&](const auto& item) { return item.*member == value; });
}

constexpr bool holds(const auto& items, const auto& value) {
  return find_first(items, [&](const auto& item) { return item == value; }) != nullptr;
}

/// The number of items if it is none of them.
constexpr size_t position_in(const auto& items, const auto& value) {
  size_t position = 0;
  while (position < items.size() && !(items.begin()[position] == value)) ++position;
  return position;
}

/// The map's value for `key`, or null.
template <class Map>
auto* find_value(Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}
template <class Map, class Value = typename Map::mapped_type>
Value value_or(const Map& map, const typename Map::key_type& key, Value missing = {}) {
  const auto* found = find_value(map, key);
  return found != nullptr ? Value(*found) : missing;
}

auto mapped(const auto& items, auto convert) {
  std::vector<std::decay_t<decltype(convert(*items.begin()))>> converted;
  converted.reserve(std::size(items));
  for (const auto& item : items) converted.push_back(convert(item));
  return converted;
}

auto filtered(const auto& items, auto test) {
  std::vector<std::decay_t<decltype(*items.begin())>> kept;
  for (const auto& item : items) {
    if (test(item)) kept.push_back(item);
  }
  return kept;
}

template <class T, class More = std::initializer_list<T>>
void append(std::vector<T>& items, const More& more) {
  items.insert(items.end(), more.begin(), more.end());
}

}  // namespace gpuprof
