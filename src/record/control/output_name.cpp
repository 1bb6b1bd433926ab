#include "record/control/output_name.h"

#include <unistd.h>

#include "base/text/text.h"
#include "record/launch/target.h"

namespace gpuprof::record {
namespace {

/// Fills in %p, %h, %q{VAR} and %%, and %n with `number`.
std::string expand_stem(std::string_view pattern, int64_t pid, const Environment& environment,
                        int number) {
  std::string name;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%') {
      name += pattern[at];
      continue;
    }
    const std::string_view code = pattern.substr(++at);
    const size_t close = code.find('}');
    if (code.starts_with("q{") && close != std::string_view::npos) {
      const std::string variable(code.substr(2, close - 2));
      if (!environment.contains(variable))
        fail("-o {}: variable {} is not set; set it, or use %p", pattern, variable);
      name += environment.at(variable);
      at += close;
    } else if (code.starts_with('p') || code.starts_with('n')) {
      name += std::to_string(code.starts_with('p') ? pid : number);
    } else if (code.starts_with('h') || code.starts_with('%')) {
      name += code.starts_with('h') ? host_name() : "%";
    } else {
      fail("-o {}: unknown code %{}; use %p, %h, %n, %q{{VAR}} or %%", pattern, code.substr(0, 1));
    }
  }
  return stem_of(name);
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string stem_of(std::string_view name) {
  for (const std::string_view suffix : {".sqlite", ".nsys-rep"}) {
    if (name.ends_with(suffix)) return std::string(name.substr(0, name.size() - suffix.size()));
  }
  return std::string(name);
}

std::string free_trace_path(std::string_view pattern) {
  const auto path_for = [&](int number) {
    return expand_stem(pattern, getpid(), current_environment(), number) + ".sqlite";
  };
  int number = 1;
  while (path_exists(path_for(number)) && path_for(1) != path_for(2)) ++number;
  return absolute_path(path_for(number));
}

ClaimedName claim_output(const CaptureOptions& options, int64_t pid,
                         const Environment& environment) {
  const std::string& pattern = options.output;
  std::vector<std::string> extensions = options.companions;
  extensions.insert(extensions.begin(), ".sqlite");
  const auto name_for = [&](int number) { return expand_stem(pattern, pid, environment, number); };
  if (file_name(name_for(1)).empty() || name_for(1) == "-")
    fail("-o '{}' names no file; give a name such as -o run", pattern);
  const bool is_counted = name_for(1) != name_for(2);
  for (int number = 1;; ++number) {
    const std::string name = name_for(number);
    const auto is_taken = [&](const std::string& extension) {
      return path_exists(name + extension) || path_exists(fmt::format("{}.1{}", name, extension));
    };
    if (is_counted && std::ranges::any_of(extensions, is_taken)) continue;
    const std::string first = options.range_end.numbers_outputs ? name + ".1" : name;
    for (const std::string& extension : extensions)
      check_writable(first + extension, options.overwrite);
    const std::string stem = absolute_path(name);
    std::optional<WorkFolder> folder = WorkFolder::create(stem);
    if (folder) return {stem, std::move(*folder)};
    if (is_counted) continue;
    WorkFolder leftover(WorkFolder::path_for(stem));
    if (!options.overwrite) {
      fail(
          "{} holds a recording that was not finished; run gpuprof recover {}, or pass "
          "--force-overwrite to discard it",
          WorkFolder::path_for(name), shell_quote(name));
    }
    leftover.discard();
    if (path_exists(WorkFolder::path_for(stem)))
      fail("cannot remove {}; remove it by hand", WorkFolder::path_for(name));
  }
}

}  // namespace gpuprof::record
