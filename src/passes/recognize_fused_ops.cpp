#include "passes/cache_appends.h"
#include "passes/passes.h"
#include "passes/spellings.h"

namespace heddle {

Graph recognizeFusedOps(Graph graph, const Recognized& wanted) {
  graph = applyRules(std::move(graph), spellings::transposedScores());
  if (wanted.fusedAttention) graph = recognizeCacheAppends(std::move(graph));
  std::vector<pattern::Rule> rules = spellings::normalizations();
  const auto add = [&](const std::vector<pattern::Rule>& more) {
    rules.insert(rules.end(), more.begin(), more.end());
  };
  add(spellings::gelu());
  if (wanted.activations) add(spellings::gatedActivations());
  if (wanted.attention || wanted.fusedAttention) add(spellings::attention(wanted.attention));
  return applyRules(std::move(graph), rules);
}

}  // namespace heddle
