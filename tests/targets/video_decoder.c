// Decodes made-up packets on the double of libnvcuvid.so.1, to which it is linked directly.
//
//   frames=N   parses N packets; each is decoded, mapped and unmapped within the parser's call
//   host_us=N  keeps the CPU busy for N microseconds after each packet, outside any call
//   flood=N    then calls cuvidDecodePicture N times more, and prints `ns_per_call X`

#include <ffnvcodec/dynlink_cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
// It needs the types of CUDA first.
#include <ffnvcodec/dynlink_nvcuvid.h>

// NOLINTBEGIN(readability-identifier-naming): the driver's names, of which the header has only
// types.
tcuvidCreateDecoder cuvidCreateDecoder;
tcuvidCreateVideoParser cuvidCreateVideoParser;
tcuvidDecodePicture cuvidDecodePicture;
tcuvidDestroyDecoder cuvidDestroyDecoder;
tcuvidDestroyVideoParser cuvidDestroyVideoParser;
tcuvidMapVideoFrame64 cuvidMapVideoFrame64;
tcuvidParseVideoData cuvidParseVideoData;
tcuvidUnmapVideoFrame64 cuvidUnmapVideoFrame64;
// NOLINTEND(readability-identifier-naming)

enum { kSurfaces = 4 };

typedef struct {
  CUvideodecoder decoder;
  long frames_shown;
} Player;

static void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  fprintf(stderr, "%s failed with %d\n", call, result);
  exit(1);
}
#define CHECK(call) check(call, #call)

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void create_decoder(Player* player, unsigned width, unsigned height) {
  CUVIDDECODECREATEINFO parameters = {.ulWidth = width,
                                      .ulHeight = height,
                                      .ulNumDecodeSurfaces = kSurfaces,
                                      .CodecType = cudaVideoCodec_H264,
                                      .ChromaFormat = cudaVideoChromaFormat_420,
                                      .OutputFormat = cudaVideoSurfaceFormat_NV12,
                                      .ulTargetWidth = width,
                                      .ulTargetHeight = height,
                                      .ulNumOutputSurfaces = 1};
  CHECK(cuvidCreateDecoder(&player->decoder, &parameters));
}

static int on_sequence(void* player, CUVIDEOFORMAT* format) {
  create_decoder(player, format->coded_width, format->coded_height);
  return kSurfaces;
}

static int on_decode(void* data, CUVIDPICPARAMS* picture) {
  const Player* player = data;
  CHECK(cuvidDecodePicture(player->decoder, picture));
  return 1;
}

static int on_display(void* data, CUVIDPARSERDISPINFO* frame) {
  Player* player = data;
  CUVIDPROCPARAMS processing = {.progressive_frame = frame->progressive_frame};
  unsigned long long address = 0;
  unsigned pitch = 0;
  CHECK(cuvidMapVideoFrame64(player->decoder, frame->picture_index, &address, &pitch, &processing));
  CHECK(cuvidUnmapVideoFrame64(player->decoder, address));
  ++player->frames_shown;
  return 1;
}

static void play(Player* player, long frames, long host_us) {
  CUVIDPARSERPARAMS parameters = {.CodecType = cudaVideoCodec_H264,
                                  .ulMaxNumDecodeSurfaces = 1,
                                  .pUserData = player,
                                  .pfnSequenceCallback = on_sequence,
                                  .pfnDecodePicture = on_decode,
                                  .pfnDisplayPicture = on_display};
  CUvideoparser parser = NULL;
  CHECK(cuvidCreateVideoParser(&parser, &parameters));
  static const unsigned char payload[] = {0, 0, 0, 1, 0x09, 0xf0};
  for (long frame = 0; frame < frames; ++frame) {
    CUVIDSOURCEDATAPACKET packet = {CUVID_PKT_TIMESTAMP, sizeof(payload), payload, frame};
    CHECK(cuvidParseVideoData(parser, &packet));
    const int64_t end = now() + host_us * 1000;
    while (now() < end) {
    }
  }
  CUVIDSOURCEDATAPACKET last = {.flags = CUVID_PKT_ENDOFSTREAM};
  CHECK(cuvidParseVideoData(parser, &last));
  CHECK(cuvidDestroyVideoParser(parser));
}

static void flood(Player* player, long calls) {
  if (player->decoder == NULL) create_decoder(player, 320, 240);
  CUVIDPICPARAMS picture = {.CurrPicIdx = 0};
  const int64_t start = now();
  for (long call = 0; call < calls; ++call) CHECK(cuvidDecodePicture(player->decoder, &picture));
  printf("ns_per_call %.1f\n", (double)(now() - start) / (double)calls);
}

static int read_option(const char* argument, const char* prefix, long* value) {
  if (strncmp(argument, prefix, strlen(prefix)) != 0) return 0;
  const char* digits = argument + strlen(prefix);
  char* end = NULL;
  *value = strtol(digits, &end, 10);
  return end != digits && *end == '\0' && *value >= 0;
}

int main(int count, char** arguments) {
  long frames = 0;
  long host_us = 0;
  long flood_calls = 0;
  for (int i = 1; i < count; ++i) {
    if (!read_option(arguments[i], "frames=", &frames) &&
        !read_option(arguments[i], "host_us=", &host_us) &&
        !read_option(arguments[i], "flood=", &flood_calls)) {
      fprintf(stderr, "usage: video_decoder [frames=N] [host_us=N] [flood=N]\n");
      return 2;
    }
  }
  Player player = {NULL, 0};
  if (frames > 0) play(&player, frames, host_us);
  if (flood_calls > 0) flood(&player, flood_calls);
  if (player.decoder != NULL) CHECK(cuvidDestroyDecoder(player.decoder));
  return player.frames_shown == frames ? 0 : 1;
}
