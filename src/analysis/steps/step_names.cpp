#include "analysis/steps/step_names.h"

#include "base/text/text.h"
#include "events/python.h"
#include "model/names/names.h"

namespace gpuprof::analysis {

RangeRole role_by_name(std::string_view name) {
  const std::string words = fmt::format(" {} ", join(words_of_name(name), " "));
  const auto has = [&](std::initializer_list<std::string_view> any) {
    return contains_any(words, any);
  };
  if (name.starts_with("nn.Module")) return RangeRole::kLayer;
  // An operator or an optimiser has a step of its own.
  const bool is_part =
      contains(name, "::") || has({" optimizer ", " optimiser ", " optim ", " scheduler "});
  if (!is_part && has({" loop ", " steps ", " iterations ", " batches "})) return RangeRole::kLoop;
  if (!is_part && (has({" step ", " iter ", " iteration "}) || words.ends_with("step ")))
    return has({" val ", " valid", " eval", " test "}) ? RangeRole::kValidationStep
                                                       : RangeRole::kStep;
  // Such as "model.layers.#", the path of a module in a list.
  if ((contains(name, ".#") && !contains(name, "#.#")) ||
      (contains(name, "#") && has({" layers ", " blocks ", " encoder", " decoder"})) ||
      has({"layer ", " block ", " attention ", " attn ", " mlp ", " ffn ", " moe ", "norm ",
           " bottleneck ", " expert "}))
    return RangeRole::kLayer;
  if (is_part) return RangeRole::kUnknown;
  if (has({"batch "})) return RangeRole::kBatch;
  if (has({" forward ", " fwd ", " backward ", " bwd ", " prefill ", " layers "}))
    return RangeRole::kPass;
  if (has({" epoch "})) return RangeRole::kLoop;
  if (has({" train", " bench", " solve", " simulat", " main ", " timing ", " timed "}))
    return RangeRole::kRun;
  return RangeRole::kUnknown;
}

bool is_of_interpreter(std::string_view domain) {
  return domain == kGilDomain || domain == kPythonDomain;
}

}  // namespace gpuprof::analysis
