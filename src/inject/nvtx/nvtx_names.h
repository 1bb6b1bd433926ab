#pragma once

// Handles are numbers, not pointers, so that a stale or made-up one cannot crash the target. Each
// carries what the hooks need to know, so that they look nothing up.

#include <nvtx3/nvToolsExt.h>

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace gpuprof::collector {

struct Domain {
  /// In the spool. Zero is the default domain.
  uint64_t id : 24;
  /// Counts the domains of this process.
  uint64_t index : 16;
  uint64_t is_excluded : 1;
  /// A range in it can open the capture window.
  uint64_t is_watched : 1;
  uint64_t unused : 22;
};

struct RegisteredString {
  uint32_t id;
  /// It is the name that opens the capture window.
  uint32_t is_trigger;
};

/// Set by set_up_default_domain().
inline Domain default_domain{};
void set_up_default_domain();

inline Domain domain_of(nvtxDomainHandle_t handle) {
  return handle == nullptr ? default_domain : std::bit_cast<Domain>(handle);
}

bool is_trigger_name(std::string_view name);

inline std::string_view to_utf8(const char* text) { return text != nullptr ? text : ""; }
std::string to_utf8(const wchar_t* text);

nvtxDomainHandle_t create_domain(std::string_view name);
nvtxStringHandle_t register_string(std::string_view text);
void name_category(nvtxDomainHandle_t domain, uint32_t category, std::string_view name);
void name_thread(uint32_t tid, std::string_view name);

/// The newer way to name threads and streams.
void name_resource(const nvtxResourceAttributes_t* attributes);

}  // namespace gpuprof::collector
