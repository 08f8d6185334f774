#include "conformance/case.h"

#include <filesystem>
#include <fstream>
#include <set>

#include "model/serialize.h"
#include "model/wire.h"

namespace nnsl::conformance {
namespace {

constexpr uint32_t kMagic = 0x56534e4e;  // "NNSV"
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 31;
constexpr uint8_t kBuiltin[]{
#include "builtin_cases.inc"
};

Result<std::vector<Value>> readValues(wire::Reader& in, const ModelDraft& model,
                                      const std::vector<uint32_t>& ports) {
  std::vector<Value> values;
  for (const uint32_t index : ports) {
    NNSL_CHECK(index < model.operands.size(), "a case has no operand ", index);
    Value& value = values.emplace_back();
    value.isIgnored = in.getFlag();
    value.shape = in.getShape();
    const auto bytes = in.getBytes();
    value.bytes.assign(bytes.begin(), bytes.end());
    NNSL_ASSIGN(const size_t size, checkedByteSize(model.operands[index].type, value.shape));
    NNSL_CHECK(bytes.empty() || value.isIgnored || bytes.size() == size, "a value of the shape ",
               value.shape, " has ", bytes.size(), " bytes");
  }
  return values;
}

Result<void> parse(Span<const uint8_t> bytes, std::vector<Case>& cases) {
  wire::Reader in(bytes);
  NNSL_CHECK(in.get<uint32_t>() == kMagic,
             "it is not a file of cases; `nnsl vectors import` makes those");
  const auto version = in.get<uint32_t>();
  NNSL_CHECK(version == kCaseFormatVersion, "it has format version ", version, ", not ",
             kCaseFormatVersion);
  for (size_t count = in.getCount(1); count > 0; --count) {
    Case each{in.getText(), in.getFlag(), in.get<uint8_t>(), in.get<float>(), nullptr, {}, {}};
    const auto model = in.getBytes();
    NNSL_TRY(in.status("it"));
    NNSL_ASSIGN(each.model, deserialize(model));
    NNSL_ASSIGN(each.inputs, readValues(in, *each.model, each.model->inputs));
    NNSL_ASSIGN(each.outputs, readValues(in, *each.model, each.model->outputs));
    cases.push_back(std::move(each));
  }
  return in.finish("it");
}

Result<void> parseFile(const std::filesystem::path& path, std::vector<Case>& cases) {
  std::error_code failure;
  const uint64_t size = std::filesystem::file_size(path, failure);
  NNSL_CHECK(!failure, failure.message());
  NNSL_CHECK(size <= kMaxFileBytes, "it is larger than the limit of ", kMaxFileBytes, " bytes");
  std::vector<uint8_t> bytes(size);
  if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), size))
    return systemError("cannot read it");
  return parse(bytes, cases);
}

}  // namespace

bool Case::uses(OperationType type) const {
  return std::any_of(model->operations.begin(), model->operations.end(),
                     [&](const Operation& operation) { return operation.type == type; });
}

Result<std::vector<Case>> builtinCases() {
  std::vector<Case> cases;
  NNSL_TRY(parse({kBuiltin, sizeof kBuiltin}, cases));
  return cases;
}

Result<std::vector<Case>> loadCases(const std::string& path) {
  std::set<std::filesystem::path> files{path};
  if (std::filesystem::is_directory(path)) {
    files.clear();
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      if (entry.path().extension() == ".cases") files.insert(entry.path());
    }
    NNSL_CHECK(!files.empty(), path, " holds no .cases file");
  }
  std::vector<Case> cases;
  for (const auto& file : files) {
    if (const auto read = parseFile(file, cases); !read.ok())
      return within(read.error(), file.string());
  }
  return cases;
}

}  // namespace nnsl::conformance
