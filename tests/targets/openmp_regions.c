// Three parallel regions of two threads with known waits, and a long serial stretch after each.

#include <omp.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  int entered = 0;
  for (int region = 0; region < 3; ++region) {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
      const int is_first = omp_get_thread_num() == 0;
      if (is_first) omp_set_lock(&lock);
#pragma omp barrier
      if (is_first) {
        usleep(50000);
      } else {
        omp_set_lock(&lock);
      }
      omp_unset_lock(&lock);
#pragma omp atomic
      ++entered;
    }
    omp_destroy_lock(&lock);
    usleep(100000);
  }
  printf("%d\n", entered);
  return 0;
}
