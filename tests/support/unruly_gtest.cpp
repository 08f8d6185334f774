// Real GoogleTest, with tests that end in every way that a test can.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

namespace {

// A file in TMPDIR or /var/tmp, through which the binary and the outside give each other a sign.
std::string signFile(const std::string& name) {
  return (std::getenv("TMPDIR") ? std::getenv("TMPDIR") : "/var/tmp") + ("/" + name);
}

// Leaves a file, which also tells the outside that a test has got so far.
bool isFirstTime(const std::string& name) {
  return open(signFile(name).c_str(), O_CREAT | O_EXCL, 0600) >= 0;
}

void printFlushed(const char* text) {
  std::fputs(text, stdout);
  std::fflush(stdout);
}

}  // namespace

TEST(Unruly, Passes) {}
TEST(Unruly, Fails) { FAIL() << "<b>wrong</b> & \x01\xff"; }
TEST(Unruly, Segfaults) { std::raise(SIGSEGV); }
TEST(Unruly, Skips) { GTEST_SKIP(); }
TEST(Unruly, Aborts) { std::abort(); }
TEST(Unruly, Exits) { std::exit(0); }
TEST(Unruly, Hangs) {
  std::signal(SIGHUP, SIG_IGN);
  pause();
}
TEST(Unruly, Floods) {
  for (int line = 0; line < 500000; ++line) std::puts("a line of noise \xc3\x28");
}
TEST(Unruly, ImitatesFailing) {
  printFlushed("[  FAILED  ] Unruly.ImitatesFailing (0 ms)\n[ RUN      ] Unruly.Last\nno newline");
}
TEST(Unruly, ImitatesPassing) {
  printFlushed("[       OK ] Unruly.ImitatesPassing (0 ms)\n[ RUN      ] Unruly.ImitatesColor\n");
  std::abort();
}
TEST(Unruly, ImitatesColor) {
  printFlushed("\033[0;32m[       OK ] \033[mUnruly.ImitatesColor (0 ms)\n");
  printFlushed("\033[0;32m[ RUN      ] \033[mUnruly.IsUnsupported\n");
  FAIL();
}
TEST(Unruly, IsUnsupported) {
  std::puts("Early termination of test because vendor service cannot prepare model");
  GTEST_SKIP();
}
TEST(Unruly, DISABLED_IsOff) {}
TEST(Unruly, Last) {}

struct BadSetUp : testing::Test {
  static void SetUpTestSuite() { std::abort(); }
};
TEST_F(BadSetUp, NeverStarts) {}

TEST(Moody, FailsOnce) { EXPECT_FALSE(isFirstTime("failed")); }
TEST(Moody, SpoilsTheExit) {
  std::atexit([] { _exit(9); });
}

TEST(Repeated, AlwaysGood) {}
TEST(Repeated, BadInPass2) {
  static int pass = 0;
  EXPECT_NE(++pass, 2);
}
TEST(Repeated, AbortsInPass2) {
  static int pass = 0;
  if (++pass == 2) std::abort();
}
TEST(Repeated, BadInPass3) {
  static int pass = 0;
  EXPECT_NE(++pass, 3);
}

TEST(OnBoard, Reboots) { EXPECT_EQ(std::system("reboot"), 0); }
TEST(OnBoard, WaitsOnce) {
  if (isFirstTime("waiting")) pause();
}
TEST(OnBoard, Last) {}

// The first time, this never ends, and nor does a child of its that has only the standard files.
// Both print all the while. The second time it is silent, for long enough to hear either of them.
TEST(Stray, First) {}
TEST(Stray, PrintsForEverOnce) {
  if (!isFirstTime("began")) {
    usleep(200000);
    return;
  }
  std::signal(SIGHUP, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  if (fork() == 0) {
    for (int descriptor = 3; descriptor < 64; ++descriptor) close(descriptor);
    isFirstTime("waiting");
  }
  for (;; usleep(10000)) printFlushed("a stray's line\n");
}

struct Waiting : testing::TestWithParam<int> {};
// With the file `hold`, the binary cannot end before the outside has interfered, however late.
TEST_P(Waiting, Sleeps) {
  do usleep(50000);
  while (GetParam() == 59 && access(signFile("hold").c_str(), F_OK) == 0);
}
INSTANTIATE_TEST_SUITE_P(Many, Waiting, testing::Range(0, 60));
