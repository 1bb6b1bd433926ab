// The reader on memory that no interpreter would leave. tests/e2e has the real ones.

#include "inject/cpython/stack_reader.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <random>

namespace gpuprof::cpython {
namespace {

Address address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

TEST(PythonStackReader, TakesNoFramesFromTangledMemory) {
  const auto shared = std::make_unique<SharedState>();
  const auto pages = std::make_unique<PageList>();
  std::vector<Address> words(4096);
  std::mt19937_64 random;
  Memory memory(getpid());
  for (const Layout& layout : kLayouts) {
    constexpr Address kCodeType = 8;
    const auto reader = StackReader::create(
        {{}, static_cast<uint32_t>(layout.minor), address_of(shared.get()), kCodeType});
    for (int round = 0; round < 20; ++round) {
      for (Address& word : words) {
        const std::array choices = {address_of(&words[random() % 4000]), Address{0}, ~Address{0},
                                    address_of(&words[random() % 40]), Address{random()}};
        word = choices.at(random() % choices.size());
      }
      const ThreadSlot thread{1, GilUse::kHolding, 0, words[layout.thread.thread_id / 8],
                              address_of(words.data())};
      EXPECT_EQ(reader->read(memory, thread, *pages, false).value_or(""), "");
    }
  }
}

TEST(PythonStackReader, ASnapshotForgetsAPageThatHasGone) {
  const auto snapshot = std::make_unique<Snapshot>();
  const auto pages = std::make_unique<PageList>();
  Memory memory(getpid());
  const uint64_t counter = 5;
  pages->pages[pages->size++] = {Snapshot::kPageSize, 0};
  EXPECT_FALSE(snapshot->take(memory, *pages, address_of(&counter)));
  ASSERT_TRUE(snapshot->take(memory, *pages, address_of(&counter)));
  uint64_t copy = 0;
  EXPECT_TRUE(snapshot->read(&copy, address_of(&counter), sizeof copy));
  EXPECT_EQ(copy, counter);
  EXPECT_FALSE(snapshot->is_whole());
  EXPECT_FALSE(snapshot->read(&copy, 0, sizeof copy));
}

}  // namespace
}  // namespace gpuprof::cpython
