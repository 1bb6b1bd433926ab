#include "analysis/ranks/collective_calls.h"

#include "base/json/json.h"
#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

/// An object's members, which are null if it has none such.
class PayloadMembers {
 public:
  explicit PayloadMembers(std::string_view text) : json_(Json::parse(text, nullptr, false)) {}

  Json operator[](const char* key) const {
    return json_.is_object() ? json_.value(key, Json()) : Json();
  }
  std::optional<int64_t> number(const char* key) const {
    const Json value = (*this)[key];
    return value.is_number_integer() && value.get<int64_t>() >= 0
               ? std::optional(value.get<int64_t>())
               : std::nullopt;
  }
  std::string text(const char* key) const {
    const Json value = (*this)[key];
    return value.is_string() ? value.get<std::string>() : value.is_number() ? value.dump() : "";
  }

 private:
  Json json_;
};

/// PyTorch spells a type as "Float" in one place, and as "float" or "c10::Half" in another.
std::optional<int64_t> size_of_type(std::string_view type) {
  const std::string name = to_lower(type.substr(type.rfind(':') + 1));
  if (name.starts_with("float8") || name.starts_with("float4") ||
      is_one_of(name, {"byte", "char", "bool", "signed char", "unsigned char"}))
    return 1;
  if (is_one_of(name, {"half", "bfloat16", "short", "short int", "uint16"})) return 2;
  if (is_one_of(name, {"float", "int", "uint32", "unsigned int", "complexhalf"})) return 4;
  if (is_one_of(name, {"double", "long", "long int", "uint64", "complexfloat", "complex<float>"}))
    return 8;
  if (is_one_of(name, {"complexdouble", "complex<double>"})) return 16;
  return std::nullopt;
}

std::optional<int64_t> product(std::optional<int64_t> a, std::optional<int64_t> b) {
  int64_t result = 0;
  return a >= 0 && b >= 0 && !__builtin_mul_overflow(*a, *b, &result) ? std::optional(result)
                                                                      : std::nullopt;
}

/// Of an operator's tensors, by the shapes that were recorded.
std::optional<int64_t> input_bytes(const PayloadMembers& members) {
  const Json shapes = members["Input Dims"];
  const Json types = members["Input type"];
  if (!shapes.is_array() || !types.is_array() || shapes.empty() || shapes.size() != types.size())
    return std::nullopt;
  int64_t total = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    auto bytes = types[i].is_string() ? size_of_type(types[i].get<std::string>()) : std::nullopt;
    for (const Json& length : shapes[i])
      bytes = product(bytes, length.is_number_integer() ? length.get<int64_t>() : -1);
    if (!bytes) return std::nullopt;
    add_to(total, *bytes);
  }
  return total;
}

/// From "ncclDevKernel_AllReduce_Sum_f32", "nccl:all_reduce", "_allgather_base" and the like.
Operation operation_named(std::string_view name) {
  using enum Operation;
  std::string letters = to_lower(name);
  std::erase(letters, '_');
  for (const auto& [word, operation] :
       std::to_array<std::pair<std::string_view, Operation>>({{"allreduce", kAllReduce},
                                                              {"barrier", kAllReduce},
                                                              {"allgather", kAllGather},
                                                              {"reducescatter", kReduceScatter},
                                                              {"alltoall", kAllToAll},
                                                              {"broadcast", kBroadcast},
                                                              {"sendrecv", kSendReceive},
                                                              {"send", kSend},
                                                              {"recv", kReceive},
                                                              {"reduce", kReduce}})) {
    if (contains(letters, word)) return operation;
  }
  return kOther;
}

/// PyTorch numbers a peer within its group, and shortens a long list of members with "...".
std::optional<int64_t> global_rank(const PayloadMembers& record, std::optional<int64_t> local) {
  if (!local) return std::nullopt;
  const Json members = Json::parse(record.text("Process Group Ranks"), nullptr, false);
  if (members.is_array() && *local < std::ssize(members) && members[*local].is_number_integer())
    return members[*local].get<int64_t>();
  const auto start = record.number("Global rank start");
  const auto distance = product(local, record.number("Global rank stride"));
  return start && distance ? std::optional(saturating_sum(*start, *distance)) : std::nullopt;
}

/// From the arguments of record_param_comms, which PyTorch also copies to the kernel.
Collective read_record(const PayloadMembers& record) {
  const std::string name = record.text("Process Group Name");
  const std::string description = record.text("Process Group Description");
  const Operation operation = operation_named(record.text("Collective name"));
  return {
      operation,
      product(record.number("In msg nelems"), size_of_type(record.text("dtype"))),
      record.number("Group size"),
      is_one_of(description, {"", "undefined"}) ? name : description,
      name,
      record.number("Seq"),
      global_rank(record, record.number(operation == Operation::kSend ? "Dst Rank" : "Src Rank"))};
}

}  // namespace

CollectiveReader::CollectiveReader(const Trace& trace, const Trace& source) : trace_(trace) {
  for (const StringId id : source.strings.ids()) {
    if (!source.strings[id].starts_with('{') || !contains(source.strings[id], "No. of ranks"))
      continue;
    const PayloadMembers members(source.strings[id]);
    const std::string communicator = members.text("NCCL communicator ID");
    if (const auto ranks = members.number("No. of ranks");
        ranks && !is_one_of(communicator, {"", "0"}))
      communicator_sizes_[communicator] = *ranks;
  }
}

