#include "common.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static _Atomic(Counter*) counters;

void count_call(Counter* counter) {
  if (atomic_fetch_add_explicit(&counter->calls, 1, memory_order_relaxed) != 0) return;
  counter->next = atomic_load(&counters);
  while (!atomic_compare_exchange_weak(&counters, &counter->next, counter)) {
  }
}

__attribute__((destructor)) static void write_counts(void) {
  const char* path = getenv("VIDEO_DOUBLE_COUNTS");
  if (path == NULL) return;
  FILE* file = fopen(path, "a");
  if (file == NULL) {
    perror(path);
    return;
  }
  for (Counter* counter = atomic_load(&counters); counter != NULL; counter = counter->next) {
    fprintf(file, "%s %lu\n", counter->name, atomic_load(&counter->calls));
  }
  fclose(file);
}

void wait_for_engine(const char* variable) {
  const char* text = getenv(variable);
  const long microseconds = text == NULL ? 0 : strtol(text, NULL, 10);
  if (microseconds <= 0) return;
  struct timespec left = {microseconds / 1000000, microseconds % 1000000 * 1000};
  // A profiler's signals must not shorten the wait.
  while (nanosleep(&left, &left) != 0 && errno == EINTR) {
  }
}
