#include <gtest/gtest.h>

#include <regex>

#include "analysis/ncu/ncu_command.h"

namespace gpuprof::analysis {
namespace {

TEST(SignatureRegex, MatchesBothSpellingsOfOneKernelOnly) {
  // GCC's spelling, and then NVIDIA's.
  const std::vector<std::array<std::string, 2>> kernels = {
      {"k(float const*, int)", "k(const float *, int)"},
      {"k(float*, int)", "k(float *, int)"},
      {"ns::k(float*, int)", "ns::k(float *, int)"},
      {"void k<4, true>(int)", "void k<(int)4, (bool)1>(int)"},
      {"void k<4, false>(int)", "void k<(int)4, (bool)0>(int)"},
      {"void k<44, false>(int)", "void k<(int)44, (bool)0>(int)"},
      {"void k<-4, false>(int)", "void k<(int)-4, (bool)0>(int)"},
      {"void k<A<char*, 2ul> >(A<char*, 2ul>)", "void k<A<char *, (unsigned long)2>>(T1)"},
      {"void (anonymous namespace)::k<(E)2>()", "void <unnamed>::k<(E)2>()"},
      {"void k<f(B&)::{lambda()#1}::operator()() const::{lambda(float)#1}>()",
       "void k<f(B &)::[lambda() (instance 1)]::operator ()() const::[lambda(float) (instance "
       "1)]>()"},
      {"void k<f(B&)::{lambda()#11}::operator()() const::{lambda(float)#1}>()",
       "void k<f(B &)::[lambda() (instance 11)]::operator ()() const::[lambda(float) (instance "
       "1)]>()"},
      {"void k<g<float>(B&, float const&)::{lambda(int)#1}>()",
       "void k<void g<float>(B &, const T1 &)::[lambda(int) (instance 1)]>()"},
  };
  for (const auto& kernel : kernels) {
    const std::regex regex(signature_regex(kernel[0]));
    for (const auto& other : kernels) {
      for (const std::string& name : other)
        EXPECT_EQ(std::regex_search(name, regex), other == kernel) << kernel[0] << " on " << name;
    }
  }
}

TEST(SignatureRegex, AnyTextMatchesItself) {
  for (const std::string name :
       {"a<b", "a(", "a)(", "x>y<(1)>(2)>", "k(a,", "k[2]{$^|+?.\\}(", "a, b("})
    EXPECT_TRUE(std::regex_search(name, std::regex(signature_regex(name)))) << name;
}

}  // namespace
}  // namespace gpuprof::analysis
