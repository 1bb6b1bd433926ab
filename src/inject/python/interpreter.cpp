#include "inject/python/interpreter.h"

#include <link.h>

#include <charconv>

#include "inject/python/hook_api.h"
#include "inject/runtime/process.h"

namespace gpuprof::collector {
namespace {

using Deallocator = void(void*);

PythonRuntimeSpan python_runtime;
Deallocator* code_deallocator = nullptr;
/// Interpreters with GILs of their own free code at the same time.
std::atomic<uint64_t> freed_code_claimed = 0;

constexpr const char* kKnownPythons = "release builds of CPython 3.9 to 3.14 that have a GIL";
static_assert(cpython::kLayouts.front().minor == 9 && cpython::kLayouts.back().minor == 14);

void refuse_python(const std::string& what) {
  current_process().note(
      spool::NoteRecord::kWarning, "unknown-python",
      "Python was not recorded: this is " + what + ", and gpuprof reads " + kKnownPythons);
}

bool has_python_symbol(const char* name) {
  void* address = nullptr;
  return find_python_symbol(address, name);
}

/// Null unless `version` is like "3.12.4", "3.12.4+" or "3.12.0rc1". Alphas and betas differ.
const cpython::Layout* layout_for(std::string_view version) {
  int minor = 0;
  if (!version.starts_with("3.") || version.find_first_of("ab") != std::string_view::npos)
    return nullptr;
  std::from_chars(version.data() + 2, version.data() + version.size(), minor);
  return cpython::layout_of(minor);
}

PythonRuntimeSpan find_runtime() {
  char* start = nullptr;
  Dl_info library{};
  void* symbol = nullptr;
  if (!find_python_symbol(start, "_PyRuntime") ||
      dladdr1(start, &library, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr)
    return {};
  return {start, start + static_cast<const ElfW(Sym)*>(symbol)->st_size};
}

void find_interpreter() {
  if (has_python_symbol("pypy_main_startup")) return refuse_python("PyPy");
  const char* (*get_version)() = nullptr;
  if (!find_python_symbol(get_version, "Py_GetVersion")) return;
  const std::string_view banner = get_version();
  const std::string version(banner.substr(0, banner.find(' ')));
  if (has_python_symbol("_Py_DecRefShared"))
    return refuse_python("a free-threaded build of Python " + version);
  interpreter.layout = layout_for(version);
  // Until 3.12, --with-trace-refs makes every object larger.
  const bool traces_references = interpreter.layout != nullptr && interpreter.layout->minor <= 12 &&
                                 has_python_symbol("_Py_ForgetReference");
  if (traces_references || has_python_symbol("_Py_NegativeRefcount"))
    return refuse_python("a debug build of Python " + version);
  const PythonRuntimeSpan runtime = find_runtime();
  if (interpreter.layout == nullptr || runtime.start == runtime.end ||
      !find_python_symbol(interpreter.code_type, "PyCode_Type") ||
      !find_python_symbol(interpreter.is_initialized, "Py_IsInitialized"))
    return refuse_python("Python " + version);
  python_runtime = runtime;
}

void note_freed_code(void* code) {
  cpython::FreedCode& freed = interpreter.shared.freed;
  freed.addresses[freed_code_claimed++ % cpython::FreedCode::kCapacity] =
      reinterpret_cast<uintptr_t>(code);
  ++std::atomic_ref(freed.count);
  code_deallocator(code);
}

bool is_newly_taken(const cpython::Gil* gil) {
  constexpr uint64_t kLongestInterval = 1'000'000'000;
  if (!python_runtime.contains(gil) || gil->locked != 1 || gil->interval > kLongestInterval ||
      gil->last_holder == nullptr)
    return false;
  pthread_t holder{};
  std::memcpy(&holder, gil->last_holder + interpreter.layout->thread.thread_id, sizeof holder);
  return holder == pthread_self();
}

}  // namespace

bool gpuprof_knows_python(const char* version) { return layout_for(version) != nullptr; }

const char* gpuprof_known_pythons() { return kKnownPythons; }

void gpuprof_find_python(PythonRuntimeSpan* runtime) {
  if (attach() && settings().python.is_wanted()) shielded(find_interpreter);
  *runtime = python_runtime;
}

// The GIL's place within the runtime differs even between patch releases. But it has the only
// condition variables there, and the first thing done with it is to take it.
bool recognize_gil(const void* condition) {
  const auto* gil = reinterpret_cast<const cpython::Gil*>(static_cast<const char*>(condition) -
                                                          offsetof(cpython::Gil, taken));
  if (!is_newly_taken(gil)) {
    static std::atomic<bool> has_refused = false;
    if (interpreter.is_initialized() != 0 && !has_refused.exchange(true))
      shielded([] { refuse_python("a build of Python with a layout of its own"); });
    return false;
  }
  auto& slot = *reinterpret_cast<Deallocator**>(interpreter.code_type + cpython::kTypeDeallocator);
  code_deallocator = std::exchange(slot, note_freed_code);
  interpreter.gil = gil;
  return true;
}

void forget_all_code() {
  freed_code_claimed += cpython::FreedCode::kCapacity;
  std::atomic_ref(interpreter.shared.freed.count) += cpython::FreedCode::kCapacity;
}

Domain create_own_domain(std::string_view name) {
  Domain domain = domain_of(create_domain(name));
  if (settings().domain_filter != spool::DomainFilter::kExclude) domain.is_excluded = 0;
  return domain;
}

}  // namespace gpuprof::collector
