#include "import_fixture.h"
#include "storage/import/import.h"

namespace gpuprof::storage {
namespace {

class TrtexecImport : public ImportFixture {
 protected:
  Lines layers_in(std::string_view bytes) const {
    write_input(bytes);
    const EngineInfo engine = read_layer_info(path);
    Lines lines;
    for (const LayerInfo& layer : engine.layers()) {
      lines.push_back(join({layer.name, layer.type, layer.precision, layer.output_precision,
                            layer.tactic, join(layer.onnx_nodes, "+")},
                           ","));
    }
    return lines;
  }
};

TEST_F(TrtexecImport, ReadsLayersInDetailOrByName) {
  EXPECT_EQ(
      layers_in(R"({"Layers": [
    {"Name": "conv", "LayerType": "Convolution", "TacticValue": "0x2a", "TacticName": "fprop",
     "Inputs": [{"Format/Datatype": "Four wide Int8 format"}, {"Format/Datatype": "Half"}],
     "Outputs": [{"Datatype": "Float"}], "Metadata": "[ONNX Layer: a[0]]\u001e[ONNX Layer: b]"},
    {"Name": "fused", "TacticValue": "0x07", "Outputs": [{"Format/Datatype": "Half"}]},
    "view", "conv"]})"),
      (Lines{"conv,Convolution,INT8,FP32,fprop,a[0]+b", "fused,,FP16,FP16,0x07,", "view,,,,,"}));
}

TEST_F(TrtexecImport, SkipsValuesOfTheWrongKind) {
  EXPECT_EQ(
      layers_in(
          R"({"Layers": [7, null, [], {"Name": {}}, {"Name": "a", "Inputs": 3, "Metadata": []}]})"),
      Lines{"a,,,,,"});
}

TEST_F(TrtexecImport, ReadsTimesInMilliseconds) {
  write_input(R"([{"count": 4}, {"name": "a", "timeMs": 3, "averageMs": 0.75, "medianMs": 5e-1},
                  {"name": "idle", "timeMs": 0, "averageMs": -nan, "medianMs": 1e300}])");
  const auto is_layer = [](const char* name, int total, std::optional<double> mean,
                           std::optional<double> median) {
    return testing::FieldsAre(name, 4, Nanos(total), mean, median);
  };
  EXPECT_THAT(read_layer_profile(path),
              testing::ElementsAre(is_layer("a", 3'000'000, 750'000, 500'000),
                                   is_layer("idle", 0, std::nullopt, std::nullopt)));
}

TEST_F(TrtexecImport, ReadsUtf16InEitherOrder) {
  std::u16string text = u"\uFEFF{\"Layers\": [\"\u5377\u79EF \U0001F600?\"]}";
  text[text.find('?')] = 0xD800;
  std::string little;
  std::string big;
  for (const char16_t unit : text) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  EXPECT_EQ(layers_in(little), Lines{"\u5377\u79EF \U0001F600,,,,,"});
  EXPECT_EQ(layers_in(big), Lines{"\u5377\u79EF \U0001F600,,,,,"});
  EXPECT_THAT([&] { layers_in(little.substr(0, little.size() - 1)); }, fails_with("is cut off"));
}

TEST_F(TrtexecImport, SaysWhatIsWrongWithAFile) {
  EXPECT_THAT([&] { layers_in("{\"Layers\": [\"a\"\n\"b\"]}"); }, fails_with("input, line 2: "));
  EXPECT_THAT([&] { layers_in(R"([{"name": "a", "timeMs": 1}])"); },
              fails_with("holds layer times"));
  EXPECT_THAT([&] { layers_in("Layers"); }, fails_with("lists no TensorRT layers"));
  EXPECT_THAT([&] { layers_in(std::string(1'000'000, '[')); },
              fails_with("nested more than 64 deep"));
  constexpr std::string_view kWhole = R"({"Layers": ["a\n\u00e9", -1.5e3, nan, true]})";
  for (size_t size = 1; size < kWhole.size(); ++size)
    EXPECT_THAT([&] { layers_in(kWhole.substr(0, size)); }, fails_with("is cut off")) << size;
}

}  // namespace
}  // namespace gpuprof::storage
