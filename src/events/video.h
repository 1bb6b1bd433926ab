#pragma once

// Calls into NVENC, NVDEC and nvJPEG.

#include "events/kind.h"

namespace gpuprof {

struct VideoCall {
  Interval time;
  ThreadId thread{};
  StringId name{};
};

template <int64_t EventClass>
inline constexpr std::array kVideoFields = {
    start_column(), end_column(), spare("eventClass").required().always(EventClass),
    column(&VideoCall::thread, "globalTid").nullable(), column(&VideoCall::name, "nameId")};

/// nsys also marks in these tables, with other classes, where tracing starts and stops.
template <int64_t EventClass>
constexpr Kind video_kind(std::string_view name, std::string_view table, std::string_view noun) {
  return {.name = name,
          .table = table,
          .fields = kVideoFields<EventClass>,
          .shape = Shape::kOnThread,
          .window = WindowPolicy::kClip,
          .rows = {"eventClass", [](int64_t value) { return value == EventClass; }},
          .noun = {noun},
          .track = {"nvvideo", "Video call", "Video calls", "library", "", 2},
          .view = kDefaultView};
}

inline constexpr Kind kEncoderCall =
    video_kind<83>("nvenc_calls", "NVVIDEO_ENCODER_API", "NVENC call");
inline constexpr Kind kDecoderCall =
    video_kind<86>("nvdec_calls", "NVVIDEO_DECODER_API", "NVDEC call");
inline constexpr Kind kJpegCall = video_kind<89>("nvjpeg_calls", "NVVIDEO_JPEG_API", "nvJPEG call");

inline constexpr std::array kVideoKinds = {&kEncoderCall, &kDecoderCall, &kJpegCall};

}  // namespace gpuprof
