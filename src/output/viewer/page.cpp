#include "output/viewer/page.h"

#include <zlib.h>

#include "base/system/parallel.h"

namespace gpuprof::output {
namespace {

// The policy lets only our own script and style run, and nothing be fetched or sent.
constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="gpuprof {}">
<title>gpuprof</title>
<style>{}</style>
<body>
<p id="status" role="status">Loading. If this stays, open the file in a browser that runs scripts.</p>
)";

std::string to_base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text((bytes.size() + 2) / 3 * 4, '=');
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i)
      bits |= uint32_t{static_cast<uint8_t>(bytes[at + i])} << (16 - 8 * i);
    for (size_t i = 0; i <= count; ++i) text[at / 3 * 4 + i] = kDigits[bits >> (18 - 6 * i) & 63];
  }
  return text;
}

std::string deflated(std::string_view bytes) {
  // Higher levels take twice as long on varints, to save a few percent.
  constexpr int kLevel = 4;
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(), kLevel) != Z_OK)
    throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

std::string block_element(std::string_view name, std::string_view bytes) {
  return fmt::format("<script type=\"application/octet-stream\" id=\"block-{}\">{}</script>\n",
                     name, to_base64(deflated(bytes)));
}

}  // namespace

size_t Page::add_block(MakeBlock make) {
  blocks_.push_back(std::move(make));
  return blocks_.size() - 1;
}

void Page::write(const std::string& contents, Sink& sink) const {
  std::vector<std::string> elements(blocks_.size());
  parallel_for(blocks_.size(),
               [&](size_t i) { elements[i] = block_element(std::to_string(i), blocks_[i]()); });
  sink.write(fmt::format(kPageHead, to_base64(kViewerScript.sha256), to_base64(kViewerStyle.sha256),
                         GPUPROF_VERSION, kViewerStyle.text));
  // The script comes before the data, so that it can say so if the file was cut short.
  sink.write(fmt::format("<script type=\"module\">{}</script>\n", kViewerScript.text));
  for (const std::string& element : elements) sink.write(element);
  sink.write(block_element("contents", contents) + "</html>\n");
}

}  // namespace gpuprof::output
