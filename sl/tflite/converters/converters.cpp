// Collects the converters of all families into one table.
#include "tflite/converters/converters.h"

#include "tflite/mapping.h"

namespace nnsl::tflite {
namespace {

bool isBefore(const Converters::value_type& entry, std::string_view name) {
  return entry.first < name;
}

// They are sorted by name.
const Converters& allConverters() {
  static const auto& all = *[] {
    auto* table = new Converters;
    for (const auto family :
         {controlFlowConverters, customConverters, elementwiseConverters, functionConverters,
          indexingConverters, layerConverters, recurrentConverters, reductionConverters,
          shapeConverters, stablehloConverters}) {
      for (const auto& entry : family()) table->push_back(entry);
    }
    std::sort(table->begin(), table->end(),
              [](const auto& one, const auto& other) { return isBefore(one, other.first); });
    return table;
  }();
  return all;
}

}  // namespace

Converter converterNamed(const std::string& name) {
  const Converters& all = allConverters();
  const auto found = std::lower_bound(all.begin(), all.end(), name, isBefore);
  return found != all.end() && found->first == name ? found->second : nullptr;
}

Converter converterOf(const Node& node) {
  // A custom operator may have the name of a built-in one, and mean something else.
  const auto& builtins = builtinNames();
  const bool isNamesake =
      node.code == kCustomCode && std::count(builtins.begin(), builtins.end(), node.customName) > 0;
  return isNamesake ? nullptr : converterNamed(nameOf(node));
}

std::vector<std::string> mappedOperators() {
  std::vector<std::string> names;
  for (const auto& entry : allConverters()) names.push_back(entry.first);
  return names;
}

}  // namespace nnsl::tflite
