// Runs the case that its argument names. Each aborts if libc seems to have changed.

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];
static atomic_int turn;

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static pthread_t spawn(void* (*body)(void*)) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, body, NULL) == 0);
  return thread;
}

static void await_turn(int wanted) {
  while (turn != wanted) sched_yield();
}

static void* hold_up_main(void* unused) {
  for (int i = 0; i < 4; ++i) {
    await_turn(i + 1);
    usleep(30000);
    REQUIRE(write(ends[1], "abc", 3) == 3);
  }
  for (int i = 0; i < 3; ++i) {
    await_turn(10 + 3 * i);
    pthread_mutex_lock(&lock);
    ++turn;
    await_turn(12 + 3 * i);
    usleep(40000);
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

/// 5 sleeps of 20 ms, 4 reads of 30 ms and 3 lock waits of 40 ms. Prints what each kind took.
static void known(void) {
  const pthread_t other = spawn(hold_up_main);
  long long start = now();
  for (int i = 0; i < 5; ++i) nanosleep(&(struct timespec){0, 20000000}, NULL);
  const long long slept = now() - start;
  start = now();
  for (int i = 0; i < 4; ++i) {
    char text[8];
    ++turn;
    REQUIRE(read(ends[0], text, sizeof text) == 3);
  }
  const long long reading = now() - start;
  long long locking = 0;
  for (int i = 0; i < 3; ++i) {
    turn = 10 + 3 * i;
    await_turn(11 + 3 * i);
    start = now();
    ++turn;
    pthread_mutex_lock(&lock);
    locking += now() - start;
    pthread_mutex_unlock(&lock);
  }
  for (int i = 0; i < 10000; ++i) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
  }
  pthread_join(other, NULL);
  printf("took %lld %lld %lld\n", slept, reading, locking);
}

static void results(void) {
  for (int i = 0; i < 5000; ++i) {
    errno = EDOM;
    REQUIRE(write(ends[1], "", 0) == 0 && errno == EDOM);
    REQUIRE(close(-1) == -1 && errno == EBADF);
  }
  umask(0);
  struct stat status;
  const int file = open("made", O_CREAT | O_WRONLY, 0642);
  REQUIRE(fstat(file, &status) == 0 && (status.st_mode & 0777) == 0642);
  REQUIRE(fcntl(file, F_DUPFD, 77) == 77);
  REQUIRE(pwrite(file, "x", 1, 5LL << 30) == 1 && lseek(file, 0, SEEK_END) == (5LL << 30) + 1);
  unlink("made");
  REQUIRE(fopen("absent", "r") == NULL && errno == ENOENT);

  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_init(&lock, &kind);
  REQUIRE(pthread_mutex_lock(&lock) == 0);
  REQUIRE(pthread_mutex_lock(&lock) == EDEADLK);
}

static void clean_up(void* unused) {
  (void)unused;
  ++turn;
}

static void* read_for_ever(void* unused) {
  char byte;
  pthread_cleanup_push(clean_up, NULL);
  REQUIRE(read(ends[0], &byte, 1) == 1);
  pthread_cleanup_pop(0);
  return unused;
}

static void cancellation(void) {
  for (int i = 0; i < 20; ++i) {
    const pthread_t reader = spawn(read_for_ever);
    usleep(100 * i);
    void* result = NULL;
    pthread_cancel(reader);
    pthread_join(reader, &result);
    REQUIRE(result == PTHREAD_CANCELED && turn == i + 1);  // NOLINT(performance-no-int-to-ptr)
  }
}

static void call_in_handler(int signal) {
  (void)signal;
  // NOLINTBEGIN(bugprone-signal-handler): keeping errno is what a handler should do.
  const int error = errno;
  close(-1);
  errno = error;
  // NOLINTEND(bugprone-signal-handler)
  ++turn;
}

/// Prints how many calls it made.
static void signals(void) {
  signal(SIGALRM, call_in_handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
  int calls = 0;
  for (; calls < 50000 || turn < 50; ++calls) {
    free(malloc(5000 + calls % 5000));
    close(-1);
  }
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  printf("%d\n", calls + turn);
}

static sigjmp_buf escape;

static void jump_out(int signal) { siglongjmp(escape, signal); }

static void jump(void) {
  signal(SIGALRM, jump_out);
  if (sigsetjmp(escape, 1) == 0) {
    ualarm(5000, 0);
    read_for_ever(NULL);
  }
  usleep(1000);
}

#if defined(__x86_64__)
// What a program that was linked before glibc 2.3.2 calls. Its variables hold only a pointer.
__asm__(".symver old_wait, pthread_cond_wait@GLIBC_2.2.5");
__asm__(".symver old_signal, pthread_cond_signal@GLIBC_2.2.5");
int old_wait(void* variable, pthread_mutex_t* mutex);
int old_signal(void* variable);
#else
#define old_wait pthread_cond_wait
#define old_signal pthread_cond_signal
#endif
static pthread_cond_t old_variable;
static pthread_cond_t new_variable;

static void* wake_main(void* unused) {
  pthread_mutex_lock(&lock);
  ++turn;
  old_signal(&old_variable);
  pthread_cond_signal(&new_variable);
  pthread_mutex_unlock(&lock);
  return unused;
}

static void versions(void) {
  pthread_mutex_lock(&lock);
  spawn(wake_main);
  while (turn < 1) old_wait(&old_variable, &lock);
  spawn(wake_main);
  while (turn < 2) pthread_cond_wait(&new_variable, &lock);
}

static void children(void) {
  // NOLINTBEGIN(clang-analyzer-*): programs do this, whatever POSIX says.
  if (vfork() == 0) {
    close(ends[0]);
    _exit(0);
  }
  // NOLINTEND(clang-analyzer-*)
  wait(NULL);
  if (fork() == 0) _exit(usleep(1000));
  wait(NULL);
  usleep(1000);
}

static void* nap(void* unused) {
  pthread_setname_np(pthread_self(), "napper");
  usleep(10);
  return unused;
}

static void threads(void) {
  for (int i = 0; i < 30; ++i) {
    pthread_t batch[50];
    for (int j = 0; j < 50; ++j) batch[j] = spawn(nap);
    for (int j = 0; j < 50; ++j) pthread_join(batch[j], NULL);
  }
}

static void* wait_for_lock(void* unused) {
  pthread_mutex_lock(&lock);
  return unused;
}

static void* nap_then_spin(void* unused) {
  usleep(1000);
  for (;;) sched_yield();
  return unused;
}

static void* jump_then_spin(void* unused) {
  if (sigsetjmp(escape, 1) == 0) {
    ++turn;
    pause();
  }
  ++turn;
  for (;;) sched_yield();
  return unused;
}

/// Leaves two threads in read() and one waiting for a lock, and two others in no call at all. It
/// says so, and ends when its input does.
static void blocked(void) {
  signal(SIGALRM, jump_out);
  pthread_mutex_lock(&lock);
  spawn(read_for_ever);
  spawn(read_for_ever);
  spawn(wait_for_lock);
  spawn(nap_then_spin);
  const pthread_t jumper = spawn(jump_then_spin);
  await_turn(1);
  usleep(200000);
  pthread_kill(jumper, SIGALRM);
  await_turn(2);
  dprintf(STDOUT_FILENO, "blocked\n");
  while (getchar() != EOF) REQUIRE(write(ends[1], "x", 1) == 1);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {{"known", known},       {"results", results}, {"cancellation", cancellation},
               {"signals", signals},   {"jump", jump},       {"versions", versions},
               {"children", children}, {"threads", threads}, {"blocked", blocked}};
  REQUIRE(argc == 2 && pipe(ends) == 0);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    if (strcmp(argv[1], cases[i].name) != 0) continue;
    cases[i].run();
    return 0;
  }
  return 2;
}
