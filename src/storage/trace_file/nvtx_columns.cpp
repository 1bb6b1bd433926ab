#include "storage/trace_file/nvtx_columns.h"

#include "base/text/text.h"
#include "model/nsys/python_marks.h"
#include "model/payload_strings.h"
#include "model/reader.h"

namespace gpuprof::storage {
namespace {

std::array<int64_t, 3> scope_of(Batch& batch, size_t row, int64_t category) {
  return {static_cast<int64_t>(process_part(GlobalId{batch[nvtx::kThread][row]})),
          batch[nvtx::kDomainId][row], category};
}

}  // namespace

Columns NvtxColumns::sources(Columns wanted) {
  const auto behind = [wanted](size_t derived, auto... columns) {
    return (wanted & only(derived)) != 0 ? only(columns...) : 0;
  };
  return wanted | behind(nvtx::kName, nvtx::kText, nvtx::kTextId) |
         behind(nvtx::kDomain, nvtx::kThread, nvtx::kDomainId) |
         behind(nvtx::kCategoryName, nvtx::kThread, nvtx::kDomainId, nvtx::kCategory) |
         behind(nvtx::kFlags, nvtx::kRow) | behind(nvtx::kJson, nvtx::kJsonText, nvtx::kJsonTextId);
}

const NvtxColumns::Names& NvtxColumns::names() {
  if (names_) return *names_;
  Names& names = names_.emplace();
  using namespace nvtx;
  const Columns columns = only(kText, kTextId, kThread, kDomainId, kCategory);
  scanner_.scan(kNvtxName, columns, kAllTime, [&](FileBatch& batch) {
    for (size_t row = 0; row < batch.size; ++row) {
      const int64_t text = batch[kText][row];
      const StringId name = batch.columns[kTextId].nulls[row] == 0
                                ? file_strings_[batch[kTextId][row]]
                                : strings_.intern(text < 0 ? "" : batch.text(text));
      const auto type = static_cast<NvtxType>(batch[kType][row]);
      const int64_t category = type == NvtxType::kDomainName ? -1 : batch[kCategory][row];
      (type == NvtxType::kThreadName ? names.threads[GlobalId{batch[kThread][row]}]
                                     : names.of_scopes[scope_of(batch, row, category)]) = name;
    }
    return kAllTime;
  });
  return names;
}

const DenseMap<int64_t, uint8_t>& NvtxColumns::partial_ranges() {
  if (partial_ranges_) return *partial_ranges_;
  auto& flags = partial_ranges_.emplace();
  TableScan scan(file_, "GPUPROF_PARTIAL_RANGES");
  const auto at = scan.columns("rangeRow", "leftOpen", "clippedAtStart", "clippedAtEnd");
  while (scan.next())
    flags[at[0].integer()] = (at[1].integer() != 0 ? kLeftOpen : 0) |
                             (at[2].integer() != 0 ? kClippedAtStart : 0) |
                             (at[3].integer() != 0 ? kClippedAtEnd : 0);
  return flags;
}

/// As in nsys, a range with no end lasts to the last NVTX event. Ours always have one.
int64_t NvtxColumns::last_time() {
  if (last_time_) return *last_time_;
  last_time_ = INT64_MIN;
  if (file_.has_table("GPUPROF_META")) return *last_time_;
  BatchScanner scanner(file_);
  for (const Kind* kind : {&kRange, &kMark}) {
    scanner.scan(*kind, 0, kAllTime, [this](FileBatch& batch) {
      last_time_ = std::max(*last_time_, std::ranges::max(batch[Role::kEnd]));
      return kAllTime;
    });
  }
  return *last_time_;
}

void NvtxColumns::resolve_names(FileBatch& batch) {
  auto& [ends, lacks_end] = batch.columns[nvtx::kEnd];
  const std::span flags = batch[nvtx::kFlags];
  std::ranges::fill(flags, 0);
  for (size_t row = 0; row < batch.size && batch.kind == &kRange; ++row) {
    if (lacks_end[row] == 0) continue;
    lacks_end[row] = 0;
    ends[row] = std::max(ends[row], last_time());
    if (!flags.empty()) flags[row] = kLeftOpen;
  }
  for (size_t row = 0; row < flags.size() && partial_ranges().size() > 0; ++row) {
    if (const uint8_t* found = partial_ranges().find(batch[nvtx::kRow][row])) flags[row] |= *found;
  }
  const auto name_of = [&](size_t row, int64_t category) {
    const StringId* name = names().of_scopes.find(scope_of(batch, row, category));
    return name != nullptr ? index_of(*name) : 0;
  };
  const std::span domains = batch[nvtx::kDomain];
  const std::span domain_ids = batch[nvtx::kDomainId];
  for (size_t row = 0; row < domains.size(); ++row)
    domains[row] = domain_ids[row] == 0 ? 0 : name_of(row, -1);
  const std::span categories = batch[nvtx::kCategory];
  for (size_t row = 0; row < batch[nvtx::kCategoryName].size(); ++row)
    batch[nvtx::kCategoryName][row] = categories[row] == 0 ? 0 : name_of(row, categories[row]);
}

StringId NvtxColumns::with_pool_references(StringId json) {
  if (json == StringId{}) return json;
  if (!has_string_references(strings_[json])) {
    if (!is_nsys_python_payload(strings_[json])) return json;
    return payloads_.get(json, [&] {
      return strings_.intern(with_python_string_references(
          strings_[json], [this](int64_t id) { return file_strings_[id]; }));
    });
  }
  return payloads_.get(json, [&] {
    return strings_.intern(
        replace_string_references(strings_[json], [&](std::string& out, int64_t id) {
          file_strings_[id] != StringId{} ? append_string_reference(out, file_strings_[id])
                                          : append_json_string(out, "[unknown]");
        }));
  });
}

void NvtxColumns::resolve_texts(Batch& batch) {
  for (const size_t column : {nvtx::kJsonText, nvtx::kJsonTextId}) {
    for (int64_t& json : batch[column])
      json = index_of(with_pool_references(id_at<StringId>(json)));
  }
  for (const auto& [derived, text, id] :
       {std::array{nvtx::kName, nvtx::kText, nvtx::kTextId},
        std::array{nvtx::kJson, nvtx::kJsonText, nvtx::kJsonTextId}}) {
    const std::span values = batch[derived];
    const std::span texts = batch[text];
    const auto& [ids, lacks_id] = batch.columns[id];
    for (size_t row = 0; row < values.size(); ++row)
      values[row] = lacks_id[row] != 0 ? texts[row] : ids[row];
  }
}

}  // namespace gpuprof::storage
