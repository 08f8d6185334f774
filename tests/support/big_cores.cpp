// Prints the cores that nnsl-cpu's threads would use. Arguments: a folder that stands in for
// /sys/devices/system/cpu, and the cores that the process may use.
#include <cstdio>

#include "backends/cpu/tuned/cores.cpp"

int main(int count, char** arguments) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (int index = 2; index < count; ++index) CPU_SET(std::atoi(arguments[index]), &allowed);
  const cpu_set_t big = nnsl::cpu::withoutLittleCores(allowed, arguments[1]);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &big)) std::printf("%d", core);
  }
}
