#include "model/names/names.h"

#include <algorithm>

#include "base/text/text.h"

namespace gpuprof {

std::string fold_pytorch_ids(std::string_view name) {
  std::string out(name);
  for (const std::string_view marker : {", seq = ", ", op_id = "}) {
    const size_t at = out.find(marker);
    if (at == std::string::npos) continue;
    size_t end = at + marker.size();
    while (end < out.size() && is_digit(out[end])) ++end;
    if (end > at + marker.size()) out.erase(at, end - at);
  }
  return out;
}

std::string fold_numbers(std::string_view name) {
  std::string out;
  for (size_t at = 0; at < name.size();) {
    if (!is_digit(name[at])) {
      out += name[at++];
      continue;
    }
    const size_t end = std::find_if_not(name.begin() + at, name.end(), is_digit) - name.begin();
    const bool in_word =
        (at > 0 && is_letter(name[at - 1])) || (end < name.size() && is_letter(name[end]));
    if (in_word) {
      out += name.substr(at, end - at);
    } else if (!out.ends_with('#')) {
      out += '#';
    }
    at = end;
  }
  return out;
}

std::vector<std::string> words_of_name(std::string_view name) {
  const auto is_capital = [name](size_t at) {
    return at < name.size() && name[at] >= 'A' && name[at] <= 'Z';
  };
  std::vector<std::string> words;
  for (size_t at = 0; at < name.size(); ++at) {
    if (!is_letter(name[at])) continue;
    // The last of several capitals starts a word too, as in "APIKey".
    const bool is_before_small =
        at + 1 < name.size() && is_letter(name[at + 1]) && !is_capital(at + 1);
    if (at == 0 || !is_letter(name[at - 1]) ||
        (is_capital(at) && (!is_capital(at - 1) || is_before_small)))
      words.emplace_back();
    words.back() += name[at];
  }
  for (std::string& word : words) word = to_lower(word);
  return words;
}

bool matches_kernel(const std::string& pattern, std::string_view name) {
  return contains(name, pattern) || matches_glob(pattern, name) ||
         matches_glob(pattern, kernel_base_name(name));
}

bool is_communication_kernel(std::string_view name) {
  // torch.compile names a local kernel after the operators around it, collectives included.
  if (name.starts_with("triton_") && contains(name, "_fused_")) return false;
  // The function and its namespaces. Template arguments only name the types that it works on.
  const std::string_view base = kernel_base_name(name);
  const std::string words = fmt::format(
      " {} ", join(words_of_name(name.substr(0, base.data() - name.data() + base.size())), " "));
  // These reduce within one GPU, prepare for a collective, or hide one behind their own work.
  if (contains_any(words, {" block all", " warp all", " layout ", " gemm ", " matmul "}))
    return false;
  return contains_any(words,
                      {" nccl",      " rccl",          " msccl",         " nvshmem",
                       " deep ep ",  " userbuffers ",  " allreduce",     " all reduce ",
                       " allgather", " all gather ",   " reducescatter", " reduce scatter ",
                       " alltoall",  " all to all ",   " sendrecv ",     " pushrecv ",
                       " pullrecv ", " cross device ", " multimem ",     " on stream kernel "});
}

}  // namespace gpuprof
