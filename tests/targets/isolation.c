// Cuts itself off in the way that its first argument names, and then makes 20 ranges.

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void ranges(const char* name, void (*within)(void)) {
  for (int i = 0; i < 20; ++i) {
    nvtxRangePushA(name);
    if (within != NULL) within();
    nvtxRangePop();
  }
}

/// With 20 ranges before it is loaded, and 20 around its own.
static int use_second_namespace(const char* plugin) {
  ranges("before", NULL);
  void* library = dlmopen(LM_ID_NEWLM, plugin, RTLD_NOW);
  if (library == NULL) return -1;
  ranges("around", (void (*)(void))dlsym(library, "plugin_range"));
  return usleep(200000);
}

static int cut_off(const char* how, const char* path) {
  if (strcmp(how, "clearenv") == 0) return clearenv();
  if (strcmp(how, "setuid") == 0) return setuid(54321);
  if (strcmp(how, "chroot") == 0) return chroot(path);
  if (strcmp(how, "no-descriptors") == 0) return setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
  if (strcmp(how, "dlmopen") == 0) return use_second_namespace(path);
  return 0;
}

int main(int argc, char** argv) {
  if (cut_off(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : ".") != 0) return 1;
  ranges("after", NULL);
  puts("done");
  fflush(stdout);
  // Nothing may rest on exit handlers.
  _exit(0);
}
