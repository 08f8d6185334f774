#include "stand_in.h"

std::shared_ptr<tim::vx::Context> tim::vx::Context::Create() { return nullptr; }
