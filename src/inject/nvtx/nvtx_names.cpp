#include "inject/nvtx/nvtx_names.h"

#include <nvtx3/nvToolsExtCuda.h>
#include <pthread.h>

#include <cstddef>
#include <map>

#include "base/text/utf8.h"
#include "inject/cupti/cuda_tracer.h"
#include "inject/runtime/process.h"

namespace gpuprof::collector {
namespace {

using spool::RecordType;

/// nvToolsExtCudaRt.h has it, but needs the runtime's headers.
constexpr uint32_t kRuntimeStreamResource = 5U << 16 | 1;

Domain describe_domain(std::string_view name, bool is_default) {
  const spool::Settings& chosen = settings();
  const std::string entry = "\n" + std::string(is_default ? "default" : name) + "\n";
  const bool is_listed =
      std::string_view(chosen.filtered_domains.data()).find(entry) != std::string_view::npos;
  Domain domain{};
  domain.is_excluded = chosen.domain_filter ==
                       (is_listed ? spool::DomainFilter::kExclude : spool::DomainFilter::kInclude);
  domain.is_watched = chosen.trigger == spool::Trigger::kNvtx &&
                      (chosen.trigger_in_any_domain || name == chosen.trigger_domain.data());
  return domain;
}

}  // namespace

void set_up_default_domain() { default_domain = describe_domain("", true); }

bool is_trigger_name(std::string_view name) { return name == settings().trigger_name.data(); }

std::string to_utf8(const wchar_t* text) {
  std::string out;
  for (; text != nullptr && *text != L'\0'; ++text) append_utf8(out, static_cast<char32_t>(*text));
  return out;
}

nvtxDomainHandle_t create_domain(std::string_view name) {
  // Each library creates its own handle for a domain that they share.
  static std::map<std::string, Domain, std::less<>>* known = nullptr;
  Process& process = current_process();
  const NamesLock lock;
  if (known == nullptr) known = new std::map<std::string, Domain, std::less<>>;
  auto found = known->find(name);
  if (found == known->end()) {
    Domain domain = describe_domain(name, false);
    domain.id = ++attachment.header->last_domain;
    domain.index = std::min<size_t>(known->size() + 1, UINT16_MAX);
    process.define_name(RecordType::kDomain, domain.id, name);
    found = known->emplace(name, domain).first;
  }
  return std::bit_cast<nvtxDomainHandle_t>(found->second);
}

nvtxStringHandle_t register_string(std::string_view text) {
  const RegisteredString handle{current_process().define_string(RecordType::kString, text),
                                is_trigger_name(text) ? 1U : 0U};
  return std::bit_cast<nvtxStringHandle_t>(handle);
}

void name_category(nvtxDomainHandle_t domain, uint32_t category, std::string_view name) {
  current_process().define_name(RecordType::kCategory, category, name, domain_of(domain).id);
}

void name_thread(uint32_t tid, std::string_view name) {
  // Many programs pass pthread_self(), as old documentation told them to.
  if (tid == static_cast<uint32_t>(pthread_self())) tid = current_tid();
  current_process().define_name(RecordType::kNvtxThreadName, tid, name);
}

void name_resource(const nvtxResourceAttributes_t* attributes) {
  if (attributes == nullptr || attributes->size < sizeof *attributes) return;
  std::string name;
  if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII) name = to_utf8(attributes->message.ascii);
  if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE)
    name = to_utf8(attributes->message.unicode);
  if (name.empty()) return;
  const auto type = static_cast<uint32_t>(attributes->identifierType);
  const uint64_t id = attributes->identifier.ullValue;
  if (type == NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE ||
      (type == NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX && id == pthread_self())) {
    name_thread(static_cast<uint32_t>(id), name);
  } else if (type == NVTX_RESOURCE_TYPE_CUDA_STREAM || type == kRuntimeStreamResource) {
    name_cuda_stream(attributes->identifier.pValue, name);
  }
}

}  // namespace gpuprof::collector
