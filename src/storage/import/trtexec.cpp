#include "storage/import/trtexec.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "base/utf8.h"
#include "model/trace.h"

namespace gpuprof::storage {
namespace {

std::string from_utf16(std::string_view bytes, bool is_little_endian) {
  const auto unit_at = [&](size_t at) -> char32_t {
    const auto first = static_cast<uint8_t>(bytes[at]);
    const auto second = static_cast<uint8_t>(bytes[at + 1]);
    return is_little_endian ? second << 8 | first : first << 8 | second;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit_at(at);
    if (code >> 10 == 0xD800 >> 10 && at + 3 < bytes.size() &&
        unit_at(at + 2) >> 10 == 0xDC00 >> 10) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(at) & 0x3FF));
    }
    append_utf8(text, code);
  }
  return text;
}

/// Windows editors add a byte order mark, and PowerShell's `>` writes UTF-16.
std::string read_as_utf8(const std::string& path) {
  std::string bytes = File::open(path, O_RDONLY).read_to_end();
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    bytes = from_utf16(bytes, bytes[0] == '\xFF');
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  return bytes;
}

std::string next_text(JsonCursor& json) {
  std::string scratch;
  return std::string(unescape_json(json.scalar(), scratch));
}

/// From the likes of "Channel major FP16 format where channel % 8 == 0", or just "Half".
std::string precision_in(const std::string& format) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  static constexpr auto kSpellings = std::to_array<Spelling>({{"fp32", "FP32"},
                                                              {"float", "FP32"},
                                                              {"fp16", "FP16"},
                                                              {"half", "FP16"},
                                                              {"bf16", "BF16"},
                                                              {"bfloat16", "BF16"},
                                                              {"fp8", "FP8"},
                                                              {"fp4", "FP4"},
                                                              {"int64", "INT64"},
                                                              {"int32", "INT32"},
                                                              {"int8", "INT8"},
                                                              {"uint8", "UINT8"},
                                                              {"int4", "INT4"},
                                                              {"bool", "BOOL"}});
  for (const std::string& word : split(to_lower(format), ' ')) {
    for (const auto& [spelling, precision] : kSpellings) {
      if (word == spelling) return std::string(precision);
    }
  }
  return format;
}

std::string first_tensor_precision(JsonCursor& json) {
  std::string precision;
  json.elements([&] {
    json.members([&](std::string_view key) {
      if (!precision.empty() || (key != "Format/Datatype" && key != "Datatype")) return json.skip();
      precision = precision_in(next_text(json));
    });
  });
  return precision;
}

/// The X of each "[ONNX Layer: X]". Entries are split by 0x1E or 0x1F, and X may hold brackets.
std::vector<std::string> onnx_nodes_in(std::string metadata) {
  constexpr std::string_view kLead = "[ONNX Layer: ";
  std::replace(metadata.begin(), metadata.end(), '\x1F', '\x1E');
  std::vector<std::string> nodes;
  for (const std::string& entry : split(metadata, '\x1E')) {
    if (!entry.starts_with(kLead) || !entry.ends_with(']')) continue;
    std::string node = entry.substr(kLead.size(), entry.size() - kLead.size() - 1);
    if (!node.empty() && std::find(nodes.begin(), nodes.end(), node) == nodes.end())
      nodes.push_back(std::move(node));
  }
  return nodes;
}

LayerInfo next_layer_info(JsonCursor& json) {
  if (json.peek() == '"') return {next_text(json)};
  LayerInfo layer;
  std::string tactic_number;
  json.members([&](std::string_view key) {
    if (key == "Name") {
      layer.name = next_text(json);
    } else if (key == "LayerType") {
      layer.type = next_text(json);
    } else if (key == "Inputs") {
      layer.precision = first_tensor_precision(json);
    } else if (key == "Outputs") {
      layer.output_precision = first_tensor_precision(json);
    } else if (key == "TacticName") {
      layer.tactic = next_text(json);
    } else if (key == "TacticValue") {
      tactic_number = next_text(json);
    } else if (key == "Metadata") {
      layer.onnx_nodes = onnx_nodes_in(next_text(json));
    } else {
      json.skip();
    }
  });
  if (layer.tactic.empty()) layer.tactic = tactic_number;
  if (layer.precision.empty()) layer.precision = layer.output_precision;
  return layer;
}

