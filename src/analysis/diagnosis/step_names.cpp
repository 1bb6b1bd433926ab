#include "analysis/diagnosis/step_names.h"

#include "base/text/text.h"
#include "model/names.h"

namespace gpuprof::analysis {

RangeRole role_by_name(std::string_view name) {
  const std::string words = " " + join(words_of_name(name), " ") + " ";
  const auto has = [&](std::initializer_list<std::string_view> any) {
    return contains_any(words, any);
  };
  if (name.starts_with("nn.Module") ||
      has({"layer ", " block ", " attention ", " attn ", " mlp ", " ffn ", " moe ", "norm "}))
    return RangeRole::kLayer;
  // An operator or an optimiser has a step of its own.
  if (contains(name, "::") || has({" optimizer ", " optimiser ", " optim ", " scheduler "}))
    return RangeRole::kUnknown;
  if (has({" loop ", " steps ", " iterations ", " batches "})) return RangeRole::kLoop;
  if (has({"step ", " iter ", " iteration "})) return RangeRole::kStep;
  if (has({"batch "})) return RangeRole::kBatch;
  if (has({" forward ", " fwd ", " backward ", " bwd ", " prefill ", " layers "}))
    return RangeRole::kPass;
  if (has({" epoch ", " train", " bench", " solve", " simulat", " main ", " timing ", " timed "}))
    return RangeRole::kLoop;
  return RangeRole::kUnknown;
}

}  // namespace gpuprof::analysis
