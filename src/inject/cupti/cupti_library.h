#pragma once

#include <cupti.h>

#include <string>

namespace gpuprof::collector {

/// CUPTI, loaded at run time. Never linked, so that the collector starts on any machine.
struct CuptiLibrary {
  /// Subscribes to the best CUPTI that will start. If none does, the result has no subscriber, and
  /// names the first that was loaded. `failures` gets what each of the others said. Call it only
  /// from within cuInit: without a real driver, CUPTI 13.2.23 crashes in its first call.
  static CuptiLibrary start(CUpti_CallbackFunc callback, std::string& failures);

  /// "CUPTI_ERROR_NOT_INITIALIZED (15)", and what that usually means.
  std::string explain(CUptiResult result) const;

  std::string path;
  uint32_t version = 0;
  CUpti_SubscriberHandle subscriber = nullptr;

  decltype(&cuptiGetVersion) get_version = nullptr;
  decltype(&cuptiGetResultString) get_result_string = nullptr;
  decltype(&cuptiGetTimestamp) get_timestamp = nullptr;
  decltype(&cuptiGetCallbackName) get_callback_name = nullptr;
  decltype(&cuptiGetContextId) get_context_id = nullptr;
  decltype(&cuptiGetStreamIdEx) get_stream_id = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiEnableDomain) enable_domain = nullptr;
  decltype(&cuptiSetThreadIdType) set_thread_id_type = nullptr;
  decltype(&cuptiActivityRegisterTimestampCallback) register_clock = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) register_buffer_callbacks = nullptr;
  decltype(&cuptiActivityEnable) enable_kind = nullptr;
  decltype(&cuptiActivityFlushAll) flush_all = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records = nullptr;

  decltype(&cuptiActivityConfigureUnifiedMemoryCounter) configure_unified_memory = nullptr;
  decltype(&cuptiGetGraphNodeId) get_graph_node_id = nullptr;
  /// Null before CUPTI 12.6.
  CUptiResult (*enable_runtime_call)(CUpti_CallbackId, uint8_t) = nullptr;
  CUptiResult (*enable_driver_call)(CUpti_CallbackId, uint8_t) = nullptr;
};

}  // namespace gpuprof::collector
