// libnvcuvid.so.1. To its parser any packet is one whole picture of 320 by 240, and every picture
// decodes to zeros. cuvidMapVideoFrame64 blocks for VIDEO_DOUBLE_DECODE_US microseconds, as it is
// there that a program waits for the engine.

#include <stdbool.h>
#include <stdlib.h>

#include "common.h"
// It needs the types of CUDA first.
#include <ffnvcodec/dynlink_nvcuvid.h>

enum { kWidth = 320, kHeight = 240, kMinSize = 16, kMaxSize = 4096, kMaxSurfaces = 32 };

typedef struct {
  CUVIDPARSERPARAMS parameters;
  bool is_in_sequence;
  unsigned pictures;
} Parser;

typedef struct {
  CUVIDDECODECREATEINFO parameters;
  atomic_bool is_decoded[kMaxSurfaces];
  atomic_ulong mapped_frames;
  unsigned pitch;
  // All surfaces show the same picture, so they share it.
  unsigned char pixels[];
} Decoder;

static bool is_supported(cudaVideoCodec codec, cudaVideoChromaFormat chroma, unsigned extra_bits) {
  return codec == cudaVideoCodec_H264 && chroma == cudaVideoChromaFormat_420 && extra_bits == 0;
}

static bool is_valid_size(unsigned long width, unsigned long height) {
  return width >= kMinSize && width <= kMaxSize && height >= kMinSize && height <= kMaxSize;
}

static bool has_surface(const Decoder* decoder, int index) {
  return index >= 0 && index < (int)decoder->parameters.ulNumDecodeSurfaces;
}

static bool start_sequence(Parser* parser) {
  CUVIDPARSERPARAMS* parameters = &parser->parameters;
  CUVIDEOFORMAT format = {.codec = parameters->CodecType,
                          .frame_rate = {25, 1},
                          .progressive_sequence = 1,
                          .min_num_decode_surfaces = 4,
                          .coded_width = kWidth,
                          .coded_height = kHeight,
                          .display_area = {0, 0, kWidth, kHeight},
                          .chroma_format = cudaVideoChromaFormat_420,
                          .display_aspect_ratio = {4, 3}};
  if (parameters->pfnSequenceCallback != NULL) {
    const int answer = parameters->pfnSequenceCallback(parameters->pUserData, &format);
    if (answer <= 0) return false;
    // An answer above 1 is the number of surfaces that the program made.
    if (answer > 1) parameters->ulMaxNumDecodeSurfaces = answer;
  }
  parser->is_in_sequence = true;
  parser->pictures = 0;
  return true;
}

static bool parse_picture(Parser* parser, const CUVIDSOURCEDATAPACKET* packet) {
  if (!parser->is_in_sequence && !start_sequence(parser)) return false;
  const CUVIDPARSERPARAMS* parameters = &parser->parameters;
  const unsigned slice_offset = 0;
  CUVIDPICPARAMS picture = {.PicWidthInMbs = kWidth / 16,
                            .FrameHeightInMbs = kHeight / 16,
                            .CurrPicIdx = parser->pictures % parameters->ulMaxNumDecodeSurfaces,
                            .nBitstreamDataLen = packet->payload_size,
                            .pBitstreamData = packet->payload,
                            .nNumSlices = 1,
                            .pSliceDataOffsets = &slice_offset,
                            .ref_pic_flag = 1,
                            .intra_pic_flag = parser->pictures == 0};
  CUVIDPARSERDISPINFO display = {.picture_index = picture.CurrPicIdx, .progressive_frame = 1};
  if ((packet->flags & CUVID_PKT_TIMESTAMP) != 0) display.timestamp = packet->timestamp;
  ++parser->pictures;
  if (parameters->pfnDecodePicture != NULL &&
      parameters->pfnDecodePicture(parameters->pUserData, &picture) == 0) {
    return false;
  }
  return parameters->pfnDisplayPicture == NULL ||
         parameters->pfnDisplayPicture(parameters->pUserData, &display) != 0;
}

// NOLINTBEGIN(readability-identifier-naming): the driver's names.

EXPORT CUresult cuvidCreateVideoParser(CUvideoparser* handle, CUVIDPARSERPARAMS* parameters) {
  COUNT_CALL();
  if (handle == NULL || parameters == NULL) return kInvalidValue;
  if (parameters->ulMaxNumDecodeSurfaces == 0) return kInvalidValue;
  Parser* parser = calloc(1, sizeof(Parser));
  if (parser == NULL) return kOutOfMemory;
  parser->parameters = *parameters;
  *handle = parser;
  return CUDA_SUCCESS;
}

