// libnvidia-encode.so.1, with H.264 from 8-bit 4:2:0 and no B-frames. Its output is not a picture.
// nvEncLockBitstream blocks for VIDEO_DOUBLE_ENCODE_US microseconds, as it is there that a program
// waits for the engine.

#include <ffnvcodec/nvEncodeAPI.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"

enum { kMinSize = 16, kMaxSize = 4096 };

// An access unit delimiter, which is valid anywhere in a stream.
static const unsigned char kBitstream[] = {0, 0, 0, 1, 0x09, 0xf0};

typedef struct Buffer {
  struct Buffer* next;
  bool is_locked;
  uint32_t pitch;
  bool has_picture;
  uint32_t frame;
  uint64_t timestamp;
  unsigned char bytes[];
} Buffer;

typedef struct {
  bool is_initialized;
  uint32_t frames;
  Buffer* inputs;
  Buffer* outputs;
} Session;

// Returns from the caller unless it has a session and a structure of the right version.
#define CHECK_CALL(encoder, parameters, expected_version)                               \
  do {                                                                                  \
    if ((encoder) == NULL) return NV_ENC_ERR_INVALID_ENCODERDEVICE;                     \
    if ((parameters) == NULL) return NV_ENC_ERR_INVALID_PTR;                            \
    if ((parameters)->version != (expected_version)) return NV_ENC_ERR_INVALID_VERSION; \
  } while (0)

static bool is_h264(GUID codec) {
  return memcmp(&codec, &NV_ENC_CODEC_H264_GUID, sizeof(GUID)) == 0;
}

static bool is_valid_size(uint32_t width, uint32_t height) {
  return width >= kMinSize && width <= kMaxSize && height >= kMinSize && height <= kMaxSize;
}

static Buffer* add_buffer(Buffer** list, size_t bytes) {
  Buffer* buffer = calloc(1, sizeof(Buffer) + bytes);
  if (buffer == NULL) return NULL;
  buffer->next = *list;
  *list = buffer;
  return buffer;
}

static Buffer* find_buffer(Buffer* list, const void* handle) {
  while (list != NULL && list != handle) list = list->next;
  return list;
}

