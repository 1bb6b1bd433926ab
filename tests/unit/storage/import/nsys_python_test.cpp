// The rows are spelled as nsys 2026.1 exports them.

#include <fcntl.h>
#include <gtest/gtest.h>

#include "base/text/text.h"
#include "spooled_run.h"
#include "storage/import/import.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof {
namespace {

class NsysPythonMarks : public testing::Test {
 protected:
  static constexpr Parts kParts = kPythonStacks | kCalls;

  NsysPythonMarks() {
    execute(R"(
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
INSERT INTO StringIds VALUES (70, '&lt;module&gt;'), (71, '/a.py'), (72, 'load'), (73, 'cuMemcpy');
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, globalTid, correlationId, nameId,
  returnValue);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (500, 600, 1, 16777217, 1, 73, 0);
CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid, domainId, jsonText);
INSERT INTO NVTX_EVENTS VALUES (1, NULL, 75, 'Python Periodic Sampling', 16777217, 1, NULL),
  (2, NULL, 34, 'of the program', 16777217, 0, NULL))");
  }

  void execute(const std::string& sql) const {
    File::open(path, O_RDWR | O_CREAT);
    storage::Database::open_for_writing(path).execute(sql);
  }

  void add_mark(int64_t time, std::string_view frames,
                std::string_view schema = "Python Periodic Sampling") const {
    execute(fmt::format(R"(INSERT INTO NVTX_EVENTS VALUES ({}, NULL, 34, NULL, 16777217, 1,
'{{"{}":{{"Thread state ID":1,"Thread state":"Running","Frames":[{}]}}}}'))",
                        time, schema, frames));
  }

  static TextRows rows(const Trace& trace, const auto& events) {
    return mapped(events, [&](const auto& event) {
      std::string row = fmt::format("{}-{} {}", event.time.start.count(), event.time.end.count(),
                                    trace.strings[event.name]);
      for (StackId at = event.stack; at != kNone<StackId>; at = trace.stacks.caller(at)) {
        const Frame& frame = trace.stacks[trace.stacks.innermost(at)];
        row += fmt::format(" < {}:{}:{}", trace.strings[frame.module],
                           trace.strings[frame.function], frame.line);
      }
      return row;
    });
  }

  ScratchFolder scratch;
  std::string path = scratch / "export.sqlite";
};

TEST_F(NsysPythonMarks, BecomeSamplesAndBacktracesEvenAfterASave) {
  const std::string top = R"({"Function":70,"File":71,"Line":9})";
  const std::string load = R"({"Function":72,"File":71,"Line":2},)" + top;
  add_mark(100, top);
  add_mark(200, load);
  add_mark(300, load);
  add_mark(400, "");
  add_mark(550, load, "Python Backtrace on CUDA");
  const std::string saved = scratch / "saved.sqlite";
  const Trace stored = storage::load_traces({path}, kAsStored);
  Reader reader(stored);
  storage::save_trace(reader, File::open(saved, O_RDWR | O_CREAT));

  for (const std::string& each : {path, saved}) {
    const Trace trace = storage::load_traces({each}, kParts);
    EXPECT_EQ(rows(trace, trace.python_samples),
              (TextRows{"100-200 <module> (a.py:9) < /a.py:<module>:9",
                        "200-400 load (a.py:2) < /a.py:load:2 < /a.py:<module>:9"}));
    EXPECT_EQ(rows(trace, trace.python_backtraces),
              TextRows{"500-600 cuMemcpy < /a.py:load:2 < /a.py:<module>:9"});
    EXPECT_EQ(trace.marks.size(), 1);
  }
}

TEST_F(NsysPythonMarks, WithoutPayloadsOrDamagedAreCounted) {
  execute("INSERT INTO NVTX_EVENTS VALUES (5, NULL, 34, NULL, 16777217, 1, NULL)");
  add_mark(100, R"({"Function":"x"})");
  const Trace trace = storage::load_traces({path}, kParts);
  const auto notes = trace.notes_on_results(trace.recordings.front());
  const Diagnostic* advice = find_by(notes, &Diagnostic::code, "no-python-payloads");
  ASSERT_NE(advice, nullptr);
  EXPECT_TRUE(contains(advice->message, "--include-json true"));
  EXPECT_NE(find_by(notes, &Diagnostic::code, "malformed"), nullptr);
  EXPECT_TRUE(trace.python_samples.empty());
}

}  // namespace
}  // namespace gpuprof
