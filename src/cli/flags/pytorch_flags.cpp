#include "base/error.h"
#include "base/text/text.h"
#include "cli/flags/capture_flags.h"

namespace gpuprof::cli::commands {

void CaptureFlags::declare_pytorch(Options& options, record::CaptureOptions& capture) {
  static constexpr std::string_view kValues =
      "functions-trace operators memory autograd-nvtx autograd-shapes-nvtx none";
  options.parsed("--pytorch", "[WHAT,...]",
                 "Record PyTorch's steps and modules, and sample Python; also operators or memory",
                 [&capture](const std::string& given) {
                   std::string text = given == "true" ? "functions-trace" : given;
                   if (given == "false") text = "none";
                   Words values = capture.pytorch.value_or(Words());
                   for (const std::string& value : split(text + ",", ',')) {
                     choose(value, kValues);
                     if (!holds(values, value)) values.push_back(value);
                   }
                   if (holds(values, "none") && contains(text, ","))
                     fail("none cannot go with other values");
                   capture.pytorch = holds(values, "none") ? Words() : values;
                 });
  options.choices(kValues);
  options.bare_value("functions-trace");
}

}  // namespace gpuprof::cli::commands
