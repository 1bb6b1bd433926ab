// Captures three kernels on a second thread, and prints the callbacks for graph nodes in order.

#include <unistd.h>

#include <atomic>
#include <string>
#include <thread>

#include "support/activity.h"

using namespace probe;

namespace {

std::atomic<const char*> stage = "set-up";
std::atomic<pid_t> capturing_thread = 0;

std::string id_of(CUgraphNode node) {
  uint64_t id = 0;
  return node != nullptr && cuptiGetGraphNodeId(node, &id) == CUPTI_SUCCESS ? std::to_string(id)
                                                                            : "none";
}

void on_callback(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
                 const void* data) {
  const auto& graph = *static_cast<const CUpti_GraphData*>(
      static_cast<const CUpti_ResourceData*>(data)->resourceDescriptor);
  const bool is_clone = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED;
  std::string text = stage.load();
  text.append(is_clone ? ",cloned" : ",created")
      .append(gettid() == capturing_thread ? ",capturing," : ",other,")
      .append(id_of(graph.node));
  say("callback", text.c_str());
}

void capture_and_launch() {
  capturing_thread = gettid();
  CHECK(cudaSetDevice(0));
  cudaStream_t stream = new_stream();
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (const char* name : {"launch-1", "launch-2", "launch-3"}) {
    stage = name;
    launch_ticks(1, stream);
  }
  stage = "end-capture";
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(stream, &graph));
  stage = "instantiate";
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  stage = "replay";
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
}

}  // namespace

int main() {
  CUpti_SubscriberHandle subscriber = subscribe(on_callback);
  for (const auto id :
       {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED})
    CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id));
  start_activity({CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL});
  start_cuda();
  std::thread(capture_and_launch).join();
  flush(true);
  for (const auto* kernel : delivered_as<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
    say("kernel_node", std::to_string(kernel->graphNodeId).c_str());
}
