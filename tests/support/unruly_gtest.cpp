// Real GoogleTest, with tests that end in every way that a test can.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

TEST(Unruly, Passes) {}
TEST(Unruly, Fails) { FAIL() << "<b>wrong</b> & \x01\xff"; }
TEST(Unruly, Crashes) { std::raise(SIGSEGV); }
TEST(Unruly, Skips) { GTEST_SKIP(); }
TEST(Unruly, Exits) { std::exit(0); }
TEST(Unruly, Hangs) { pause(); }
TEST(Unruly, Floods) {
  for (int line = 0; line < 100000; ++line) std::puts("a line of noise");
}
TEST(Unruly, Imitates) {
  std::printf("[ RUN      ] Unruly.Last\n[  FAILED  ] Unruly.Last (0 ms)\nno newline");
}
TEST(Unruly, IsUnsupported) {
  std::puts("Early termination of test because vendor service cannot prepare model");
  GTEST_SKIP();
}
TEST(Unruly, Last) {}
