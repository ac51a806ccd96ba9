#include "passes/passes.h"
#include "passes/recognize/spellings.h"

namespace heddle {

Graph recognizeFusedOps(Graph graph, const Recognized& wanted, NearMisses* report) {
  graph = pattern::applyRules(std::move(graph), {spellings::transposedScores()}, report);
  pattern::Rules rules;
  for (const auto addFamily : spellings::kFamilies) addFamily(rules, wanted);
  return pattern::applyRules(std::move(graph), rules, report);
}

}  // namespace heddle
