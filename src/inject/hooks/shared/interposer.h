#pragma once

// Wraps a generated list of functions, whether a program links them or looks them up.

#include <algorithm>
#include <bit>
#include <cerrno>
#include <string_view>

#include "inject/hooks/shared/dlsym.h"
#include "inject/hooks/shared/loaded_libraries.h"
#include "inject/hooks/shared/loaded_object.h"
#include "inject/hooks/shared/word_map.h"
#include "inject/runtime/graphics_api.h"

namespace gpuprof::hooks {

/// A function can have several addresses in a process: libGL and libOpenGL both have glClear(), and
/// a program may bring an implementation of its own. Each address gets a wrapper.
inline constexpr size_t kMostAddresses = 5;

inline void warn_of_too_many_copies() {
  if (static constinit std::atomic<bool> has_warned = false; !has_warned.exchange(true))
    collector::gpuprof_warn("too-many-copies",
                            "loaded so many copies of a graphics or video library that calls into "
                            "the last are not traced");
}

template <class Role>
struct HookedFunction {
  collector::LibraryName name;
  Role role;
  /// What the exported wrapper calls, if that is the same for all callers.
  std::atomic<void*> global = nullptr;
  std::array<std::atomic<void*>, kMostAddresses> looked_up{};
  /// A library's variable of the same name.
  std::atomic<void*> variable = nullptr;
};

/// A call's first arguments, for those that are integers or pointers.
using Arguments = std::array<Word, 4>;

/// `Call` is made before a function is called, and its finish() takes and gives the result.
template <class Call>
class Interposer {
 public:
  using Function = HookedFunction<typename Call::Role>;
  using Wrappers = std::array<void*, kMostAddresses>;

  /// For the symbol that takes the place of the library's.
  template <class... Parameters>
  static Word exported(Function& function, const void* caller, Parameters... arguments) {
    void* real = function.global.load(std::memory_order_relaxed);
    if (real == nullptr) [[unlikely]]
      real = find_for(function, caller);
    return real != nullptr ? traced(function, real, arguments...) : Call::kNoLibrary;
  }

  /// `example` only gives the signature.
  template <Function& Hooked, class... Parameters>
  static Wrappers wrappers_of(Word (* /*example*/)(Parameters...)) {
    return []<size_t... Slot>(std::index_sequence<Slot...> /*all*/) {
      return Wrappers{reinterpret_cast<void*>(&looked_up<Hooked, Slot, Parameters...>)...};
    }
    (std::make_index_sequence<kMostAddresses>());
  }

  struct Entry {
    std::string_view name;
    Function* function;
    Wrappers (*wrappers)();
    void* (*exported)();
  };

  /// The entries are in order of name. Null if it is not among them.
  static const Entry* find(std::span<const Entry> entries, std::string_view name) {
    const auto entry = std::ranges::lower_bound(entries, name, {}, &Entry::name);
    return entry != entries.end() && entry->name == name ? &*entry : nullptr;
  }

  /// What to give a program that has looked a function up and found `real`.
  static void* wrap(const Entry& entry, void* real) {
    if (real == nullptr || is_ours(real) || !collector::gpuprof_attach()) return real;
    // The library must outlive the program's dlclose(), or each new load would take a slot.
    keep_loaded(real);
    for (size_t slot = 0; slot < kMostAddresses; ++slot) {
      if (void* held = nullptr;
          entry.function->looked_up[slot].compare_exchange_strong(held, real) || held == real)
        return entry.wrappers()[slot];
    }
    warn_of_too_many_copies();
    return real;
  }

  /// For gpuprof_choose_dlsym().
  template <const auto& Entries>
  static Dlsym* choose_dlsym(void* library, const char* name, const void* caller) {
    if (find(Entries, name) == nullptr) return next_dlsym();
    // These two search from their caller, and find the exported wrapper.
    if (library == RTLD_DEFAULT || library == RTLD_NEXT)
      return find_in_reach(caller, name) != nullptr ? next_dlsym() : find_past_hooks;
    return [](void* handle, const char* wanted) {
      void* found = next_dlsym()(handle, wanted);
      if (found != nullptr && is_ours(found)) found = find_past_hooks(handle, wanted);
      const int error = errno;
      found = wrap(*find(Entries, wanted), found);
      errno = error;
      return found;
    };
  }

