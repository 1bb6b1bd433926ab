#include "analysis/kernels/catalog.h"

namespace gpuprof::analysis {

double KernelVariant::sm_share() const { return occupancy ? std::min(occupancy->waves, 1.0) : 1; }

double KernelVariant::grid_fill() const {
  // With fewer warps an SM waits for memory. Libraries hide that wait within a thread.
  constexpr double kWarpsThatFillAnSm = 16;
  const double blocks_per_sm =
      static_cast<double>(shape.blocks) / static_cast<double>(limits->sm_count);
  const double warps =
      std::max(blocks_per_sm, 1.0) * static_cast<double>(shape.threads) / kThreadsInWarp;
  return std::min(blocks_per_sm, 1.0) *
         (traits->is_tuned ? 1 : std::min(warps / kWarpsThatFillAnSm, 1.0));
}

KernelCatalog::KernelCatalog(const Trace& trace) {
  for (const Gpu& gpu : trace.gpus) limits_.push_back(limits_of(gpu));
  DenseMap<StringId, const KernelTraits*> traits;
  const auto traits_of = [&](StringId name) {
    return traits.get(name, [&] {
      traits_.push_back(infer_kernel_traits(trace.strings[name]));
      if (trace.communicates(name)) traits_.back().kind = "communication";
      return &traits_.back();
    });
  };
  DenseIndex<std::array<int64_t, 6>> known;
  IdVector<VariantId, StreamId> streams;
  for (const GpuOp& op : trace.ops) {
    if (op.kind != OpKind::kKernel) {
      ids_.push_back(-1);
      continue;
    }
    const Kernel kernel = trace.kernels[op.row];
    const LaunchShape shape = shape_of({{},
                                        {},
                                        {},
                                        kernel.grid,
                                        kernel.block,
                                        kernel.registers,
                                        kernel.static_shared_bytes,
                                        kernel.dynamic_shared_bytes});
    const GpuId gpu = trace.gpu_of(op);
    const auto id =
        id_at<VariantId>(known.insert({index_of(op.name), index_of(gpu), shape.blocks,
                                       shape.threads, shape.shared_bytes, shape.registers}));
    if (index_of(id) == variants_.size()) {
      const std::optional<GpuLimits>& limits = limits_[gpu];
      variants_.push_back({op.name, gpu, shape, traits_of(op.name), limits ? &*limits : nullptr,
                           limits ? occupancy_of(shape, *limits) : std::nullopt});
      streams.push_back(op.stream);
    }
    if (streams[id] != op.stream) variants_[id].is_in_several_streams = true;
    ids_.push_back(index_of(id));
  }
}

}  // namespace gpuprof::analysis
