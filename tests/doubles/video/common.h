// What the video doubles share. Each library has its own copy, so none needs another.
//
// VIDEO_DOUBLE_COUNTS names a file to which each appends, at exit, a line `NAME COUNT` for every
// function that was called, whether or not it succeeded.

#pragma once

#include <ffnvcodec/dynlink_cuda.h>
#include <stdatomic.h>

#define EXPORT __attribute__((visibility("default")))

// The driver's codes that ffnvcodec's header leaves out.
static const CUresult kInvalidValue = (CUresult)1;
static const CUresult kOutOfMemory = (CUresult)2;
static const CUresult kNotInitialized = (CUresult)3;
static const CUresult kInvalidDevice = (CUresult)101;
static const CUresult kInvalidContext = (CUresult)201;
static const CUresult kMapFailed = (CUresult)205;
static const CUresult kInvalidHandle = (CUresult)400;
static const CUresult kNotSupported = (CUresult)801;

typedef struct Counter {
  const char* name;
  atomic_ulong calls;
  struct Counter* next;
} Counter;

void count_call(Counter* counter);

#define COUNT_CALL()                             \
  do {                                           \
    static Counter counter = {.name = __func__}; \
    count_call(&counter);                        \
  } while (0)

// ffmpeg refuses a library that lacks any function it knows, even one that it never calls.
#define NOT_SUPPORTED(name)    \
  EXPORT CUresult name(void) { \
    COUNT_CALL();              \
    return kNotSupported;      \
  }

// Sleeps for as many microseconds as the environment variable says, if it is set.
void wait_for_engine(const char* variable);
