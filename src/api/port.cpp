#include "api/port.h"

#include <algorithm>

#include "base/text.h"

namespace heddle {

std::vector<Port> inputPorts(const Graph& graph) {
  std::vector<Port> ports;
  for (const ValueId id : graph.inputs()) {
    ports.push_back({graph.value(id).name, id, graph.value(id).type});
  }
  return ports;
}

std::vector<Port> outputPorts(const Graph& graph) {
  std::vector<Port> ports;
  for (const GraphOutput& output : graph.outputs()) {
    ports.push_back({output.name, output.value, graph.describedType(output)});
  }
  return ports;
}

std::vector<ValueId> valuesOf(const std::vector<Port>& ports) {
  std::vector<ValueId> values;
  for (const Port& port : ports) values.push_back(port.value);
  return values;
}

const Port* findPort(const std::vector<Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? nullptr : &*found;
}

void appendText(std::string& out, const Port& port) { out += text("\"", port.name, "\""); }

}  // namespace heddle
