#pragma once

// PyTorch writes JSON by hand, and at times gets it wrong: a quote in a name is not escaped, or a
// number has the locale's decimal comma. These find the way on from such a place.

#include <optional>
#include <string>
#include <string_view>

namespace gpuprof::storage {

// Each gives a position after the value that `text` starts with, or nothing.
std::optional<size_t> find_next_event(std::string_view text);
/// The bracket that closes the list of events.
std::optional<size_t> find_end_of_events(std::string_view text);
/// The key of a top-level member that gpuprof reads.
std::optional<size_t> find_next_member(std::string_view text);

/// The event with decimal points in place of commas, if that makes it valid.
std::optional<std::string> with_decimal_points(std::string_view event);

}  // namespace gpuprof::storage
