#pragma once

#include "analysis/selection/idle_selection.h"
#include "model/reader.h"

namespace gpuprof::output {

/// Calls `add(time, values...)` for each event of the kind, with its values of `fields`. The time
/// is what a summary counts of it.
template <class Add, class... Fields>
void for_each_time(Reader& reader, const Kind& kind, Add add, Fields... fields) {
  const Trace& trace = reader.trace();
  const size_t owner = trace.idle_times ? Trace::owner_field(kind) : Kind::kNoField;
  reader.scan(
      kind, only(kind.find(Role::kStart), kind.find(Role::kEnd), owner, fields...),
      kAllTime, [&](Batch & batch) __attribute__((flatten)) {
        const auto time_of = batch.times();
        const auto add_rows = [&](auto... columns) {
          for (size_t row = 0; row < batch.size; ++row)
            add(owner == Kind::kNoField
                    ? time_of(row).duration()
                    : analysis::overlap((*trace.idle_times)[trace.process_id(
                                            kind.fields[owner].role, batch[owner][row])],
                                        time_of(row)),
                columns[row]...);
        };
        add_rows(batch[fields]...);
      });
}

}  // namespace gpuprof::output
