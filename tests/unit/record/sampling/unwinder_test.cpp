#include "record/sampling/unwinder.h"

#include <alloca.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <random>

#include "inject/spool/clock.h"

namespace gpuprof::record::sampling {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// This thread, as it was in the caller of take().
struct OwnImage {
  [[gnu::noinline, gnu::no_sanitize_address]] void take() {
    const auto* top = static_cast<const volatile char*>(__builtin_dwarf_cfa());
    image.stack_address = image.registers[kStackPointer] = reinterpret_cast<uintptr_t>(top);
    image.registers[kProgramCounter] = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
    image.registers[kFramePointer] = *static_cast<uintptr_t*>(__builtin_frame_address(0));
    while (top != end) bytes.push_back(*top++);
    image.stack = bytes;
    image.is_stack_cut = true;
  }

  const char* end = nullptr;
  std::string bytes;
  ThreadImage image;
};

[[gnu::noinline]] void frame_of_fixed_size(OwnImage& own) {
  own.take();
  asm volatile("");
}

/// Only its frame pointer leads out of it.
[[gnu::noinline]] void frame_of_variable_size(OwnImage& own, size_t size) {
  void* room = alloca(size);
  frame_of_fixed_size(own);
  asm volatile("" : : "r"(room) : "memory");
}

[[gnu::noinline]] void outermost_frame(OwnImage& own) {
  own.end = static_cast<const char*>(__builtin_dwarf_cfa());
  frame_of_variable_size(own, 100 + getpid() % 100);
  asm volatile("");
}

class UnwinderTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const Mapping& mapping :
         files_.parse_maps(try_read_file("/proc/self/maps").value_or(""), spool::read_clock()))
      code_.mappings.add(mapping);
  }

  std::vector<std::string> functions_of(const ThreadImage& image) {
    seen_.entries.clear();
    unwinder_.add_image(image, code_, 0);
    std::vector<std::string> names;
    names.reserve(seen_.entries.size());
    for (const uint32_t frame : seen_.entries) names.push_back(seen_.frames.at(frame).function);
    return names;
  }

 private:
  MappedFiles files_;
  ProcessCode code_{getpid(), {}, std::make_shared<JitNames>(getpid(), 0, nullptr)};
  std::vector<std::string> no_folders_;
  SeenStacks seen_;
  Unwinder unwinder_{no_folders_, seen_};
};

TEST_F(UnwinderTest, FollowsItsOwnStackToTheEndOfTheCopy) {
  OwnImage own;
  outermost_frame(own);
  EXPECT_THAT(functions_of(own.image),
              ElementsAre(HasSubstr("frame_of_fixed_size"), HasSubstr("frame_of_variable_size"),
                          HasSubstr("outermost_frame"), HasSubstr("TestBody"), "[Max depth]"));
}

TEST_F(UnwinderTest, EndsOnAnyShuffleOfAStack) {
  OwnImage own;
  outermost_frame(own);
  std::mt19937 random(1);
  const size_t words = own.bytes.size() / sizeof(uint64_t);
  for (int round = 0; round < 2000; ++round) {
    std::string stack = own.bytes;
    for (int i = 0; i <= round % 32; ++i) {
      own.bytes.copy(&stack[random() % words * sizeof(uint64_t)], sizeof(uint64_t),
                     random() % words * sizeof(uint64_t));
    }
    ThreadImage image = own.image;
    image.stack = stack;
    const std::vector<std::string> names = functions_of(image);
    ASSERT_THAT(names.front(), HasSubstr("frame_of_fixed_size"));
    ASSERT_LE(names.size(), 513);
  }
}

TEST(AddressSpace, AMappingCutsThoseThatItOverlaps) {
  AddressSpace space;
  space.add({100, 200, 0});
  space.add({140, 160, 1000});
  const auto offset_at = [&space](uint64_t address) {
    const Mapping* found = space.find(address);
    return found != nullptr ? std::optional(found->offset + address - found->start) : std::nullopt;
  };
  EXPECT_EQ(offset_at(99), std::nullopt);
  EXPECT_EQ(offset_at(139), 39);
  EXPECT_EQ(offset_at(140), 1000);
  EXPECT_EQ(offset_at(160), 60);
  EXPECT_EQ(offset_at(200), std::nullopt);
}

TEST(JitNames, ReadsAGrowingFileAndSkipsBadLines) {
  const auto names = std::make_shared<JitNames>(getpid(), spool::read_clock(), nullptr);
  const File map =
      File::open("/tmp/perf-" + std::to_string(getpid()) + ".map", O_WRONLY | O_CREAT | O_TRUNC);
  const auto name_at = [](JitNames& where, uint64_t address) {
    const JitNames::Entry* entry = where.find(address, spool::read_clock());
    return entry != nullptr ? entry->name : "";
  };
  map.write("1000 10 a name with spaces\nnonsense\n0x2000 0x8 second\nffffffffffffffff 9 wraps\n");
  map.write("3000 10 half wri");
  EXPECT_EQ(name_at(*names, 0x100F), "a name with spaces");
  EXPECT_EQ(name_at(*names, 0x1010), "");
  EXPECT_EQ(name_at(*names, 0x2000), "second");
  EXPECT_EQ(name_at(*names, 0x3000), "");
  map.write("tten\n1000 4 recompiled\n");
  EXPECT_EQ(name_at(*names, 0x3000), "half written");
  EXPECT_EQ(name_at(*names, 0x1000), "recompiled");
  JitNames child(INT32_MAX, spool::read_clock(), names);
  EXPECT_EQ(name_at(child, 0x2000), "second");
  unlink(map.name().c_str());
}

}  // namespace
}  // namespace gpuprof::record::sampling
