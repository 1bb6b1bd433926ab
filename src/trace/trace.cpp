#include "trace/trace.h"

namespace gpuprof {

OpId Trace::add_kernel(GpuOp op, const Kernel& kernel) {
  op.kind = OpKind::kKernel;
  op.detail = static_cast<uint32_t>(kernels.size());
  kernels.push_back(kernel);
  return ops.add(op);
}

OpId Trace::add_copy(GpuOp op, const Transfer& transfer) {
  op.kind = OpKind::kCopy;
  op.name = strings.intern(copy_operation_name(transfer.kind));
  op.detail = static_cast<uint32_t>(transfers.size());
  transfers.push_back(transfer);
  return ops.add(op);
}

OpId Trace::add_memset(GpuOp op, const Transfer& transfer) {
  op.kind = OpKind::kMemset;
  op.name = strings.intern(kMemsetOperationName);
  op.detail = static_cast<uint32_t>(transfers.size());
  transfers.push_back(transfer);
  return ops.add(op);
}

Interval Trace::event_span() const {
  Interval span = Interval::nothing();
  const auto include = [&span](const auto& events) {
    for (const auto& event : events) span.include(event.time);
  };
  include(calls);
  include(os_calls);
  include(ops);
  include(ranges);
  include(marks);
  return span.is_nothing() ? Interval{} : span;
}

}  // namespace gpuprof
