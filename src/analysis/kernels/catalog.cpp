#include "analysis/kernels/catalog.h"

namespace gpuprof::analysis {

namespace {

/// Boyer and Moore's majority vote, by time.
struct MainStream {
  void add(const GpuOp& op) {
    add_to(total, op.time.duration());
    add_to(lead, op.stream == stream ? op.time.duration() : -op.time.duration());
    if (lead < Nanos(0)) lead = -lead, stream = op.stream;
  }

  StreamId stream{};
  /// Over all other streams.
  Nanos lead{};
  Nanos total{};
};

}  // namespace

double KernelVariant::sm_share() const {
  return occupancy ? std::max(std::min(occupancy->waves, 1.0), grid_fill()) : 1;
}

double KernelVariant::grid_fill() const {
  // With fewer warps an SM waits for memory. Libraries hide that wait within a thread.
  constexpr double kWarpsThatFillAnSm = 16;
  const double blocks_per_sm =
      static_cast<double>(shape.blocks) / static_cast<double>(limits->sm_count);
  const double warps =
      std::max(blocks_per_sm, 1.0) * static_cast<double>(shape.threads) / kWarpThreads;
  return std::min(blocks_per_sm, 1.0) *
         (traits->is_tuned ? 1 : std::min(warps / kWarpsThatFillAnSm, 1.0));
}

KernelCatalog::KernelCatalog(const Trace& trace) : has_several_streams_(trace.gpus.size()) {
  for (const Gpu& gpu : trace.gpus) limits_.push_back(limits_of(gpu));
  DenseMap<StringId, std::pair<const KernelTraits*, const KernelLimit*>> by_name;
  const auto describe = [&](StringId name) {
    traits_.push_back(infer_kernel_traits(trace.strings[name]));
    if (trace.communicates(name)) traits_.back().kind = "communication";
    std::optional<KernelLimit> limit = limit_from_counters(trace, name);
    const KernelLimit* counters = limit ? &counters_.emplace_back(std::move(*limit)) : nullptr;
    return std::pair<const KernelTraits*, const KernelLimit*>(&traits_.back(), counters);
  };
  DenseIndex<std::array<int64_t, 6>> known;
  IdVector<VariantId, MainStream> streams;
  IdVector<GpuId, StreamId> last_streams(trace.gpus.size(), kNone<StreamId>);
  for (const GpuOp& op : trace.ops) {
    if (op.kind != OpKind::kKernel) {
      ids_.push_back(-1);
      continue;
    }
    const Kernel kernel = trace.kernels[op.row];
    // Naming the members keeps the others from being unpacked.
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
      const auto [traits, counters] = by_name.get(op.name, [&] { return describe(op.name); });
      variants_.push_back({op.name, gpu, shape, traits, limits ? &*limits : nullptr,
                           limits ? occupancy_of(shape, *limits) : std::nullopt, counters});
      streams.emplace_back();
    }
    streams[id].add(op);
    const StreamId last = std::exchange(last_streams[gpu], op.stream);
    if (last != op.stream && last != kNone<StreamId>) has_several_streams_[gpu] = 1;
    ids_.push_back(index_of(id));
  }
  for (const VariantId id : variants_.ids())
    variants_[id].is_in_several_streams = streams[id].lead < streams[id].total / 2;
}

}  // namespace gpuprof::analysis
