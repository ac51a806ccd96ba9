// The named values through which data enters and leaves a graph.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace heddle {

struct Port {
  std::string name;
  ValueId value = kNoValue;
  ValueType type;
};

using NamedData = std::map<std::string, Datum>;

std::vector<Port> inputPorts(const Graph& graph);
std::vector<Port> outputPorts(const Graph& graph);

std::vector<ValueId> valuesOf(const std::vector<Port>& ports);

/// Null if there is none.
const Port* findPort(const std::vector<Port>& ports, std::string_view name);

/// Prints the name in quotes.
void appendText(std::string& out, const Port& port);

}  // namespace heddle