// The program hears of the sequence at its first packet, and of a picture at each.
EXPORT CUresult cuvidParseVideoData(CUvideoparser handle, CUVIDSOURCEDATAPACKET* packet) {
  COUNT_CALL();
  Parser* parser = handle;
  if (parser == NULL) return kInvalidHandle;
  if (packet == NULL || (packet->payload == NULL && packet->payload_size > 0)) return kInvalidValue;
  if (packet->payload_size > 0 && !parse_picture(parser, packet)) return CUDA_ERROR_UNKNOWN;
  if ((packet->flags & CUVID_PKT_ENDOFSTREAM) != 0) parser->is_in_sequence = false;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuvidDestroyVideoParser(CUvideoparser handle) {
  COUNT_CALL();
  if (handle == NULL) return kInvalidHandle;
  free(handle);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuvidGetDecoderCaps(CUVIDDECODECAPS* caps) {
  COUNT_CALL();
  if (caps == NULL) return kInvalidValue;
  caps->bIsSupported = is_supported(caps->eCodecType, caps->eChromaFormat, caps->nBitDepthMinus8);
  caps->nNumNVDECs = 1;
  caps->nOutputFormatMask = 1 << cudaVideoSurfaceFormat_NV12;
  caps->nMinWidth = caps->nMinHeight = kMinSize;
  caps->nMaxWidth = caps->nMaxHeight = kMaxSize;
  caps->nMaxMBCount = (kMaxSize / 16) * (kMaxSize / 16);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuvidCreateDecoder(CUvideodecoder* handle, CUVIDDECODECREATEINFO* parameters) {
  COUNT_CALL();
  if (handle == NULL || parameters == NULL) return kInvalidValue;
  if (!is_supported(parameters->CodecType, parameters->ChromaFormat, parameters->bitDepthMinus8) ||
      parameters->OutputFormat != cudaVideoSurfaceFormat_NV12) {
    return kNotSupported;
  }
  if (!is_valid_size(parameters->ulWidth, parameters->ulHeight) ||
      !is_valid_size(parameters->ulTargetWidth, parameters->ulTargetHeight) ||
      parameters->ulNumDecodeSurfaces == 0 || parameters->ulNumDecodeSurfaces > kMaxSurfaces) {
    return kInvalidValue;
  }
  const size_t pitch = (parameters->ulTargetWidth + 255) / 256 * 256;
  Decoder* decoder = calloc(1, sizeof(Decoder) + pitch * parameters->ulTargetHeight * 2);
  if (decoder == NULL) return kOutOfMemory;
  decoder->parameters = *parameters;
  decoder->pitch = pitch;
  *handle = decoder;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuvidDestroyDecoder(CUvideodecoder handle) {
  COUNT_CALL();
  if (handle == NULL) return kInvalidHandle;
  free(handle);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuvidDecodePicture(CUvideodecoder handle, CUVIDPICPARAMS* picture) {
  COUNT_CALL();
  Decoder* decoder = handle;
  if (decoder == NULL) return kInvalidHandle;
  if (picture == NULL || !has_surface(decoder, picture->CurrPicIdx)) return kInvalidValue;
  decoder->is_decoded[picture->CurrPicIdx] = true;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuvidGetDecodeStatus(CUvideodecoder handle, int index,
                                     CUVIDGETDECODESTATUS* status) {
  COUNT_CALL();
  Decoder* decoder = handle;
  if (decoder == NULL) return kInvalidHandle;
  if (status == NULL || !has_surface(decoder, index)) return kInvalidValue;
  status->decodeStatus =
      decoder->is_decoded[index] ? cuvidDecodeStatus_Success : cuvidDecodeStatus_Invalid;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuvidMapVideoFrame64(CUvideodecoder handle, int index, unsigned long long* address,
                                     unsigned* pitch, CUVIDPROCPARAMS* processing) {
  COUNT_CALL();
  Decoder* decoder = handle;
  if (decoder == NULL) return kInvalidHandle;
  if (address == NULL || pitch == NULL || processing == NULL) return kInvalidValue;
  if (!has_surface(decoder, index)) return kInvalidValue;
  if (!decoder->is_decoded[index]) return kMapFailed;
  if (decoder->mapped_frames >= decoder->parameters.ulNumOutputSurfaces) return kMapFailed;
  ++decoder->mapped_frames;
  wait_for_engine("VIDEO_DOUBLE_DECODE_US");
  *address = (uintptr_t)decoder->pixels;
  *pitch = decoder->pitch;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuvidUnmapVideoFrame64(CUvideodecoder handle, unsigned long long address) {
  COUNT_CALL();
  Decoder* decoder = handle;
  if (decoder == NULL) return kInvalidHandle;
  if (decoder->mapped_frames == 0 || address != (uintptr_t)decoder->pixels) return kInvalidValue;
  --decoder->mapped_frames;
  return CUDA_SUCCESS;
}

NOT_SUPPORTED(cuvidCreateVideoSource)
NOT_SUPPORTED(cuvidCreateVideoSourceW)
NOT_SUPPORTED(cuvidCtxLock)
NOT_SUPPORTED(cuvidCtxLockCreate)
NOT_SUPPORTED(cuvidCtxLockDestroy)
NOT_SUPPORTED(cuvidCtxUnlock)
NOT_SUPPORTED(cuvidDestroyVideoSource)
NOT_SUPPORTED(cuvidGetSourceAudioFormat)
NOT_SUPPORTED(cuvidGetSourceVideoFormat)
NOT_SUPPORTED(cuvidReconfigureDecoder)
NOT_SUPPORTED(cuvidSetVideoSourceState)

EXPORT cudaVideoState cuvidGetVideoSourceState(CUvideosource source) {
  COUNT_CALL();
  (void)source;
  return cudaVideoState_Error;
}

// NOLINTEND(readability-identifier-naming)
