#include "activity.h"

#include <cupti_result.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <span>
#include <string>

namespace probe {
namespace {

constexpr size_t kBufferSize = 256 << 10;

struct Delivery {
  std::mutex mutex;
  std::vector<std::span<uint8_t>> buffers;
};

// Never destroyed, since CUPTI may deliver during exit.
Delivery& delivery = *new Delivery;
std::atomic<int64_t> requests = 0;
std::atomic<int64_t> returns = 0;

std::vector<std::span<uint8_t>> delivered_buffers() {
  const std::lock_guard lock(delivery.mutex);
  return delivery.buffers;
}

FILE* create(const std::string& name) {
  FILE* file = std::fopen(name.c_str(), "w");
  if (file != nullptr) return file;
  std::perror(name.c_str());
  std::exit(1);
}

}  // namespace

void check(CUptiResult result, const char* call) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  cuptiGetResultString(result, &name);
  std::fprintf(stderr, "%s failed: %s\n", call, name);
  std::exit(1);
}

CUpti_SubscriberHandle subscribe(CUpti_CallbackFunc callback) {
  int devices = 0;
  CHECK(cudaGetDeviceCount(&devices));
  if (callback == nullptr)
    callback = [](void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                  const void* /*data*/) {};
  CUpti_SubscriberHandle subscriber = nullptr;
  CHECK(cuptiSubscribe(&subscriber, callback, nullptr));
  return subscriber;
}

void start_activity(std::initializer_list<CUpti_ActivityKind> kinds) {
  const auto lend = [](uint8_t** buffer, size_t* size, size_t* most_records) {
    ++requests;
    *buffer = static_cast<uint8_t*>(std::malloc(kBufferSize));
    *size = kBufferSize;
    *most_records = 0;
  };
  const auto keep = [](CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                       size_t valid_size) {
    const std::lock_guard lock(delivery.mutex);
    if (valid_size > 0) delivery.buffers.emplace_back(buffer, valid_size);
    ++returns;
  };
  CHECK(cuptiActivityRegisterCallbacks(lend, keep));
  for (const CUpti_ActivityKind kind : kinds) CHECK(cuptiActivityEnable(kind));
}

int64_t buffers_requested() { return requests; }

void flush(bool by_force) {
  CHECK(cuptiActivityFlushAll(by_force ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0));
  for (const int64_t end = now() + 200 * kMillisecond; returns < requests && now() < end;)
    sleep_for(kMillisecond);
}

std::vector<const CUpti_Activity*> delivered(CUpti_ActivityKind kind) {
  std::vector<const CUpti_Activity*> records;
  for (const std::span<uint8_t> buffer : delivered_buffers()) {
    CUpti_Activity* record = nullptr;
    while (cuptiActivityGetNextRecord(buffer.data(), buffer.size(), &record) == CUPTI_SUCCESS) {
      if (record->kind == kind) records.push_back(record);
    }
  }
  return records;
}

void save_buffers() {
  int number = 0;
  for (const std::span<uint8_t> buffer : delivered_buffers()) {
    FILE* file = create("buffer-" + std::to_string(number++) + ".bin");
    std::fwrite(buffer.data(), 1, buffer.size(), file);
    std::fclose(file);
  }
  FILE* names = create("kernel-names.txt");
  for (const auto* kernel : delivered_as<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
    if (kernel->name != nullptr)
      std::fprintf(names, "%p %s\n", static_cast<const void*>(kernel->name), kernel->name);
  }
  std::fclose(names);
}

}  // namespace probe
