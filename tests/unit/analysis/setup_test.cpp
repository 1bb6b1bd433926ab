#include "analysis/compare/setup.h"

#include <gtest/gtest.h>

namespace gpuprof::analysis {
namespace {

using Sentences = std::vector<std::string>;

Recording wired_machine(uint32_t gpus, const std::string& connection, const std::string& p2p) {
  Recording recording;
  for (uint32_t from = 0; from < gpus; ++from) {
    for (uint32_t to = 0; to < gpus; ++to) {
      if (from != to) recording.topology.push_back({from, to, "", "", connection, p2p, p2p});
    }
  }
  return recording;
}

Sentences changes_of_setup(const std::vector<Recording>& base, const std::vector<Recording>& next) {
  const auto describe = [](const std::vector<Recording>& recordings) {
    Trace trace;
    for (const Recording& recording : recordings) trace.recordings.add(recording);
    return describe_setup(trace);
  };
  return setup_differences(describe(base), describe(next));
}

TEST(SetupDifferences, ADriverUpdateThatEndsPeerAccessTakesTwoLines) {
  Recording before = wired_machine(4, "PHB", "OK");
  Recording after = wired_machine(4, "PHB", "CNS");
  before.settings["driver_version"] = "525.60";
  after.settings["driver_version"] = "535.54";
  EXPECT_EQ(
      changes_of_setup({before}, {after}),
      (Sentences{"the driver differs: 525.60, then 535.54",
                 "peer access was lost for all 6 pairs of GPUs: the chipset does not support it"}));
  EXPECT_EQ(changes_of_setup({after}, {before}).back(),
            "peer access was gained for all 6 pairs of GPUs");
}

TEST(SetupDifferences, PairsThatChangedAlikeShareALine) {
  Recording after = wired_machine(8, "NV18", "OK");
  for (GpuLink& link : after.topology) {
    if (link.from == 2 || link.to == 2) link.connection = "NV16";
    if (link.from == 7 && link.to == 6) link.p2p_write = "DR";
  }
  EXPECT_EQ(changes_of_setup({wired_machine(8, "NV18", "OK")}, {after}),
            (Sentences{"peer access was lost for GPU6-GPU7: a driver setting disables it",
                       "the connection differs for GPU0-GPU2, GPU1-GPU2, GPU2-GPU3, GPU2-GPU4 and "
                       "3 more pairs: NV18, then NV16"}));
}

TEST(SetupDifferences, OneBadHostAmongGoodOnesIsAChange) {
  const Recording good = wired_machine(2, "PIX", "OK");
  EXPECT_EQ(changes_of_setup({good, good}, {good, wired_machine(2, "PIX", "NS")}),
            Sentences{"peer access was lost for GPU0-GPU1: the driver does not support it"});
}

TEST(SetupDifferences, WhatOneSideDoesNotKnowIsNoChange) {
  const Recording known = wired_machine(2, "PIX", "CNS");
  for (const Recording& other : {known, wired_machine(2, "", ""), Recording()}) {
    EXPECT_EQ(changes_of_setup({known}, {other}), Sentences{});
    EXPECT_EQ(changes_of_setup({other}, {known}), Sentences{});
  }
}

}  // namespace
}  // namespace gpuprof::analysis
