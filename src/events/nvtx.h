#pragma once

// NVTX's ranges and marks, and its names of domains, categories and threads. They share a table.

#include "events/kind.h"

namespace gpuprof {

/// NVTX_EVENTS.eventType
enum class NvtxType : uint8_t {
  kCategoryName = 33,
  kMark = 34,
  kThreadName = 39,
  kPushPop = 59,
  kStartEnd = 60,
  kTextMark = 65,
  kTextPushPop = 70,
  kTextStartEnd = 71,
  kDomainName = 75,
  /// No file has these three. They are worked out from the tables of Vulkan and OpenGL.
  kGraphicsLabel = 253,
  kQueueLabel = 254,
  kFrame = 255,
};

constexpr bool is_any_of(int64_t value, auto... types) {
  return ((value == static_cast<int64_t>(types)) || ...);
}

/// Why a range's times are not those of its own begin and end calls.
enum RangeFlag : uint8_t { kLeftOpen = 1, kClippedAtStart = 2, kClippedAtEnd = 4 };

struct Range {
  Interval time;
  ThreadId thread{};
  ThreadId end_thread{};
  StringId name{};
  StringId domain{};
  /// Its row in the file, which nsys's reports show as its id.
  uint32_t row = 0;
  NvtxType type = NvtxType::kPushPop;
  /// RangeFlag bits.
  uint8_t flags = 0;
  /// The process's own number for the domain.
  uint32_t domain_id = 0;
  uint32_t category = 0;
  StringId category_name{};
  /// A structured payload, as a JSON object. It refers to long strings: see payload_strings.h.
  StringId json{};

