#include "workload.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { kStallNs = 50 * 1000 * 1000, kHeavyFactor = 10, kLoopsPerWork = 44 };

Workload workload = {.frames = 20, .draws = 4, .work = 1};
Calls calls;

static const Key shared_keys[] = {
    {"frames", &workload.frames, NULL},   {"draws", &workload.draws, NULL},
    {"work", &workload.work, NULL},       {"heavy", &workload.heavy, NULL},
    {"sleep", &workload.sleep, NULL},     {"spin", &workload.spin, NULL},
    {"compile", &workload.compile, NULL}, {"host_us", &workload.host_us, NULL},
    {"flood", &workload.flood, NULL},     {0}};

void fail(const char* text) {
  fprintf(stderr, "failed: %s\n", text);
  exit(1);
}

void refuse_if(int condition, const char* reason) {
  if (!condition) return;
  fprintf(stderr, "bad arguments: %s\n", reason);
  exit(2);
}

static const Key* find_key(const Key* keys, const char* name, size_t length) {
  for (; keys->name; ++keys) {
    if (strlen(keys->name) == length && strncmp(keys->name, name, length) == 0) return keys;
  }
  return NULL;
}

static int position_of(const char* word, const char* words) {
  for (int position = 0;; ++position) {
    const size_t length = strcspn(words, "|");
    if (strlen(word) == length && strncmp(word, words, length) == 0) return position;
    if (!words[length]) return -1;
    words += length + 1;
  }
}

static int number_in(const char* text) {
  char* end = NULL;
  const long number = strtol(text, &end, 10);
  return end == text || *end || number < 0 || number > INT_MAX ? -1 : (int)number;
}

void parse_arguments(int argc, char** argv, const Key* own_keys) {
  for (int i = 1; i < argc; ++i) {
    const size_t length = strcspn(argv[i], "=");
    const Key* key = find_key(own_keys, argv[i], length);
    if (!key) key = find_key(shared_keys, argv[i], length);
    refuse_if(!key || !argv[i][length], argv[i]);
    const char* text = argv[i] + length + 1;
    *key->value = key->words ? position_of(text, key->words) : number_in(text);
    refuse_if(*key->value < 0, argv[i]);
  }
  refuse_if(workload.frames == 0, "frames must be at least 1");
}

int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void spin_for(int64_t duration_ns) {
  const int64_t end = now_ns() + duration_ns;
  while (now_ns() < end) continue;
}

void do_host_work(int frame) {
  if (frame == workload.sleep) {
    struct timespec left = {.tv_nsec = kStallNs};
    while (nanosleep(&left, &left) != 0) continue;
  }
  if (frame == workload.spin) spin_for(kStallNs);
  if (workload.host_us) spin_for(workload.host_us * INT64_C(1000));
}

int light_draws(int frame) { return workload.draws * (frame == workload.heavy ? kHeavyFactor : 1); }

uint32_t shader_loops(void) { return (uint32_t)workload.work * kLoopsPerWork; }

// The top bit keeps it apart from every seed, so that it never changes a pixel.
uint32_t shader_salt(void) { return ((uint32_t)now_ns() ^ (uint32_t)getpid()) | 0x80000000U; }

void print_flood(int64_t elapsed_ns) {
  printf("ns_per_call %.2f\n", (double)elapsed_ns / workload.flood);
}

void print_results(const char* device, const uint8_t* pixels, size_t size) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325);  // FNV-1a
  for (size_t i = 0; i < size; ++i) hash = (hash ^ pixels[i]) * UINT64_C(0x100000001b3);
  printf("checksum %016" PRIx64 "\ndevice %s\n", hash, device);
  printf("calls submit %ld\n", atomic_load(&calls.submit));
  printf("calls present %ld\n", atomic_load(&calls.present));
  printf("calls draw %ld\n", atomic_load(&calls.draw));
  printf("calls label %ld\n", atomic_load(&calls.label));
}
