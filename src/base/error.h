#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "gpuprof/error.h"

namespace gpuprof {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

inline std::string errno_text(int code = errno) { return std::generic_category().message(code); }

/// For a system call that has just set errno.
inline void check_call(bool succeeded, std::string_view verb, std::string_view name) {
  if (!succeeded) fail("cannot {} {}: {}", verb, name, errno_text());
}

}  // namespace gpuprof
