// Tells a processor's big cores from its little ones.
#pragma once

#include <sched.h>

#include <string>

namespace nnsl::cpu {

// Returns the cores of `allowed` without those of the slowest kind, if that kind is much slower
// than the fastest. A layer is split evenly among its threads, so one thread on a little core would
// hold up all the others. `folder` is where Linux describes the cores.
cpu_set_t withoutLittleCores(const cpu_set_t& allowed,
                             const std::string& folder = "/sys/devices/system/cpu");

}  // namespace nnsl::cpu
