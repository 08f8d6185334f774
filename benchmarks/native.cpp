// The benchmarks' timing loops. They are in C++ because a call from Python takes longer than some
// of the calls that are timed.
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>

namespace {

template <typename Work>
double secondsEach(long count, Work work) {
  const auto start = std::chrono::steady_clock::now();
  for (long turn = 0; turn < count; ++turn) {
    if (!work()) return -1;
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
}

}  // namespace

// The seconds that one call takes, or less than 0 if one fails.
extern "C" double time_calls(int (*call)(void*, void*), void* first, void* second, long count) {
  return secondsEach(count, [&] { return call(first, second) == 0; });
}

// Sends one byte and waits for `echo` to return it. The signature is the one `time_calls` takes.
extern "C" int round_trip(void* socket, void*) {
  char byte = 0;
  const int fd = reinterpret_cast<intptr_t>(socket);
  return send(fd, &byte, 1, 0) != 1 || recv(fd, &byte, 1, 0) != 1;
}

extern "C" void echo(int fd) {
  for (char byte; recv(fd, &byte, 1, 0) == 1 && send(fd, &byte, 1, 0) == 1;) continue;
}
