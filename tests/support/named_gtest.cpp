// Real GoogleTest, with an empty test for each name in the file that NAMES names.
#include <gtest/gtest.h>

#include <fstream>

struct Empty : testing::Test {
  void TestBody() override {}
};

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  std::ifstream names(std::getenv("NAMES"));
  for (std::string suite, name; std::getline(names, suite, '.') && std::getline(names, name);) {
    testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          []() -> testing::Test* { return new Empty; });
  }
  return RUN_ALL_TESTS();
}