  bool is_derived() const { return type >= NvtxType::kGraphicsLabel; }
  bool is_push_pop() const {
    return type == NvtxType::kPushPop || type == NvtxType::kTextPushPop || is_derived();
  }
};

inline constexpr std::array kNvtxFields = {
    start_column(),
    end_column().nullable().or_else("start"),
    column(&Range::name),
    column(&Range::type, "eventType"),
    spare("rangeId"),
    column(&Range::category, "category").null_if(0).detail(),
    spare("color").detail(),
    spare("text", Role::kString).stored_as(Storage::kText),
    column(&Range::thread, "globalTid").nullable(),
    column(&Range::end_thread, "endGlobalTid").nullable().or_else("globalTid"),
    spare("textId", Role::kString),
    column(&Range::domain_id, "domainId").nullable().only_stored(),
    spare("uint64Value").detail(),
    spare("int64Value").detail(),
    spare("doubleValue").stored_as(Storage::kReal).detail(),
    spare("uint32Value").detail(),
    spare("int32Value").detail(),
    spare("floatValue").stored_as(Storage::kReal).detail(),
    spare("jsonTextId", Role::kPayload),
    spare("jsonText", Role::kPayload).stored_as(Storage::kText),
    spare("binaryData").binary(),
    column(&Range::domain),
    column(&Range::row).as(Role::kRow),
    column(&Range::flags),
    column(&Range::category_name).detail(),
    column(&Range::json).as(Role::kPayload).detail(),
};

// The payload of the NVTX_EVENTS row r. Each step of the recursion puts one long string in place of
// its reference: see model/payload_strings.h.
#define GPUPROF_PAYLOAD_SQL                                                                      \
  "coalesce(r.uint64Value, r.int64Value, r.doubleValue, r.uint32Value, r.int32Value, "           \
  "r.floatValue, CASE WHEN instr(r.jsonText, '{\"$string\":') THEN ("                            \
  "WITH RECURSIVE step(done, rest, mark) AS ("                                                   \
  "SELECT '', r.jsonText, '{\"$string\":' UNION ALL "                                            \
  "SELECT done || substr(rest, 1, instr(rest, mark) - 1) || json_quote(("                        \
  "SELECT value FROM StringIds WHERE id = CAST(substr(rest, instr(rest, mark) + 11) AS "         \
  "INTEGER))), "                                                                                 \
  "substr(rest, instr(rest, mark) + max(instr(substr(rest, instr(rest, mark)), '}'), 1)), mark " \
  "FROM step WHERE instr(rest, mark)) "                                                          \
  "SELECT done || rest FROM step WHERE NOT instr(rest, mark)) ELSE r.jsonText END, "             \
  "(SELECT value FROM StringIds WHERE id = r.jsonTextId))"

inline constexpr Kind kRange{.name = "ranges",
                             .table = "NVTX_EVENTS",
                             .fields = kNvtxFields,
                             .shape = Shape::kOnThread,
                             .window = WindowPolicy::kClip,
                             .rows = {"eventType",
                                      [](int64_t type) {
                                        using enum NvtxType;
                                        return is_any_of(type, kPushPop, kStartEnd, kTextPushPop,
                                                         kTextStartEnd);
                                      }},
                             .noun = {"range"},
                             .track = {"nvtx", "Range", "NVTX", "range", "", 0},
                             .view = R"sql(
SELECT r.start AS start, r.end AS end, r.end - r.start AS duration,
  coalesce(n.value, r.text, '') AS name, coalesce(d.name, '') AS domain,
  CASE WHEN r.eventType IN (59, 70) THEN 'PushPop' ELSE 'StartEnd' END AS style,
  r.globalTid >> 24 & 16777215 AS pid, r.globalTid & 16777215 AS tid, r.category AS category,
  )sql" GPUPROF_PAYLOAD_SQL R"sql( AS payload,
  coalesce(p.leftOpen, r.end IS NULL) AS left_open,
  coalesce(p.clippedAtStart OR p.clippedAtEnd, 0) AS clipped, r.globalTid >> 24 << 24 AS process
FROM NVTX_EVENTS r LEFT JOIN StringIds n ON n.id = r.textId
  LEFT JOIN domains d ON d.id = r.domainId AND d.process = r.globalTid >> 24 << 24
  LEFT JOIN GPUPROF_PARTIAL_RANGES p ON p.rangeRow = r.rowid
WHERE r.eventType IN (59, 60, 70, 71))sql"};

/// Where the fields lie that are read or written together.
namespace nvtx {
inline constexpr size_t kEnd = kRange.find("end");
inline constexpr size_t kType = kRange.find("eventType");
inline constexpr size_t kCategory = kRange.find("category");
inline constexpr size_t kText = kRange.find("text");
inline constexpr size_t kTextId = kRange.find("textId");
inline constexpr size_t kThread = kRange.find("globalTid");
inline constexpr size_t kEndThread = kRange.find("endGlobalTid");
inline constexpr size_t kDomainId = kRange.find("domainId");
inline constexpr size_t kJsonText = kRange.find("jsonText");
inline constexpr size_t kJsonTextId = kRange.find("jsonTextId");
inline constexpr size_t kName = kRange.find(&Range::name);
inline constexpr size_t kDomain = kRange.find(&Range::domain);
inline constexpr size_t kRow = kRange.find(&Range::row);
inline constexpr size_t kFlags = kRange.find(&Range::flags);
inline constexpr size_t kCategoryName = kRange.find(&Range::category_name);
inline constexpr size_t kJson = kRange.find(&Range::json);
}  // namespace nvtx

inline constexpr Kind kMark{
    .name = "marks",
    .table = kRange.table,
    .fields = kNvtxFields,
    .shape = Shape::kOnThread,
    .rows = {"eventType",
             [](int64_t type) { return is_any_of(type, NvtxType::kMark, NvtxType::kTextMark); }},
    .noun = {"mark"},
    .track = {"nvtx_mark", "Mark", "Marks", "range", "", 1},
    .view = R"sql(
SELECT r.start AS time, coalesce(n.value, r.text, '') AS name, coalesce(d.name, '') AS domain,
  r.globalTid >> 24 & 16777215 AS pid, r.globalTid & 16777215 AS tid, r.category AS category,
  )sql" GPUPROF_PAYLOAD_SQL R"sql( AS payload, r.globalTid >> 24 << 24 AS process
FROM NVTX_EVENTS r LEFT JOIN StringIds n ON n.id = r.textId
  LEFT JOIN domains d ON d.id = r.domainId AND d.process = r.globalTid >> 24 << 24
WHERE r.eventType IN (34, 65))sql"};

inline constexpr Kind kNvtxName{.name = "domains",
                                .table = kRange.table,
                                .fields = kNvtxFields,
                                .shape = Shape::kDefinition,
                                .rows = {"eventType",
                                         [](int64_t type) {
                                           using enum NvtxType;
                                           return is_any_of(type, kDomainName, kCategoryName,
                                                            kThreadName);
                                         }},
                                .view = R"sql(
SELECT globalTid >> 24 << 24 AS process, domainId AS id, max(text) AS name
FROM NVTX_EVENTS WHERE eventType = 75 GROUP BY 1, 2)sql"};

}  // namespace gpuprof