const Collective& CollectiveReader::of(const LibraryUse& use) {
  const std::array key = {use.json, use.outer_json.value_or(kNone<StringId>),
                          use.outer_json ? StringId{} : use.name};
  return known_.get(key, [&]() -> Collective {
    const PayloadMembers own(trace_.strings[use.json]);
    if (!use.outer_json) {
      const std::string id = own.text("NCCL communicator ID");
      const int64_t* size = find_value(communicator_sizes_, id);
      return {operation_named(trace_.strings[use.name]), own.number("Message size [bytes]"),
              size != nullptr ? *size : own.number("No. of ranks"), "", id == "0" ? "" : id};
    }
    Collective collective = read_record(PayloadMembers(trace_.strings[*use.outer_json]));
    if (!collective.bytes) collective.bytes = input_bytes(own);
    return collective;
  });
}

CollectiveCatalog::CollectiveCatalog(const Analysis& analysis) : analysis_(analysis) {
  trace_.for_each<CollectiveDetails>(kCollectiveDetails, [this](const CollectiveDetails& each) {
    details_[{index_of(each.stream), each.time.start.count()}] = each.json;
  });
}

const Collective& CollectiveCatalog::of_record(StringId json) {
  return records_.get(json, [&] { return read_record(PayloadMembers(trace_.strings[json])); });
}

std::optional<Collective> CollectiveCatalog::from_pytorch(const GpuOp& kernel, const Call* launch) {
  if (const StringId* json = details_.find({index_of(kernel.stream), kernel.time.start.count()}))
    return of_record(*json);
  if (launch == nullptr) return std::nullopt;
  const RangeIndex& index = analysis_.range_index();
  std::optional<Collective> found;
  for (RangeId id = index.innermost(launch->thread, launch->time); id != kNone<RangeId>;
       id = index.parent(id)) {
    const Range& range = trace_.ranges[id];
    const std::string_view name = trace_.strings[range.name];
    if (name.starts_with("nccl:") && !found) found = {operation_named(name)};
    if (name.starts_with("record_param_comms") && !of_record(range.json).communicator.empty())
      return of_record(range.json);
  }
  return found;
}

std::optional<Collective> CollectiveCatalog::from_nccl(const Call& launch) {
  if (!nccl_calls_) nccl_calls_ = outermost_library_calls(trace_, kNcclDomain, std::nullopt);
  const LibraryUse* call = call_around(*nccl_calls_, launch);
  if (call == nullptr) return std::nullopt;
  if (!reader_) reader_.emplace(trace_, trace_);
  if (trace_.strings[call->name] != "ncclGroupEnd") return reader_->of(*call);

  // A group's calls launch nothing until it ends.
  std::optional<Collective> group;
  std::array<int, kOperationNames.size()> counts{};
  while (call != nccl_calls_->data() && (--call)->thread == launch.thread &&
         !is_one_of(trace_.strings[call->name], {"ncclGroupStart", "ncclGroupEnd"})) {
    const Collective& part = reader_->of(*call);
    if (part.operation == Operation::kOther) continue;
    ++counts.at(index_of(part.operation));
    if (!group) {
      group = part;
      continue;
    }
    if (part.communicator != group->communicator) group->communicator.clear();
    // What is sent counts, and not also what comes back.
    const bool is_exchange = part.operation != group->operation;
    if (part.operation == Operation::kSend && counts.at(index_of(Operation::kSend)) == 1) {
      group->bytes = part.bytes;
    } else if (part.operation != Operation::kReceive || !is_exchange) {
      group->bytes = group->bytes && part.bytes
                         ? std::optional(saturating_sum(*group->bytes, *part.bytes))
                         : std::nullopt;
    }
    if (is_exchange) group->operation = Operation::kSendReceive;
  }
  const int sends = counts.at(index_of(Operation::kSend));
  if (sends > 1 && sends == counts.at(index_of(Operation::kReceive)) && group &&
      group->ranks == sends)
    group->operation = Operation::kAllToAll;
  return group;
}

Collective CollectiveCatalog::of(OpId kernel) {
  const GpuOp op = trace_.ops[kernel];
  const CallId call = analysis_.launches()[kernel];
  const std::optional<Call> launch =
      call == kNone<CallId> ? std::nullopt : std::optional(trace_.calls[call]);
  Collective found = from_pytorch(op, launch ? &*launch : nullptr).value_or(Collective());
  if (found.communicator.empty() && launch) {
    const Operation said = found.operation;
    found = from_nccl(*launch).value_or(found);
    if (said == Operation::kAllToAll) found.operation = said;
  }
  // The kernel knows best, except that NCCL has one for all sends and receives.
  const Operation named = by_name_.get(
      op.name, [&] { return operation_named(kernel_base_name(trace_.strings[op.name])); });
  const bool says_more =
      named == Operation::kOther ||
      (named == Operation::kSendReceive &&
       (is_point_to_point(found.operation) || found.operation == Operation::kAllToAll));
  if (!says_more) found.operation = named;
  return found;
}

}  // namespace gpuprof::analysis
