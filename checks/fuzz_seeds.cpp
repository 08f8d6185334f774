// Writes each built-in case's model to a folder, with its inputs as constants after the first, so
// that the fuzzers change parameters and data as well as graphs.
#include <fstream>

#include "conformance/case.h"
#include "model/serialize.h"

int main(int count, char** arguments) {
  using namespace nnsl;
  if (count != 2) return 2;
  const auto cases = conformance::builtinCases();
  for (const conformance::Case& each : *cases) {
    ModelDraft model = *each.model;
    for (size_t position = 1; position < model.inputs.size(); ++position) {
      Operand& operand = model.operands[model.inputs[position]];
      operand.lifetime = Lifetime::Constant;
      operand.value =
          Bytes::borrow(each.inputs[position].bytes.data(), each.inputs[position].bytes.size());
    }
    model.inputs.resize(1);
    // With open shapes, a changed parameter gives another output rather than a contradiction.
    for (const uint32_t output : model.outputs) model.operands[output].shape = {};
    for (const bool isChanged : {false, true}) {
      const auto bytes = serialize(isChanged ? model : *each.model);
      std::ofstream(concat(arguments[1], "/", each.name, isChanged ? "-open" : ""),
                    std::ios::binary)
          .write(reinterpret_cast<const char*>(bytes->data()), bytes->size());
    }
  }
}
