#include "record/gpu/machine_facts.h"

#include "base/bytes.h"
#include "record/recovery/saved_warnings.h"

namespace gpuprof::record {

std::string MachineFacts::to_record() const {
  ByteWriter out;
  out.put(spool::RecordHeader{spool::RecordType::kMachine, 0});
  out.put_text(driver_version);
  out.put(keeps);
  out.put(devices.size());
  for (const Device& device : devices) {
    out.put(device.index);
    out.put_text(device.name);
    out.put(device.uuids.size());
    for (const std::string& uuid : device.uuids) out.put_text(uuid);
  }
  out.put(links.size());
  for (const GpuLink& link : links) {
    out.put(link.from);
    out.put(link.to);
    for (const std::string& text :
         {link.from_uuid, link.to_uuid, link.connection, link.p2p_read, link.p2p_write})
      out.put_text(text);
  }
  put_warnings(out, notes);
  return out.bytes();
}

bool MachineFacts::read_record(std::string_view record) try {
  ByteReader in(record);
  in.get<spool::RecordHeader>();
  MachineFacts facts;
  facts.driver_version = in.get_text();
  facts.keeps = in.get<Keeps>();
  for (auto count = in.get<size_t>(); count > 0; --count) {
    Device& device = facts.devices.emplace_back(Device{in.get<uint32_t>(), in.get_text(), {}});
    for (auto uuids = in.get<size_t>(); uuids > 0; --uuids) device.uuids.push_back(in.get_text());
    if (device.uuids.empty()) return false;
  }
  for (auto count = in.get<size_t>(); count > 0; --count)
    facts.links.push_back({in.get<uint32_t>(), in.get<uint32_t>(), in.get_text(), in.get_text(),
                           in.get_text(), in.get_text(), in.get_text()});
  facts.notes = get_warnings(in);
  *this = std::move(facts);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace gpuprof::record
