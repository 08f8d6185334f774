// Writes, for each built-in case, what a client sends to ask about it, prepare it and run it.
#include <sys/mman.h>

#include <fstream>

#include "conformance/case.h"
#include "model/serialize.h"
#include "service/socket/protocol.h"

namespace nnsl::service {
namespace {

constexpr uint32_t kArgumentBytes = 1024;

wire::Writer modelRequest(Command command, const ModelDraft& model) {
  wire::Writer out = startRequest(command);
  out.putList(std::string("cpu"));
  out.put<uint8_t>(0);
  out.putList(*serialize(model));
  if (command == Command::Supports) return out;
  out.put<int32_t>(1);    // preference
  out.put<int32_t>(100);  // priority
  out.put<Nanos>(0);
  out.put<uint32_t>(0);  // no cache
  return out;
}

wire::Writer executeRequest(const ModelDraft& model) {
  wire::Writer setup;
  uint32_t size = 0;
  for (const auto* ports : {&model.inputs, &model.outputs}) {
    for (const uint32_t operand : *ports) {
      setup.put<uint8_t>(0);
      setup.put(std::exchange(size, size + kArgumentBytes));
      setup.put(kArgumentBytes);
      setup.putShape(model.operands[operand].shape);
    }
  }
  setup.put(true);
  setup.put<Nanos>(0);
  setup.put<Nanos>(1'000'000);
  wire::Writer out = startRequest(Command::Execute);
  out.put(true);
  out.put<uint8_t>(1);
  out.put<uint64_t>(size);
  out.put<uint64_t>(0);
  out.put<int32_t>(PROT_READ | PROT_WRITE);
  out.putList(setup.bytes());
  return out;
}

}  // namespace
}  // namespace nnsl::service

int main(int count, char** arguments) {
  using namespace nnsl;
  using namespace service;
  if (count != 2) return 2;
  const auto cases = conformance::builtinCases();
  for (const conformance::Case& each : *cases) {
    wire::Writer stream;
    for (wire::Writer request :
         {startRequest(Command::Describe), modelRequest(Command::Supports, *each.model),
          modelRequest(Command::Prepare, *each.model), executeRequest(*each.model)})
      stream.putList(request.bytes());
    std::ofstream(concat(arguments[1], "/", each.name), std::ios::binary)
        .write(reinterpret_cast<const char*>(stream.bytes().data()), stream.bytes().size());
  }
}
