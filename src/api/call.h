// Uses a finished graph, such as a loaded model, as a part of another.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/builder.h"

namespace heddle {

/// The constants that could be trained: floats that a node reads, less the scalars without a name.
std::vector<ValueId> weightsOf(const Graph& graph);

/// Adds what the graph's outputs and assignments need, and returns the outputs. An argument must
/// fit the input of its name, and a run that reads it fails if it turns out not to. `variables`
/// take the place of constants of the graph.
Values call(Builder& builder, const Graph& graph, const std::map<std::string, Value>& arguments,
            const std::map<ValueId, VariableRef>& variables = {});

}  // namespace heddle