/// Reads milliseconds. What is no time, such as the "nan" of a layer that never ran, is missing.
std::optional<double> next_nanoseconds(JsonCursor& json) {
  const std::string_view text = json.scalar();
  double time = -1;
  std::from_chars(text.data(), text.data() + text.size(), time);
  time *= 1e6;
  return time >= 0 && time < static_cast<double>(kTimeLimit.count()) ? std::optional(time)
                                                                     : std::nullopt;
}

/// The first entry is no layer, and has only the count of runs.
LayerTime next_layer_time(JsonCursor& json) {
  LayerTime layer;
  json.members([&](std::string_view key) {
    if (key == "name") {
      layer.name = next_text(json);
    } else if (key == "count") {
      layer.runs = parse_integer(json.scalar());
    } else if (key == "timeMs") {
      if (const auto time = next_nanoseconds(json)) layer.total = Nanos(std::llround(*time));
    } else if (key == "averageMs") {
      layer.mean = next_nanoseconds(json);
    } else if (key == "medianMs") {
      layer.median = next_nanoseconds(json);
    } else {
      json.skip();
    }
  });
  return layer;
}

/// Either of the two files. Both readers look for both, to tell the user of a mix-up.
struct TrtexecFile {
  EngineInfo engine;
  std::vector<LayerTime> times;

  explicit TrtexecFile(const std::string& path) {
    const std::string text = read_as_utf8(path);
    if (trim(text).empty()) return;
    JsonCursor json(text);
    try {
      if (json.peek() == '{')
        read_engine(json);
      else if (json.peek() == '[')
        read_times(json);
    } catch (const JsonCursor::Incomplete&) {
      fail("{} is cut off; write it again with trtexec", path);
    } catch (const JsonCursor::Malformed& error) {
      fail("{}, line {}: {}; write it again with trtexec", path,
           1 + std::count(text.data(), json.position(), '\n'), error.problem);
    }
  }

  void read_engine(JsonCursor& json) {
    json.members([&](std::string_view key) {
      if (key != "Layers") return json.skip();
      json.elements([&] {
        if (LayerInfo layer = next_layer_info(json); !layer.name.empty())
          engine.add(std::move(layer));
      });
    });
  }

  void read_times(JsonCursor& json) {
    std::optional<int64_t> runs;
    json.elements([&] {
      LayerTime layer = next_layer_time(json);
      if (layer.runs) runs = layer.runs;
      layer.runs = runs;
      if (!layer.name.empty()) times.push_back(std::move(layer));
    });
    // Any list of named things would get this far, a Chrome trace among them.
    if (std::none_of(times.begin(), times.end(),
                     [](const LayerTime& layer) { return layer.total.has_value(); }))
      times.clear();
  }
};

}  // namespace

EngineInfo read_layer_info(const std::string& path) {
  TrtexecFile file(path);
  if (!file.times.empty())
    fail("{} holds layer times, not layer information; give it to stats --layer-profile", path);
  if (file.engine.layers().empty())
    fail("{} lists no TensorRT layers; write them with trtexec --exportLayerInfo=FILE", path);
  return std::move(file.engine);
}

std::vector<LayerTime> read_layer_profile(const std::string& path) {
  TrtexecFile file(path);
  if (!file.engine.layers().empty())
    fail("{} holds layer information, not times; give it to --layer-info", path);
  if (file.times.empty())
    fail("{} has no TensorRT layer times; write them with trtexec --exportProfile=FILE", path);
  return std::move(file.times);
}

}  // namespace gpuprof::storage
