// A fixed amount of computing, under a stack as deep as a framework's. Prints the seconds it took.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

namespace {

constexpr int kFrames = 48;
constexpr size_t kBytesInFrame = 256;
/// About a core's own cache, so that what a sampler evicts is felt.
constexpr size_t kValues = 128 << 10;

[[gnu::noinline]] uint32_t sort_repeatedly(int rounds) {
  std::minstd_rand random(rounds);
  std::vector<uint32_t> values(kValues);
  uint32_t result = 0;
  for (int round = 0; round < rounds; ++round) {
    std::ranges::generate(values, std::ref(random));
    std::ranges::sort(values);
    result += values[kValues / 2];
  }
  return result;
}

[[gnu::noinline]] uint32_t descend(int frames, int rounds) {
  std::array<volatile char, kBytesInFrame> ballast{};
  const uint32_t result = frames > 0 ? descend(frames - 1, rounds) : sort_repeatedly(rounds);
  return result + ballast[result % ballast.size()];
}

}  // namespace

int main(int count, char** words) {
  const auto start = std::chrono::steady_clock::now();
  const uint32_t result = descend(kFrames, count > 1 ? std::atoi(words[1]) : 1);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("result %f %u\n", taken.count(), result);
}