  /// A library that loads these functions by hand may keep each in a variable of the same name. The
  /// loader has bound those to our wrappers, so they are bound to the library's own again.
  static void give_back_variables(std::span<const Entry> entries) {
    static constinit std::atomic<uint64_t> checked_loads = 0;
    const uint64_t loads = count_of_loads();
    if (checked_loads == loads) return;
    const int error = errno;
    // First the libraries that define them, and then those that only use them.
    for (const bool is_defined : {true, false}) {
      for_each_loaded_object([&](const LoadedObject& object) {
        object.for_each_import([&](const Elf64_Sym& symbol, const char* name, uintptr_t slot) {
          if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT ||
              (symbol.st_shndx != SHN_UNDEF) != is_defined)
            return;
          const Entry* entry = find(entries, name);
          if (entry == nullptr || *std::bit_cast<void**>(slot) != entry->exported()) return;
          if (is_defined) entry->function->variable = object.address_of(symbol);
          if (void* variable = entry->function->variable) object.store(slot, variable);
        });
      });
    }
    checked_loads = loads;
    errno = error;
  }

 private:
  /// A program that probes for a library must not take our symbols for it. If this search fails, it
  /// leaves a message for dlerror().
  static void* find_past_hooks(void* /*library*/, const char* name) {
    // A tail call would search from the program.
    void* const volatile found = libc_dlsym()(RTLD_NEXT, name);
    return found;
  }

  /// What the caller would be bound to without the hooks.
  static void* find_in_reach(const void* caller, const char* name) {
    if (void* global = find_past_hooks(nullptr, name)) return global;
    const link_map* object = object_at(caller);
    return object != nullptr ? find_behind(object->l_name, name) : nullptr;
  }

  static bool is_ours(const void* address) { return object_at(address) == object_at(&sites_); }

  template <Function& Hooked, size_t Slot, class... Parameters>
  static Word looked_up(Parameters... arguments) {
    return traced(Hooked, Hooked.looked_up[Slot].load(std::memory_order_relaxed), arguments...);
  }

  template <class... Parameters>
  [[gnu::noinline]] static Word traced(Function& function, void* real, Parameters... arguments) {
    Arguments words{};
    size_t count = 0;
    [[maybe_unused]] const auto note = [&]<class T>(T argument) {
      if constexpr (std::is_same_v<T, Word>) {
        if (count < words.size()) words[count++] = argument;
      }
    };
    (note(arguments), ...);
    Call call(function, real, words);
    return call.finish(reinterpret_cast<Word (*)(Parameters...)>(real)(arguments...));
  }

  /// In the library and those that it needs. The handle stays open, as the address is kept.
  static void* find_behind(const char* path, const char* name) {
    void* handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void* address = handle != nullptr ? libc_dlsym()(handle, name) : nullptr;
    if (address != nullptr && !is_ours(address)) return address;
    if (handle != nullptr) dlclose(handle);
    return nullptr;
  }

  static void* find_anywhere(const char* name) {
    return find_in_any_library([name](const char* path) { return find_behind(path, name); });
  }

  /// A plug-in may link a library that the rest of the program cannot see.
  [[gnu::noinline]] static void* find_for(Function& function, const void* caller) {
    const uint64_t site = std::bit_cast<uint64_t>(caller) ^ std::bit_cast<uint64_t>(&function)
                                                                << 16;
    return std::bit_cast<void*>(sites_.get(site, [&] {
      const int error = errno;
      void* address = find_past_hooks(nullptr, function.name.text);
      if (address != nullptr) keep_loaded(function.global = address);
      if (address == nullptr) address = find_in_reach(caller, function.name.text);
      // A tail call hides its true caller.
      if (address == nullptr) address = find_anywhere(function.name.text);
      dlerror();
      errno = error;
      return std::bit_cast<uint64_t>(address);
    }));
  }

  static inline constinit WordMap<12> sites_;
};

}  // namespace gpuprof::hooks