static NVENCSTATUS remove_buffer(Buffer** list, const void* handle) {
  while (*list != NULL && *list != handle) list = &(*list)->next;
  Buffer* buffer = *list;
  if (buffer == NULL) return NV_ENC_ERR_INVALID_PARAM;
  *list = buffer->next;
  free(buffer);
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS unlock_buffer(Buffer* list, const void* handle) {
  Buffer* buffer = find_buffer(list, handle);
  if (buffer == NULL) return NV_ENC_ERR_INVALID_PARAM;
  if (!buffer->is_locked) return NV_ENC_ERR_INVALID_CALL;
  buffer->is_locked = false;
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS fill_preset(void* encoder, GUID codec, NV_ENC_PRESET_CONFIG* preset) {
  CHECK_CALL(encoder, preset, NV_ENC_PRESET_CONFIG_VER);
  if (preset->presetCfg.version != NV_ENC_CONFIG_VER) return NV_ENC_ERR_INVALID_VERSION;
  if (!is_h264(codec)) return NV_ENC_ERR_UNSUPPORTED_PARAM;
  preset->presetCfg =
      (NV_ENC_CONFIG){.version = NV_ENC_CONFIG_VER, .gopLength = 250, .frameIntervalP = 1};
  return NV_ENC_SUCCESS;
}

// NOLINTBEGIN(readability-identifier-naming): the counts take their names from the functions.

static NVENCSTATUS nvEncOpenEncodeSessionEx(NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS* parameters,
                                            void** encoder) {
  COUNT_CALL();
  if (parameters == NULL || encoder == NULL) return NV_ENC_ERR_INVALID_PTR;
  if (parameters->version != NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS_VER ||
      parameters->apiVersion != NVENCAPI_VERSION) {
    return NV_ENC_ERR_INVALID_VERSION;
  }
  if (parameters->deviceType != NV_ENC_DEVICE_TYPE_CUDA) return NV_ENC_ERR_UNSUPPORTED_DEVICE;
  if (parameters->device == NULL) return NV_ENC_ERR_INVALID_DEVICE;
  *encoder = calloc(1, sizeof(Session));
  return *encoder == NULL ? NV_ENC_ERR_OUT_OF_MEMORY : NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncDestroyEncoder(void* encoder) {
  COUNT_CALL();
  Session* session = encoder;
  if (session == NULL) return NV_ENC_ERR_INVALID_ENCODERDEVICE;
  while (session->inputs != NULL) remove_buffer(&session->inputs, session->inputs);
  while (session->outputs != NULL) remove_buffer(&session->outputs, session->outputs);
  free(session);
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncGetEncodeGUIDCount(void* encoder, uint32_t* count) {
  COUNT_CALL();
  if (encoder == NULL) return NV_ENC_ERR_INVALID_ENCODERDEVICE;
  if (count == NULL) return NV_ENC_ERR_INVALID_PTR;
  *count = 1;
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncGetEncodeGUIDs(void* encoder, GUID* codecs, uint32_t room,
                                       uint32_t* count) {
  COUNT_CALL();
  if (encoder == NULL) return NV_ENC_ERR_INVALID_ENCODERDEVICE;
  if (codecs == NULL || count == NULL) return NV_ENC_ERR_INVALID_PTR;
  if (room == 0) return NV_ENC_ERR_INVALID_PARAM;
  codecs[0] = NV_ENC_CODEC_H264_GUID;
  *count = 1;
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncGetEncodeCaps(void* encoder, GUID codec, NV_ENC_CAPS_PARAM* query,
                                      int* value) {
  COUNT_CALL();
  CHECK_CALL(encoder, query, NV_ENC_CAPS_PARAM_VER);
  if (value == NULL) return NV_ENC_ERR_INVALID_PTR;
  if (!is_h264(codec)) return NV_ENC_ERR_UNSUPPORTED_PARAM;
  switch (query->capsToQuery) {
    case NV_ENC_CAPS_WIDTH_MIN:
    case NV_ENC_CAPS_HEIGHT_MIN: *value = kMinSize; break;
    case NV_ENC_CAPS_WIDTH_MAX:
    case NV_ENC_CAPS_HEIGHT_MAX: *value = kMaxSize; break;
    case NV_ENC_CAPS_NUM_ENCODER_ENGINES: *value = 1; break;
    default: *value = 0;
  }
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncGetEncodePresetConfig(void* encoder, GUID codec, GUID name,
                                              NV_ENC_PRESET_CONFIG* preset) {
  COUNT_CALL();
  (void)name;
  return fill_preset(encoder, codec, preset);
}

static NVENCSTATUS nvEncGetEncodePresetConfigEx(void* encoder, GUID codec, GUID name,
                                                NV_ENC_TUNING_INFO tuning,
                                                NV_ENC_PRESET_CONFIG* preset) {
  COUNT_CALL();
  (void)name;
  if (tuning >= NV_ENC_TUNING_INFO_COUNT) return NV_ENC_ERR_INVALID_PARAM;
  return fill_preset(encoder, codec, preset);
}

static NVENCSTATUS nvEncInitializeEncoder(void* encoder, NV_ENC_INITIALIZE_PARAMS* parameters) {
  COUNT_CALL();
  CHECK_CALL(encoder, parameters, NV_ENC_INITIALIZE_PARAMS_VER);
  if (parameters->encodeConfig != NULL && parameters->encodeConfig->version != NV_ENC_CONFIG_VER) {
    return NV_ENC_ERR_INVALID_VERSION;
  }
  // Only Windows has the asynchronous mode.
  if (!is_h264(parameters->encodeGUID) || parameters->enableEncodeAsync != 0) {
    return NV_ENC_ERR_UNSUPPORTED_PARAM;
  }
  if (!is_valid_size(parameters->encodeWidth, parameters->encodeHeight)) {
    return NV_ENC_ERR_INVALID_PARAM;
  }
  Session* session = encoder;
  session->is_initialized = true;
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncSetIOCudaStreams(void* encoder, NV_ENC_CUSTREAM_PTR input,
                                         NV_ENC_CUSTREAM_PTR output) {
  COUNT_CALL();
  if (encoder == NULL) return NV_ENC_ERR_INVALID_ENCODERDEVICE;
  return input == NULL || output == NULL ? NV_ENC_ERR_INVALID_PTR : NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncGetSequenceParams(void* encoder, NV_ENC_SEQUENCE_PARAM_PAYLOAD* payload) {
  COUNT_CALL();
  CHECK_CALL(encoder, payload, NV_ENC_SEQUENCE_PARAM_PAYLOAD_VER);
  const Session* session = encoder;
  if (!session->is_initialized) return NV_ENC_ERR_ENCODER_NOT_INITIALIZED;
  if (payload->spsppsBuffer == NULL || payload->outSPSPPSPayloadSize == NULL) {
    return NV_ENC_ERR_INVALID_PTR;
  }
  if (payload->inBufferSize < sizeof(kBitstream)) return NV_ENC_ERR_NOT_ENOUGH_BUFFER;
  memcpy(payload->spsppsBuffer, kBitstream, sizeof(kBitstream));
  *payload->outSPSPPSPayloadSize = sizeof(kBitstream);
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncCreateInputBuffer(void* encoder, NV_ENC_CREATE_INPUT_BUFFER* parameters) {
  COUNT_CALL();
  CHECK_CALL(encoder, parameters, NV_ENC_CREATE_INPUT_BUFFER_VER);
  Session* session = encoder;
  if (!session->is_initialized) return NV_ENC_ERR_ENCODER_NOT_INITIALIZED;
  if (!is_valid_size(parameters->width, parameters->height)) return NV_ENC_ERR_INVALID_PARAM;
  const NV_ENC_BUFFER_FORMAT format = parameters->bufferFmt;
  if (format != NV_ENC_BUFFER_FORMAT_NV12 && format != NV_ENC_BUFFER_FORMAT_YV12 &&
      format != NV_ENC_BUFFER_FORMAT_IYUV) {
    return NV_ENC_ERR_UNSUPPORTED_PARAM;
  }
  const size_t pitch = (parameters->width + 255) / 256 * 256;
  Buffer* buffer = add_buffer(&session->inputs, pitch * parameters->height * 2);
  if (buffer == NULL) return NV_ENC_ERR_OUT_OF_MEMORY;
  buffer->pitch = pitch;
  parameters->inputBuffer = buffer;
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncLockInputBuffer(void* encoder, NV_ENC_LOCK_INPUT_BUFFER* lock) {
  COUNT_CALL();
  CHECK_CALL(encoder, lock, NV_ENC_LOCK_INPUT_BUFFER_VER);
  Buffer* buffer = find_buffer(((Session*)encoder)->inputs, lock->inputBuffer);
  if (buffer == NULL) return NV_ENC_ERR_INVALID_PARAM;
  if (buffer->is_locked) return NV_ENC_ERR_LOCK_BUSY;
  buffer->is_locked = true;
  lock->bufferDataPtr = buffer->bytes;
  lock->pitch = buffer->pitch;
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncUnlockInputBuffer(void* encoder, NV_ENC_INPUT_PTR handle) {
  COUNT_CALL();
  if (encoder == NULL) return NV_ENC_ERR_INVALID_ENCODERDEVICE;
  return unlock_buffer(((Session*)encoder)->inputs, handle);
}

static NVENCSTATUS nvEncDestroyInputBuffer(void* encoder, NV_ENC_INPUT_PTR handle) {
  COUNT_CALL();
  if (encoder == NULL) return NV_ENC_ERR_INVALID_ENCODERDEVICE;
  return remove_buffer(&((Session*)encoder)->inputs, handle);
}

static NVENCSTATUS nvEncCreateBitstreamBuffer(void* encoder,
                                              NV_ENC_CREATE_BITSTREAM_BUFFER* parameters) {
  COUNT_CALL();
  CHECK_CALL(encoder, parameters, NV_ENC_CREATE_BITSTREAM_BUFFER_VER);
  Session* session = encoder;
  if (!session->is_initialized) return NV_ENC_ERR_ENCODER_NOT_INITIALIZED;
  parameters->bitstreamBuffer = add_buffer(&session->outputs, sizeof(kBitstream));
  return parameters->bitstreamBuffer == NULL ? NV_ENC_ERR_OUT_OF_MEMORY : NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncEncodePicture(void* encoder, NV_ENC_PIC_PARAMS* picture) {
  COUNT_CALL();
  CHECK_CALL(encoder, picture, NV_ENC_PIC_PARAMS_VER);
  Session* session = encoder;
  if (!session->is_initialized) return NV_ENC_ERR_ENCODER_NOT_INITIALIZED;
  if ((picture->encodePicFlags & NV_ENC_PIC_FLAG_EOS) != 0) return NV_ENC_SUCCESS;
  const Buffer* input = find_buffer(session->inputs, picture->inputBuffer);
  Buffer* output = find_buffer(session->outputs, picture->outputBitstream);
  if (input == NULL || output == NULL) return NV_ENC_ERR_INVALID_PARAM;
  if (input->is_locked || output->is_locked) return NV_ENC_ERR_INVALID_CALL;
  memcpy(output->bytes, kBitstream, sizeof(kBitstream));
  output->has_picture = true;
  output->frame = session->frames++;
  output->timestamp = picture->inputTimeStamp;
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncLockBitstream(void* encoder, NV_ENC_LOCK_BITSTREAM* lock) {
  COUNT_CALL();
  CHECK_CALL(encoder, lock, NV_ENC_LOCK_BITSTREAM_VER);
  Buffer* buffer = find_buffer(((Session*)encoder)->outputs, lock->outputBitstream);
  if (buffer == NULL || !buffer->has_picture) return NV_ENC_ERR_INVALID_PARAM;
  if (buffer->is_locked) return NV_ENC_ERR_LOCK_BUSY;
  buffer->is_locked = true;
  wait_for_engine("VIDEO_DOUBLE_ENCODE_US");
  lock->bitstreamBufferPtr = buffer->bytes;
  lock->bitstreamSizeInBytes = sizeof(kBitstream);
  lock->frameIdx = buffer->frame;
  lock->outputTimeStamp = buffer->timestamp;
  lock->pictureType = buffer->frame == 0 ? NV_ENC_PIC_TYPE_IDR : NV_ENC_PIC_TYPE_P;
  lock->pictureStruct = NV_ENC_PIC_STRUCT_FRAME;
  lock->frameAvgQP = 25;
  return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncUnlockBitstream(void* encoder, NV_ENC_OUTPUT_PTR handle) {
  COUNT_CALL();
  if (encoder == NULL) return NV_ENC_ERR_INVALID_ENCODERDEVICE;
  return unlock_buffer(((Session*)encoder)->outputs, handle);
}

static NVENCSTATUS nvEncDestroyBitstreamBuffer(void* encoder, NV_ENC_OUTPUT_PTR handle) {
  COUNT_CALL();
  if (encoder == NULL) return NV_ENC_ERR_INVALID_ENCODERDEVICE;
  return remove_buffer(&((Session*)encoder)->outputs, handle);
}

static const char* nvEncGetLastErrorString(void* encoder) {
  COUNT_CALL();
  (void)encoder;
  return "the video double gives no details";
}

// The real table has no holes, so these have their places too.
#define UNIMPLEMENTED_FUNCTIONS(X)  \
  X(nvEncCreateMVBuffer)            \
  X(nvEncDestroyMVBuffer)           \
  X(nvEncGetEncodePresetCount)      \
  X(nvEncGetEncodePresetGUIDs)      \
  X(nvEncGetEncodeProfileGUIDCount) \
  X(nvEncGetEncodeProfileGUIDs)     \
  X(nvEncGetEncodeStats)            \
  X(nvEncGetInputFormatCount)       \
  X(nvEncGetInputFormats)           \
  X(nvEncGetSequenceParamEx)        \
  X(nvEncInvalidateRefFrames)       \
  X(nvEncMapInputResource)          \
  X(nvEncOpenEncodeSession)         \
  X(nvEncReconfigureEncoder)        \
  X(nvEncRegisterAsyncEvent)        \
  X(nvEncRegisterResource)          \
  X(nvEncRunMotionEstimationOnly)   \
  X(nvEncUnmapInputResource)        \
  X(nvEncUnregisterAsyncEvent)      \
  X(nvEncUnregisterResource)

#define DEFINE_UNIMPLEMENTED(name)   \
  static NVENCSTATUS name(void) {    \
    COUNT_CALL();                    \
    return NV_ENC_ERR_UNIMPLEMENTED; \
  }
UNIMPLEMENTED_FUNCTIONS(DEFINE_UNIMPLEMENTED)

#define OFFER(name) table->name = name;
// They read no arguments, so one type serves for all.
#define OFFER_UNIMPLEMENTED(name) table->name = (__typeof__(table->name))(void (*)(void))(name);

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's are in its style.

EXPORT NVENCSTATUS NvEncodeAPIGetMaxSupportedVersion(uint32_t* version) {
  COUNT_CALL();
  if (version == NULL) return NV_ENC_ERR_INVALID_PTR;
  *version = NVENCAPI_MAJOR_VERSION << 4 | NVENCAPI_MINOR_VERSION;
  return NV_ENC_SUCCESS;
}

EXPORT NVENCSTATUS NvEncodeAPICreateInstance(NV_ENCODE_API_FUNCTION_LIST* table) {
  COUNT_CALL();
  if (table == NULL) return NV_ENC_ERR_INVALID_PTR;
  if (table->version != NV_ENCODE_API_FUNCTION_LIST_VER) return NV_ENC_ERR_INVALID_VERSION;
  OFFER(nvEncCreateBitstreamBuffer)
  OFFER(nvEncCreateInputBuffer)
  OFFER(nvEncDestroyBitstreamBuffer)
  OFFER(nvEncDestroyEncoder)
  OFFER(nvEncDestroyInputBuffer)
  OFFER(nvEncEncodePicture)
  OFFER(nvEncGetEncodeCaps)
  OFFER(nvEncGetEncodeGUIDCount)
  OFFER(nvEncGetEncodeGUIDs)
  OFFER(nvEncGetEncodePresetConfig)
  OFFER(nvEncGetEncodePresetConfigEx)
  OFFER(nvEncGetLastErrorString)
  OFFER(nvEncGetSequenceParams)
  OFFER(nvEncInitializeEncoder)
  OFFER(nvEncLockBitstream)
  OFFER(nvEncLockInputBuffer)
  OFFER(nvEncOpenEncodeSessionEx)
  OFFER(nvEncSetIOCudaStreams)
  OFFER(nvEncUnlockBitstream)
  OFFER(nvEncUnlockInputBuffer)
  UNIMPLEMENTED_FUNCTIONS(OFFER_UNIMPLEMENTED)
  return NV_ENC_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(readability-identifier-naming)
