// Uses the CPU in known ways. Each argument is a step, followed by its number if it takes one.

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

static const int64_t kMillisecond = 1000000;

static int64_t now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000 * kMillisecond + time.tv_nsec;
}

/// By the thread's own clock, so that other load on the machine changes nothing.
static inline __attribute__((always_inline)) void spin(int64_t milliseconds, uint64_t factor) {
  const int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * kMillisecond;
  uint64_t value = 1;
  while (now(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (int i = 0; i < 100000; ++i) {
      value = value * factor + 1;
      __asm__ volatile("" : "+r"(value));
    }
  }
}

// Their factors differ so that no compiler folds them into one.
SEPARATE void seventy(int64_t milliseconds) { spin(milliseconds * 7 / 10, 7); }
SEPARATE void thirty(int64_t milliseconds) { spin(milliseconds * 3 / 10, 3); }
SEPARATE void plain(int64_t milliseconds) { spin(milliseconds, 5); }

SEPARATE void split(int64_t milliseconds) {
  for (int round = 0; round < 4; ++round) {
    seventy(milliseconds / 4);
    thirty(milliseconds / 4);
  }
}

/// Each level takes a kilobyte of stack.
SEPARATE void descend(int64_t levels) {
  char ballast[1024] = {0};
  __asm__ volatile("" : : "r"(ballast) : "memory");
  levels > 1 ? descend(levels - 1) : plain(50);
  __asm__ volatile("" : : "r"(ballast) : "memory");
}

SEPARATE void on_signal(int number) { plain(50 + (number < 0)); }

static void nap(int64_t milliseconds) {
  const struct timespec pause = {milliseconds / 1000, milliseconds % 1000 * kMillisecond};
  nanosleep(&pause, NULL);
}

/// Prints what its own clocks say of its time asleep and on the CPU.
static void* sleeper(void* count) {
  pthread_setname_np(pthread_self(), "sleeper");
  int64_t asleep = 0;
  for (int64_t i = 0; i < *(const int64_t*)count; ++i) {
    plain(10);
    const int64_t start = now(CLOCK_MONOTONIC);
    nap(40);
    asleep += now(CLOCK_MONOTONIC) - start;
  }
  printf("%ld %ld\n", asleep, now(CLOCK_THREAD_CPUTIME_ID));
  return NULL;
}

static void* idler(void* unused) {
  pthread_setname_np(pthread_self(), "idler");
  pause();
  return unused;
}

/// True if the step is one that takes no number.
static int take_plain_step(const char* step) {
  pthread_t thread;
  if (strcmp(step, "signal") == 0) {
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
  } else if (strcmp(step, "idler") == 0) {
    pthread_create(&thread, NULL, idler, NULL);
  } else if (strcmp(step, "push") == 0) {
    nvtxRangePushA("range");
  } else if (strcmp(step, "pop") == 0) {
    nvtxRangePop();
  } else if (strcmp(step, "fork") == 0) {
    // The child takes the steps that are left.
    if (fork() != 0) exit(wait(NULL) < 0);
  } else if (strcmp(step, "wait") == 0) {
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
  } else {
    return 0;
  }
  return 1;
}

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    const char* step = words[i];
    if (take_plain_step(step)) continue;
    int64_t number = atoll(words[++i]);
    pthread_t thread;
    if (strcmp(step, "split") == 0) split(number);
    if (strcmp(step, "plain") == 0) plain(number);
    if (strcmp(step, "descend") == 0) descend(number);
    if (strcmp(step, "nap") == 0) nap(number);
    if (strcmp(step, "sleeper") == 0 && pthread_create(&thread, NULL, sleeper, &number) == 0)
      pthread_join(thread, NULL);
  }
  return 0;
}
