#include "output/data/data_tables.h"

#include "analysis/selection/selection.h"
#include "base/text/text.h"
#include "model/payload_strings.h"
#include "output/tables/format.h"

namespace gpuprof::output {
namespace {

using Type = ColumnTable::Type;
constexpr int64_t kNullValue = ColumnTable::kNull;

int64_t bits_of_real(double value) { return std::bit_cast<int64_t>(value + 0.0); }

/// The others only help to make sense of these.
bool has_data_table(const Kind& kind) {
  return kind.has(Role::kStart) && kEverything.has(kind) && &kind != &kBacktraceRow;
}

/// "registersPerThread" gives "registers_per_thread", and "MPI_P2P_EVENTS" gives "mpi_p2p_events".
std::string snake_case(std::string_view name) {
  std::string words;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && std::isupper(name[i]) != 0 && std::islower(name[i - 1]) != 0) words += '_';
    words += name[i];
  }
  return to_lower(words);
}

/// A kind's rows in order of their starts, with what its ids stand for.
class EventColumns {
 public:
  EventColumns(const Trace& trace, const Kind& kind)
      : trace_(trace), kind_(kind), events_(trace.table(kind)) {
    const size_t start = kind.find(Role::kStart);
    const auto order = std::make_shared<const std::vector<uint32_t>>(
        ids_by(events_.size(), [&](uint32_t row) { return events_.get(start, row); }));
    order_ = order.get();
    table_.row_count = order->size();
    table_.owners = {order};
  }

  ColumnTable make() && {
    add("start", kind_.find(Role::kStart), std::identity());
    if (!kind_.is_instant() && &kind_ != &kMark)
      table_.add("duration", Type::kInteger, [&events = events_, &order = *order_](size_t row) {
        return events.time(order[row]).duration().count();
      });
    for (size_t i = 0; i < kind_.fields.size(); ++i) add_field(i);
    if (kind_.fields.data() == kNvtxFields.data()) {
      add_text("domain", nvtx::kDomain);
      add_text("category_name", nvtx::kCategoryName);
      add_text("payload", nvtx::kJson);
    }
    add_owners();
    return std::move(table_);
  }

 private:
  void add(std::string name, size_t field, auto convert, Type type = Type::kInteger,
           std::function<std::string(int64_t)> text_of = {}) {
    if (find_by(table_.columns, &ColumnTable::Column::name, name) != nullptr) return;
    const auto value_of = [&events = events_, &order = *order_, field, convert](size_t row) {
      return convert(events.get(field, order[row]));
    };
    table_.add(std::move(name), type, value_of, std::move(text_of));
  }

  void add_field(size_t index) {
    using enum Role;
    const Field& field = kind_.fields[index];
    const bool is_name = index == kind_.find(kString);
    if (field.size == 0 || field.level == Level::kStored || (field.name.empty() && !is_name) ||
        !holds(std::array{kValue, kAmount, kTime, kString, kPayload, kCorrelation}, field.role))
      return;
    std::string name = is_name ? "name"
                       : field.role == kCorrelation
                           ? "correlation"
                           : snake_case(field.argument.empty() ? field.name : field.argument);
    if (field.is_string())
      return add_text(name.ends_with("_id") ? name.substr(0, name.size() - 3) : name, index);
    const auto known = [&field](int64_t value) {
      const bool is_blank = (field.is_blank_null || field.hides_blank) && value == field.blank;
      return is_blank ? kNullValue : field.labels.table.empty() ? value : field.labels.known(value);
    };
    if (field.labels.table.empty())
      return add(name, index, known, field.is_real() ? Type::kReal : Type::kInteger);
    add(name, index, known, Type::kText,
        [&field](int64_t value) { return std::string(field.labels.label(value)); });
  }

  void add_text(std::string name, size_t index) {
    const auto text_of = [&trace = trace_, role = kind_.fields[index].role](int64_t id) {
      const std::string_view text = trace.strings[id_at<StringId>(id)];
      if (role != Role::kPayload) return std::string(text);
      return replace_string_references(text, [&](std::string& out, int64_t inner) {
        append_json_string(out, trace.strings[id_at<StringId>(inner)]);
      });
    };
    add(
        std::move(name), index, [](int64_t id) { return id == 0 ? kNullValue : id; }, Type::kText,
        text_of);
  }

