#include "inject/cupti/call_table.h"

namespace gpuprof::collector {

CallTable::CallTable(const CuptiLibrary& cupti, CUpti_CallbackDomain domain,
                     bool keep_trivial_calls)
    : calls_(kIdLimit) {
  for (CUpti_CallbackId id = 1; id < kIdLimit; ++id) {
    const char* name = nullptr;
    if (cupti.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
    calls_[id].name = name;
    // Without variants such as _v2, _ptsz and _v3020. Some names start with two underscores.
    const std::string_view spelled = name;
    calls_[id].facts = classify_cuda_call(spelled.substr(0, spelled.find('_', 2)));
    calls_[id].is_skipped = !keep_trivial_calls && calls_[id].facts.has(kIsTrivial);
  }
}

uint32_t CallTable::name_of(CUpti_CallbackId id, Process& process) const {
  const Entry& call = entry(id);
  if (call.string == 0)
    call.string = process.define_string(spool::RecordType::kString,
                                        call.name != nullptr ? call.name : "[unknown CUDA call]");
  return call.string;
}

}  // namespace gpuprof::collector
