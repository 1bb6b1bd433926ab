#include "record/gpu/machine_facts.h"

#include "base/bytes.h"

namespace gpuprof::record {

std::string MachineFacts::to_record() const {
  return to_bytes(spool::RecordHeader{spool::RecordType::kMachine, 0}, *this);
}

bool MachineFacts::read_record(std::string_view record) try {
  spool::RecordHeader header{};
  MachineFacts facts;
  from_bytes(record, header, facts);
  if (std::ranges::any_of(facts.devices, [](const Device& device) { return device.uuids.empty(); }))
    return false;
  *this = std::move(facts);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace gpuprof::record
