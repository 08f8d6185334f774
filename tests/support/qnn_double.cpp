// A test double for a QNN back end, and for libcdsprpc.so. Every graph copies its input to its
// output. It prints each call, and marks each handle that it creates with + and each that it frees
// with -. The function that FAIL_AT names fails. The DSP restarts in the first RESTARTS calls of
// the function that RESTART_AT names.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "../../sl/backends/qnn/abi.h"

using namespace nnsl::qnn;

namespace {

constexpr Status kInjected = 0x10000 + 14001, kRestarted = 1007;
LogCallback logCallback;
void* lastShared;

void complain(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (logCallback) logCallback(format, 1, 0, arguments);
  va_end(arguments);
}

Status step(const std::string& name, const std::string& details = "") {
  const char* failing = std::getenv("FAIL_AT");
  if (failing && name == failing) {
    complain("told to fail at %s\n", failing);
    return kInjected;
  }
  const char* restarting = std::getenv("RESTART_AT");
  if (static int restarts = 0;
      restarting && name == restarting && restarts++ < std::atoi(std::getenv("RESTARTS")))
    return kRestarted;
  std::printf("%s%s\n", name.c_str(), details.c_str());
  return 0;
}

Status make(const char* name, const char* kind, Handle* handle, const std::string& details = "") {
  if (const Status status = step(name, details)) return status;
  std::printf("+%s\n", kind);
  *handle = const_cast<char*>(kind);
  return 0;
}

Status release(Handle handle) {
  std::printf("-%s\n", static_cast<const char*>(handle));
  return 0;
}

std::string word(uint64_t number) { return " " + std::to_string(number); }

Status setPowerConfig(uint32_t, const PowerConfig* const* configs) {
  std::string details = " mode" + word(configs[0]->words[3]);
  if (configs[2]) details += " polling" + word(configs[2]->words[0]);
  return configs[2] && std::getenv("CANNOT_POLL") ? kInjected : step("setPowerConfig", details);
}

// Shows each HTP option as [its number, the integer at offset 8, the float at offset 12].
std::string describeGraphOptions(Configs configs) {
  std::string text;
  for (; configs && *configs; ++configs) {
    const auto* words = reinterpret_cast<const uint32_t*>((*configs)->value);
    float real;
    std::memcpy(&real, &words[3], sizeof real);
    text += " [" + std::to_string(words[0]) + word(words[2]) + word(real) + "]";
  }
  return text;
}

void addLoader(Interface& qnn) {
  static const HtpChip chip{0, 8, 43, false, false, 73};
  static const HardwareDevice device{1, 0, 0, 0, nullptr, &chip};
  static const Platform platform{1, 1, &device};
  static const HtpInfrastructure infrastructure{
      0,
      [](uint32_t, uint32_t, uint32_t*) {
        Handle unused;
        return make("createPowerConfigId", "vote", &unused);
      },
      [](uint32_t) { return release(const_cast<char*>("vote")); }, setPowerConfig};
  qnn.logCreate = [](LogCallback callback, uint32_t, Handle* log) {
    logCallback = callback;
    return make("logCreate", "log", log);
  };
  qnn.backendCreate = [](Handle, Configs, Handle* made) {
    // FastRPC ignores the second variable if the first is set.
    const char* path = std::getenv("DSP_LIBRARY_PATH");
    if (!path) path = std::getenv("ADSP_LIBRARY_PATH");
    return make("backendCreate", "backend", made, path ? std::string(" ") + path : "");
  };
  qnn.backendGetBuildId = [](const char** id) {
    *id = "double";
    return step("backendGetBuildId");
  };
  qnn.backendRegisterOpPackage = [](Handle, const char* path, const char* name,
                                    const char* target) {
    return step("backendRegisterOpPackage",
                std::string(" ") + path + " " + name + " " + (target ? target : "any"));
  };
  qnn.deviceCreate = [](Handle, Configs, Handle* made) {
    return make("deviceCreate", "device", made);
  };
  qnn.deviceGetPlatformInfo = [](Handle, const Platform** found) {
    *found = &platform;
    return step("deviceGetPlatformInfo");
  };
  qnn.deviceGetInfrastructure = [](const HtpInfrastructure** found) {
    *found = &infrastructure;
    return step("deviceGetInfrastructure");
  };
  qnn.errorGetMessage = [](Status, const char** name) {
    *name = "INJECTED";
    return Status();
  };
  qnn.logFree = qnn.backendFree = qnn.deviceFree = qnn.profileFree = release;
}

void addGraphs(Interface& qnn) {
  static const uint64_t events[]{400, 3004};
  qnn.backendValidateOpConfig = [](Handle, OpConfig) { return Status(); };
  qnn.contextCreate = [](Handle, Handle, Configs configs, Handle* made) {
    return make("contextCreate", "context", made, configs[0] ? word(configs[0]->value) : "");
  };
  qnn.contextFree = [](Handle context, Handle) { return release(context); };
  qnn.contextGetBinarySize = [](Handle, uint64_t* size) {
    *size = 8;
    return Status();
  };
  qnn.contextGetBinary = [](Handle, void*, uint64_t, uint64_t*) {
    return step("contextGetBinary");
  };
  qnn.contextCreateFromBinary = [](Handle, Handle, Configs, const void*, uint64_t, Handle* made,
                                   Handle) {
    return make("contextCreateFromBinary", "context", made);
  };
  qnn.graphRetrieve = [](Handle, const char*, Handle*) { return step("graphRetrieve"); };
  qnn.graphCreate = [](Handle, const char*, Configs configs, Handle*) {
    return step("graphCreate", describeGraphOptions(configs));
  };
  qnn.tensorCreateGraphTensor = [](Handle, TensorDescription*) {
    return step("tensorCreateGraphTensor");
  };
  qnn.graphAddNode = [](Handle, OpConfig) { return step("graphAddNode"); };
  qnn.graphFinalize = [](Handle, Handle, Handle) { return step("graphFinalize"); };
  qnn.graphExecute = [](Handle, const TensorDescription* input, uint32_t, TensorDescription* output,
                        uint32_t, Handle, Handle) {
    std::memcpy(const_cast<void*>(output->data), input->data, input->byteSize);
    return step("graphExecute", input->memoryType == kRegisteredMemory ? " registered" : " raw");
  };
  qnn.profileCreate = [](Handle, uint32_t, Handle* made) {
    return make("profileCreate", "profile", made);
  };
  qnn.profileGetEvents = [](Handle, const uint64_t** ids, uint32_t* count) {
    *ids = events;
    *count = 2;
    return Status();
  };
  // Each lasts as many microseconds as the last digit of its type.
  qnn.profileGetEventData = [](uint64_t id, ProfileEvent* event) {
    *event = {uint32_t(id), 1, id % 10, ""};
    return Status();
  };
  qnn.memRegister = [](Handle, const MemoryDescription*, uint32_t, Handle* made) {
    const Status status = make("memRegister", "registration", made);
    if (status == 0) *made = lastShared;
    return status;
  };
  qnn.memDeRegister = [](const Handle*, uint32_t) {
    return release(const_cast<char*>("registration"));
  };
}

}  // namespace

extern "C" Status QnnInterface_getProviders(const Provider* const** found, uint32_t* count) {
  static Provider providers[]{{6, "old", {1, 99, 0}, {}, {}}, {6, "double", {2, 40, 0}, {}, {}}};
  static const Provider* const list[]{&providers[0], &providers[1]};
  if (const char* minor = std::getenv("API_MINOR")) providers[1].core.minor = std::atoi(minor);
  addLoader(providers[1].functions);
  addGraphs(providers[1].functions);
  *found = list;
  *count = 2;
  return step("QnnInterface_getProviders");
}

extern "C" void* rpcmem_alloc(int, uint32_t, int size) {
  std::puts("+rpcmem");
  return lastShared = std::malloc(size);
}

extern "C" int rpcmem_to_fd(void*) { return 0; }

extern "C" void rpcmem_free(void* memory) {
  std::puts("-rpcmem");
  std::free(memory);
}
