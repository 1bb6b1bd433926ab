#include "analysis/python/source_files.h"

#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

/// "torch/nn/modules/linear.py" gives "torch", and "queue.py" gives "queue".
std::string_view top_module_of(std::string_view path) {
  return path.substr(0, path.find_first_of("/."));
}

/// The path from the folder of packages or of the standard library, if the file lies in one.
std::optional<std::string_view> path_within(std::string_view file, std::string_view folder) {
  const size_t at = file.rfind(folder);
  if (at == std::string_view::npos) return std::nullopt;
  return file.substr(file.find('/', at + folder.size()) + 1);
}

std::optional<std::string_view> in_standard_library(std::string_view file) {
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    if (const auto path = path_within(file, folder)) return path;
  }
  const bool is_known = is_one_of(top_module_of(file), {"abc",
                                                        "ast",
                                                        "asyncio",
                                                        "collections",
                                                        "concurrent",
                                                        "contextlib",
                                                        "copy",
                                                        "dataclasses",
                                                        "enum",
                                                        "functools",
                                                        "importlib",
                                                        "inspect",
                                                        "json",
                                                        "logging",
                                                        "multiprocessing",
                                                        "os",
                                                        "pathlib",
                                                        "pickle",
                                                        "posixpath",
                                                        "queue",
                                                        "random",
                                                        "re",
                                                        "runpy",
                                                        "selectors",
                                                        "socket",
                                                        "socketserver",
                                                        "subprocess",
                                                        "threading",
                                                        "traceback",
                                                        "typing",
                                                        "warnings",
                                                        "weakref",
                                                        "_weakrefset",
                                                        "_collections_abc"});
  return is_known ? std::optional(file) : std::nullopt;
}

}  // namespace

Authorship authorship_of(std::string_view file) {
  if (contains(file, "/lib/gpuprof/")) return Authorship::kProfiler;
  if (file.empty() || file.starts_with("<frozen") || contains(file, "torchinductor_") ||
      file.starts_with("<eval_with_key>"))
    return Authorship::kPlatform;
  // Generated code, unless the whole program is given with -c.
  if (file == "<string>") return Authorship::kPackage;
  std::optional<std::string_view> packaged = path_within(file, "site-packages");
  if (!packaged) packaged = path_within(file, "dist-packages");
  const std::string_view package = top_module_of(packaged.value_or(file));
  if (package == "torch") return Authorship::kPlatform;
  if (packaged ||
      (contains(file, "/") &&
       is_one_of(package, {"accelerate", "datasets", "deepspeed", "diffusers", "lightning", "numpy",
                           "nvtx", "PIL", "pytorch_lightning", "sglang", "timm", "torchvision",
                           "tqdm", "transformers", "triton", "vllm"})))
    return Authorship::kPackage;
  return in_standard_library(file) ? Authorship::kPlatform : Authorship::kProgram;
}

std::string_view short_name_of(std::string_view file) {
  size_t slash = file.rfind('/');
  if (file.ends_with("/__init__.py") && slash > 0) slash = file.rfind('/', slash - 1);
  return file.substr(slash + 1);
}

bool is_coordination(std::string_view file) {
  return is_one_of(top_module_of(in_standard_library(file).value_or("")),
                   {"asyncio", "concurrent", "multiprocessing", "queue", "selectors", "socket",
                    "socketserver", "subprocess", "threading"});
}

}  // namespace gpuprof::analysis
