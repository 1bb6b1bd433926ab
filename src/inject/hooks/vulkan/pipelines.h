#pragma once

#include "inject/hooks/vulkan/device.h"

namespace gpuprof::hooks::vulkan {

/// Asks the driver how long each of a call's pipelines took, and whether its cache had it.
template <class Info>
class PipelineFeedback {
 public:
  PipelineFeedback(const Device& device, std::span<const Info> infos) : given_(infos.data()) {
    if (device.has_pipeline_feedback && collector::gpuprof_is_recording())
      guarded([&] { ask(infos); });
  }

  /// What to pass on in place of the program's.
  const Info* infos() const { return given_; }

  /// Returns the id by which the records refer to the call, or zero if there are none.
  int64_t record() const {
    // A time is as good as unique among the traces that may be merged.
    const Nanos now{collector::gpuprof_now()};
    int64_t id = now.count();
    const auto event = [&](const VkPipelineCreationFeedback& answer, int64_t parent) {
      return VulkanPipeline{{now, now},
                            static_cast<Correlation>(++id),
                            static_cast<int64_t>(answer.duration),
                            parent,
                            answer.flags};
    };
    for (size_t i = 0; given_ == copies_.data() && i < copies_.size(); ++i) {
      const auto& request = *request_of(copies_[i]);
      if (!is_valid(*request.pPipelineCreationFeedback)) continue;
      collector::record_event<kVulkanPipeline>(
          event(*request.pPipelineCreationFeedback, now.count()));
      const int64_t pipeline = id;
      for (const auto& stage : std::span(request.pPipelineStageCreationFeedbacks,
                                         request.pipelineStageCreationFeedbackCount)) {
        if (is_valid(stage)) collector::record_event<kVulkanStage>(event(stage, pipeline));
      }
    }
    return id != now.count() ? now.count() : 0;
  }

 private:
  struct Request {
    VkPipelineCreationFeedbackCreateInfo info{};
    /// The pipeline's, and then its stages'.
    std::vector<VkPipelineCreationFeedback> answers;
  };

  static bool is_valid(const VkPipelineCreationFeedback& answer) {
    return (answer.flags & VK_PIPELINE_CREATION_FEEDBACK_VALID_BIT) != 0;
  }
  static const VkPipelineCreationFeedbackCreateInfo* request_of(const Info& info) {
    return find_in_chain<VkPipelineCreationFeedbackCreateInfo>(
        info.pNext, VK_STRUCTURE_TYPE_PIPELINE_CREATION_FEEDBACK_CREATE_INFO);
  }

  void ask(std::span<const Info> infos) {
    copies_.assign(infos.begin(), infos.end());
    for (Info& info : copies_) {
      if (request_of(info) != nullptr) continue;
      uint32_t stages = 1;
      if constexpr (requires { info.stageCount; }) stages = info.stageCount;
      Request& request = requests_.emplace_back();
      request.answers.resize(1 + stages);
      request.info = {VK_STRUCTURE_TYPE_PIPELINE_CREATION_FEEDBACK_CREATE_INFO, info.pNext,
                      request.answers.data(), stages, request.answers.data() + 1};
      info.pNext = &request.info;
    }
    given_ = copies_.data();
  }

  const Info* given_;
  std::vector<Info> copies_;
  std::list<Request> requests_;
};

}  // namespace gpuprof::hooks::vulkan
