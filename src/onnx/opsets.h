// Domains and versions of operator sets, and which ones a graph needs in order to be written.
#pragma once

#include <cstdint>
#include <string_view>

#include "graph/op_def.h"

namespace heddle::onnx {

/// Graphs have this version's semantics.
inline constexpr int64_t kNewestOpset = 27;
/// Models are written for this version unless they need a newer one.
inline constexpr int64_t kExportOpset = 21;

/// The domains that other runtimes know, besides the default one.
inline constexpr std::string_view kContribDomain = "com.microsoft";
inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

/// Empty for the default domain.
std::string_view domainOf(const OpDef& op);

/// Whether `name` is one of `names`, which are separated by spaces.
bool lists(std::string_view names, std::string_view name);

/// Whether a node's attribute has the value that it would have if it were left out.
bool isDefault(const OpDef& op, const Attributes::Entry& attribute);

/// The oldest version, from kExportOpset on, that has the dtype, or all that the node uses. For a
/// node of another domain, it is a version of that domain.
int64_t opsetFor(DType dtype);
int64_t opsetFor(const Graph& graph, const Node& node);

/// The version of the file format that came out with an opset from kExportOpset on.
int64_t irVersionFor(int64_t opset);

}  // namespace heddle::onnx
