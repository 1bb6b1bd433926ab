#include "record/recovery/spool_file.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "inject/spool/clock.h"

namespace gpuprof::record {
namespace {

class LeftSpool : public testing::Test {
 protected:
  static constexpr uint64_t kSize = 4 << 20;

  static void set_age(const SpoolFile& spool, int minutes) {
    spool.header().heartbeat = spool::read_clock() - int64_t{minutes} * 60 * spool::kSecond;
  }

  /// A copy, since nothing has a dead gpuprof's spool mapped or locked.
  std::string leave(int minutes_ago, const std::string& work_folder) const {
    const SpoolFile spool(spools_, kSize, {});
    spool.set_owner_folder(work_folder);
    set_age(spool, minutes_ago);
    std::string path = scratch_ / "gpuprof-left.spool";
    std::filesystem::copy_file(spool.path(), path);
    return path;
  }

  bool survives_a_new_run(const std::string& path) const {
    const SpoolFile next(spools_, kSize, {});
    return std::filesystem::exists(path);
  }

  const ScratchFolder scratch_;
  const std::string spools_ = scratch_ / ".";
  const std::string deleted_ = scratch_ / "deleted";
};

TEST_F(LeftSpool, GoesOnceNothingCanRecoverIt) {
  EXPECT_FALSE(survives_a_new_run(leave(60, deleted_)));
}

TEST_F(LeftSpool, StaysWhileItsWorkFolderDoes) {
  EXPECT_TRUE(survives_a_new_run(leave(60, spools_)));
}

TEST_F(LeftSpool, StaysWhileItIsRecent) { EXPECT_TRUE(survives_a_new_run(leave(1, deleted_))); }

TEST_F(LeftSpool, IsNotOneWhoseGpuprofIsOnlyStopped) {
  const SpoolFile live(spools_, kSize, {});
  live.set_owner_folder(deleted_);
  set_age(live, 60);
  EXPECT_TRUE(survives_a_new_run(live.path()));
}

TEST_F(LeftSpool, IsNotAnotherFileWithSuchAName) {
  const std::string path = scratch_ / "gpuprof-notes.spool";
  std::ofstream(path) << std::string(kSize, 'x');
  EXPECT_TRUE(survives_a_new_run(path));
}

}  // namespace
}  // namespace gpuprof::record