  void add_owners() {
    const Trace& trace = trace_;
    if (const size_t owner = Trace::owner_field(kind_); owner != Kind::kNoField) {
      const auto process_of = [&trace, role = kind_.fields[owner].role](int64_t id) {
        return trace.process_id(role, id);
      };
      add("rank", owner, [process_of, ranks = ranks_of_processes(trace)](int64_t id) {
        return ranks[process_of(id)];
      });
      add("pid", owner, [&trace, process_of](int64_t id) {
        const int64_t pid = trace.processes[process_of(id)].pid;
        return pid < 0 ? kNullValue : pid;
      });
    }
    if (kind_.has(Role::kThread))
      add("tid", kind_.find(Role::kThread),
          [&trace](int64_t id) { return trace.threads[id_at<ThreadId>(id)].tid; });
    if (kind_.has(Role::kGpu))
      add("device", kind_.find(Role::kGpu), [&trace](int64_t id) -> int64_t {
        return id_at<GpuId>(id) == kNone<GpuId> ? kNullValue : trace.gpus[id_at<GpuId>(id)].number;
      });
    if (!kind_.has(Role::kStream)) return;
    add("device", kind_.find(Role::kStream), [&trace](int64_t id) -> int64_t {
      const Stream& stream = trace.streams[id_at<StreamId>(id)];
      return stream.device == kUnknownDevice ? kNullValue : trace.gpus[stream.gpu].number;
    });
    add("stream", kind_.find(Role::kStream), [&trace](int64_t id) -> int64_t {
      const uint32_t number = trace.streams[id_at<StreamId>(id)].number;
      return number == kNotApplicable ? kNullValue : number;
    });
  }

  const Trace& trace_;
  const Kind& kind_;
  const EventTable& events_;
  const std::vector<uint32_t>* order_;
  ColumnTable table_;
};

Type type_of_column(ColumnType type) {
  if (is_text(type) || type == kAny) return Type::kText;
  return holds(std::array{kDecimal, kPercent, kRatio, kMegabytes, kRate}, type) ? Type::kReal
                                                                                : Type::kInteger;
}

}  // namespace

IdVector<ProcessId, int64_t> ranks_of_processes(const Trace& trace) {
  const int64_t fallback = analysis::rank_of_unranked(trace);
  IdVector<ProcessId, int64_t> ranks;
  for (const Process& process : trace.processes)
    ranks.add(process.rank.value_or(fallback == analysis::kNoRank ? kNullValue : fallback));
  return ranks;
}

std::vector<std::string> data_table_names() {
  std::vector<std::string> names = {std::string(kGpuWorkTable)};
  for (const Kind* kind : kKinds) {
    if (has_data_table(*kind)) names.push_back(snake_case(kind->name));
  }
  return names;
}

ColumnTable data_table(const Analysis& analysis, std::string_view name) {
  if (name == kGpuWorkTable) return gpu_work_table(analysis);
  for (const Kind* kind : kKinds) {
    if (has_data_table(*kind) && snake_case(kind->name) == name)
      return EventColumns(analysis.trace(), *kind).make();
  }
  const std::string near = suggestion(name, data_table_names());
  fail("unknown table '{}'{}", name,
       near.empty() ? "; the tables are " + join(data_table_names(), ", ") : near);
}

ColumnTable report_columns(const Table& table) {
  struct Stored {
    std::vector<std::vector<int64_t>> values;
    StringPool texts;
  };
  const auto shown = filtered(IdRange<uint32_t>(table.columns.size()), [&](uint32_t i) {
    return table.columns[i].audience == Audience::kAll ||
           table.columns[i].audience == Audience::kMachines;
  });
  const auto stored = std::make_shared<Stored>();
  stored->values.resize(table.columns.size());
  std::vector<Type> types =
      mapped(table.columns, [](const Column& column) { return type_of_column(column.type); });
  table.for_each_row(0, table.row_count, [&](size_t /*index*/, const Row& row) {
    for (const uint32_t i : shown) {
      std::vector<int64_t>& values = stored->values[i];
      const Cell& cell = row[i];
      if (types[i] == Type::kInteger && std::holds_alternative<double>(cell)) {
        types[i] = Type::kReal;
        for (int64_t& value : values)
          value = value == kNullValue ? value : bits_of_real(static_cast<double>(value));
      }
      const std::optional<double> number = number_in(cell);
      const auto* text = std::get_if<std::string_view>(&cell);
      const double unit =
          table.columns[i].type == kMegabytes || table.columns[i].type == kRate ? 1e6 : 1;
      if (types[i] == Type::kText) {
        std::string spelled;
        if (number) append_machine_number(spelled, cell, kAny, {});
        values.push_back(text == nullptr && !number
                             ? kNullValue
                             : index_of(stored->texts.intern(number ? spelled : *text)));
      } else {
        values.push_back(!number                   ? kNullValue
                         : types[i] == Type::kReal ? bits_of_real(*number / unit)
                                                   : std::get<int64_t>(cell));
      }
    }
  });
  ColumnTable result{
      .columns = {}, .row_count = table.row_count, .has_dictionaries = false, .owners = {stored}};
  for (const uint32_t i : shown)
    result.add(
        machine_header(table.columns[i], {}), types[i],
        [&values = stored->values[i]](size_t row) { return values[row]; },
        [&texts = stored->texts](int64_t id) { return std::string(texts[id_at<StringId>(id)]); });
  return result;
}

}  // namespace gpuprof::output
