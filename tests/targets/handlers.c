// Signal handlers and fibers that are hard on a hook. The first argument names the case.

#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { kPage = 4096, kTimeouts = 1500 };

static sigjmp_buf escape;
static volatile sig_atomic_t handled;

static void set_timer(int first, int interval) {
  setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, first}}, NULL);
}

static void jump_out(int signal) { siglongjmp(escape, signal); }

static void close_nothing(void) { close(-1); }
static void mark(void) { nvtxMarkA("busy"); }
static void name_category(void) { nvtxNameCategoryA(1, "busy"); }

static void mark_with_color(void) {
  nvtxMarkEx(&(nvtxEventAttributes_t){.version = NVTX_VERSION,
                                      .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                      .colorType = NVTX_COLOR_ARGB,
                                      .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                      .message.ascii = "busy"});
}

/// From far down the stack, and without touching the frames that were left.
__attribute__((noinline)) static void make_later_events(void) {
  volatile char untouched[1 << 16];
  untouched[0] = 0;
  for (int i = 0; i < 50; ++i) {
    nvtxRangePushA("later");
    usleep(10 + untouched[0]);
    nvtxRangePop();
  }
}

/// Repeats `work` until a timer's handler jumps out of it, many times. Then 50 ranges and sleeps.
static void time_out(void (*work)(void)) {
  static volatile int timeouts;
  nvtxRangePushA("around");
  signal(SIGALRM, jump_out);
  sigsetjmp(escape, 1);
  if (timeouts++ < kTimeouts) {
    set_timer(20 + timeouts % 50, 0);
    for (;;) work();
  }
  make_later_events();
  nvtxRangePop();
}

static ucontext_t escape_context;

static void switch_out(int signal) {
  (void)signal;
  setcontext(&escape_context);  // NOLINT(bugprone-signal-handler)
}

__attribute__((noinline)) static void overwrite_stack(void) {
  volatile char filler[1 << 16];
  for (size_t i = 0; i < sizeof filler; ++i) filler[i] = -1;
}

static void wait_forever(void) { pause(); }

static void work_for_a_while(void) {
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
  }
}

/// As time_out(), but the handler leaves by setcontext().
static void switch_away(void (*work)(void), int count) {
  static volatile int timeouts;
  nvtxInitialize(NULL);
  signal(SIGALRM, switch_out);
  getcontext(&escape_context);
  if (timeouts++ < count) {
    set_timer(20 + timeouts % 50, 0);
    for (;;) work();
  }
  overwrite_stack();
  nvtxMarkA("left");
  work_for_a_while();
  // It walks the thread's list of cleanups.
  pthread_exit(NULL);
}

static void (*handler_work)(void);

static void work_in_handler(int signal) {
  (void)signal;
  handler_work();
  ++handled;
}

/// Does `work` here and in a timer's handler, and prints how often.
static void interrupt(void (*work)(void)) {
  int count = 1;
  work();
  handler_work = work;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = work_in_handler}, NULL);
  set_timer(100, 100);
  for (; handled < 200; ++count) work();
  set_timer(0, 0);
  printf("%d\n", count + handled);
}

/// One page, above others that fault.
static stack_t small_stack(void) {
  char* low = mmap(NULL, 17 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mprotect(low + 16 * kPage, kPage, PROT_READ | PROT_WRITE) != 0) abort();
  return (stack_t){.ss_sp = low + 16 * kPage, .ss_size = kPage};
}

/// The process's first calls, and enough to fill several chunks.
static void make_many_calls(void) {
  usleep(10);
  for (int i = 0; i < 5000; ++i) close_nothing();
}

static void make_many_calls_in_handler(int signal) {
  (void)signal;
  make_many_calls();
}

static void make_many_ranges(void) {
  for (int i = 0; i < 5000; ++i) {
    nvtxRangePushA("small");
    nvtxRangePop();
  }
}

static void on_signal_stack(void) {
  const stack_t stack = small_stack();
  if (sigaltstack(&stack, NULL) != 0) abort();
  sigaction(SIGUSR1,
            &(struct sigaction){.sa_handler = make_many_calls_in_handler, .sa_flags = SA_ONSTACK},
            NULL);
  raise(SIGUSR1);
}

static void on_fiber(void (*work)(void)) {
  static ucontext_t back;
  static ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = small_stack();
  fiber.uc_link = &back;
  makecontext(&fiber, work, 0);
  swapcontext(&back, &fiber);
}

static void call_in_ranges(void) {
  for (int i = 0; i < 50000; ++i) {
    nvtxRangePushA("around");
    close_nothing();
    nvtxRangePop();
    fsync(-1);
  }
}

int main(int argc, char** argv) {
  const char* name = argc > 1 ? argv[1] : "";
  if (strcmp(name, "jump-from-calls") == 0) time_out(close_nothing);
  if (strcmp(name, "jump-from-marks") == 0) time_out(mark);
  if (strcmp(name, "jump-from-colors") == 0) time_out(mark_with_color);
  if (strcmp(name, "jump-from-names") == 0) time_out(name_category);
  if (strcmp(name, "switch-from-calls") == 0) switch_away(close_nothing, kTimeouts);
  if (strcmp(name, "switch-from-marks") == 0) switch_away(mark, kTimeouts);
  if (strcmp(name, "switch-from-wait") == 0) switch_away(wait_forever, 20);
  if (strcmp(name, "interrupt-marks") == 0) interrupt(mark);
  if (strcmp(name, "interrupt-calls") == 0) interrupt(close_nothing);
  if (strcmp(name, "signal-stack") == 0) on_signal_stack();
  if (strcmp(name, "fiber-calls") == 0) on_fiber(make_many_calls);
  if (strcmp(name, "call-in-ranges") == 0) call_in_ranges();
  if (strcmp(name, "fiber-ranges") == 0) {
    nvtxInitialize(NULL);
    on_fiber(make_many_ranges);
  }
}
