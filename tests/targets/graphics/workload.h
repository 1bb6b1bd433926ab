// What both renderers share: their arguments, what a frame does, and the lines they print.

#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition))

enum { kSide = 128, kImageBytes = kSide * kSide * 4, kDenseFactor = 8 };

// A key takes a number, or one of `words` (such as "a|b"), whose position it then stores.
typedef struct {
  const char* name;
  int* value;
  const char* words;
} Key;

// heavy, sleep, spin and compile name a frame, counted from 1.
typedef struct {
  int frames, draws, work, heavy, sleep, spin, compile, host_us, flood;
} Workload;

typedef struct {
  atomic_long submit, present, draw, label;
} Calls;

extern Workload workload;
extern Calls calls;

_Noreturn void fail(const char* text);
// Exits with status 2 if the arguments ask for something that cannot be done.
void refuse_if(int condition, const char* reason);
// `own_keys` ends with a key that has no name.
void parse_arguments(int argc, char** argv, const Key* own_keys);

int64_t now_ns(void);
void do_host_work(int frame);
int light_draws(int frame);
uint32_t shader_loops(void);
// Differs in every run, so that no driver's cache knows a shader that holds it.
uint32_t shader_salt(void);

void print_flood(int64_t elapsed_ns);
void print_results(const char* device, const uint8_t* pixels, size_t size);
