// Collects the converters of all families into one table.
#include "tflite/converters/converters.h"

#include "tflite/mapping.h"

namespace nnsl::tflite {
namespace {

const std::map<std::string, Converter>& allConverters() {
  static const auto& all = *[] {
    auto* table = new std::map<std::string, Converter>;
    for (const auto family :
         {controlFlowConverters, customConverters, elementwiseConverters, functionConverters,
          indexingConverters, layerConverters, recurrentConverters, reductionConverters,
          shapeConverters, stablehloConverters}) {
      for (const auto& [name, converter] : family()) table->emplace(name, converter);
    }
    return table;
  }();
  return all;
}

}  // namespace

Converter converterNamed(const std::string& name) {
  const auto found = allConverters().find(name);
  return found == allConverters().end() ? nullptr : found->second;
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
