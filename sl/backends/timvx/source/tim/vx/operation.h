// Takes the place of TIM-VX's header: see graph.h.
#pragma once

#include <string>
#include <vector>

namespace tim::vx {

// The name of an operation's class, and the C++ of each argument of its constructor.
struct Operation {
  const char* name;
  std::vector<std::string> arguments;
};

// A member of one of TIM-VX's enumerations, by its qualified name.
struct Enumerator {
  const char* name;
};

}  // namespace tim::vx
