#pragma once

// What gpuprof knows of the functions of Vulkan, OpenGL and the codecs by their names.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace gpuprof {

enum class GraphicsPurpose : uint8_t {
  kOther,
  /// Quick, unless the driver must first wait for the GPU.
  kMayWait,
  kDraw,
  /// Shows a frame, and so ends it.
  kPresent,
  /// Waits for an image to draw into, or for one to be shown.
  kWaitForDisplay,
  kWaitForGpu,
  /// Compiles or links shaders, or waits for that.
  kCompile,
  /// These two wait for the codec, or do its work on the host.
  kDecode,
  kEncode,
};

constexpr bool is_wait(GraphicsPurpose purpose) {
  return purpose > GraphicsPurpose::kDraw && purpose != GraphicsPurpose::kCompile;
}

constexpr GraphicsPurpose graphics_purpose(std::string_view name) {
  using enum GraphicsPurpose;
  const auto starts = [name](std::initializer_list<std::string_view> stems) {
    return std::ranges::any_of(stems, [name](auto stem) { return name.starts_with(stem); });
  };
  const auto has = [name](std::string_view part) { return name.find(part) != name.npos; };
  if (starts({"vkQueuePresent", "glXSwapBuffers", "eglSwapBuffers"})) return kPresent;
  if (starts({"vkAcquireNextImage", "vkWaitForPresent", "glXWaitFor", "glXWaitVideoSync"}))
    return kWaitForDisplay;
  if (starts({"vkWaitForFences", "vkWaitSemaphores", "vkQueueWaitIdle", "vkDeviceWaitIdle",
              "vkGetFenceStatus", "vkGetEventStatus", "vkGetSemaphoreCounterValue", "glGetSynciv",
              "vkGetQueryPoolResults", "glFinish", "glClientWaitSync", "glRead", "glGetQueryObject",
              "glGetTex", "glGetBufferSubData", "glGetNamedBufferSubData", "glXWaitGL", "eglWait",
              "eglClientWaitSync"}))
    return kWaitForGpu;
  if ((starts({"vkCreate"}) && (has("Pipelines") || has("Shader"))) ||
      starts({"glCompileShader", "glLinkProgram", "glProgramBinary", "glShaderBinary",
              "glGetShaderiv", "glGetProgramiv", "glCreateShaderProgram", "glSpecializeShader"}))
    return kCompile;
  if (starts({"vkCmdDraw", "vkCmdDispatch", "vkCmdTraceRays", "glDraw", "glMultiDraw", "glDispatch",
              "glCallList"}))
    return kDraw;
  if (starts({"vkQueueSubmit", "glBlit", "glClear", "glCopy", "glFlush", "glGenerate", "glMap",
              "glUnmap", "glBuffer", "glNamedBuffer", "glTex", "glCompressedTex", "glBind",
              "glFenceSync", "glPushDebugGroup", "glPopDebugGroup"}))
    return kMayWait;
  if (has("Params") || has("Initialize") || has("Supported") || has("Allocate")) return kOther;
  if (name == "nvjpegDecode" || starts({"cuvidMapVideoFrame", "cuvidDecodePicture",
                                        "nvjpegDecodeBatched", "nvjpegDecodeJpeg"}))
    return kDecode;
  if (name == "nvjpegEncode" ||
      starts({"nvEncEncodePicture", "nvEncLockBitstream", "nvjpegEncodeYUV", "nvjpegEncodeImage",
              "nvjpegEncodeRetrieve"}))
    return kEncode;
  return kOther;
}

}  // namespace gpuprof
