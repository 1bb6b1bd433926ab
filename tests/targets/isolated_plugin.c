#include <nvtx3/nvToolsExt.h>

void plugin_range(void) {
  nvtxRangePushA("plugin");
  nvtxRangePop();
}
