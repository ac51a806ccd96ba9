// Groups grow backwards from their last node. A node joins the group that holds all of its readers,
// if its result has that group's shape: a smaller one would be computed again for each element that
// it is broadcast to. Groups have a bounded size, which keeps the pass linear.
#include <algorithm>
#include <bit>

#include "ops/math/elementwise.h"
#include "passes/core/rewriter.h"
#include "passes/fuse/elementwise_program.h"

namespace heddle {
namespace {

using Program = ElementwiseProgram;
using Kind = Program::Argument::Kind;

/// What a node does as an instruction, with its scalar constants as literals.
std::optional<Operation> instructionFor(const Graph& graph, const Node& node) {
  const ValueInfo& result = graph.value(node.output());
  if (node.resolution > Resolution::Shapes || !result.type.shape || result.contents) {
    return std::nullopt;
  }
  const auto operand = [&](size_t input) -> const ValueInfo& {
    return graph.value(node.inputs[input]);
  };
  if (node.is("Cast") && operand(0).type.dtype == DType::Bool &&
      result.type.dtype == DType::Float32) {
    return Operation{Opcode::Where, {{.input = 0}, {.literal = 1}, {.literal = 0}}};
  }
  std::optional<Operation> operation = operationOf(graph, node);
  if (!operation || !isFusible(operation->opcode)) return std::nullopt;
  const Opcode opcode = operation->opcode;
  // These have conditions on shapes beyond broadcasting, which is all that a program checks.
  if ((opcode == Opcode::PRelu || opcode == Opcode::Clip) &&
      node.resolution != Resolution::Static) {
    return std::nullopt;
  }

  size_t rank = 0;
  bool varies = false;
  for (auto& [input, literal] : operation->arguments) {
    if (literal) continue;
    const ValueInfo& value = operand(input);
    const bool isCondition = isConnective(opcode) || (opcode == Opcode::Where && input == 0);
    if (!value.type.shape || (!isCondition && value.type.dtype != DType::Float32)) {
      return std::nullopt;
    }
    if (!isCondition && value.isConstant() && value.constant.size() == 1) {
      literal = value.constant.doubleAt(0);
    } else {
      rank = std::max(rank, value.type.shape->size());
      varies |= !value.isConstant();
    }
  }
  // The operands that remain must give the result its rank.
  return varies && rank == result.type.shape->size() ? operation : std::nullopt;
}

struct Member {
  const Node* node;
  Operation operation;
};

struct Group {
  const Node& last() const { return *members.front().node; }

  /// From the last backwards.
  std::vector<Member> members;
  /// What the members read from outside.
  std::vector<ValueId> operands;
  /// The node whose epilogue the group is.
  const Node* head = nullptr;
  /// Whether every member's operands are known to broadcast, as those of an epilogue must be.
  bool proved = true;
  /// The member whose operands may be found not to broadcast when the step is bound. There is at
  /// most one, so that the fused node can bear its name.
  const Node* doubtful = nullptr;
};

size_t operandCount(const Node* node) {
  return node == nullptr ? 0 : node->inputs.size() - std::ranges::count(node->inputs, kNoValue);
}

class Grouping {
 public:
  Grouping(const Graph& graph, const Uses& uses, const EpiloguePosition& epiloguePosition)
      : graph_(graph), uses_(uses), groupOf_(graph.values().size(), kNone) {
    for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
      if (std::optional<Operation> operation = instructionFor(graph, *node)) {
        addMember({&*node, *std::move(operation)});
      } else if (epiloguePosition(*node) > 0) {
        addHead(*node);
      }
    }
  }

  /// The group that ends with this node, if it saves a step.
  const Group* endingWith(const Node& node) const {
    if (groupOf_[node.output()] == kNone) return nullptr;
    const Group& group = groups_[groupOf_[node.output()]];
    return &group.last() == &node && (group.head || group.members.size() > 1) ? &group : nullptr;
  }

 private:
  static constexpr size_t kNone = ~size_t{0};

  /// The group of all the readers of a node's result, if the node could join it.
  size_t readingGroup(const Node& node) const {
    const std::span<const NodeId> readers = uses_.readers(node.output());
    if (readers.empty() || uses_.isOutput(node.output())) return kNone;
    const size_t group = groupOf_[graph_.node(readers[0]).output()];
    const auto isInGroup = [&](NodeId id) { return groupOf_[graph_.node(id).output()] == group; };
    if (group == kNone || !std::ranges::all_of(readers, isInGroup)) return kNone;
    const ValueInfo& result = graph_.value(groups_[group].last().output());
    return result.type.shape == graph_.value(node.output()).type.shape ? group : kNone;
  }

  void addMember(const Member& member) {
    const ValueId result = member.node->output();
    size_t group = readingGroup(*member.node);
    if (group == kNone || !join(groups_[group], member)) {
      if (graph_.value(result).type.dtype != DType::Float32) return;
      group = groups_.size();
      join(groups_.emplace_back(), member);
    }
    groupOf_[result] = group;
  }

  static bool join(Group& group, const Member& member) {
    const Node& node = *member.node;
    std::vector<ValueId> operands = group.operands;
    std::erase(operands, node.output());
    for (const auto& [input, literal] : member.operation.arguments) {
      if (literal || std::ranges::count(operands, node.inputs[input]) > 0) continue;
      operands.push_back(node.inputs[input]);
    }
    const bool proved = node.resolution == Resolution::Static;
    // Named sizes are those of inputs, which a run checks before its first step.
    const bool doubtful = !node.fitsAsNamed();
    if (group.members.size() == Program::kMaxInstructions ||
        operands.size() + operandCount(group.head) > Program::kMaxOperands ||
        (!proved && group.head) || (doubtful && group.doubtful)) {
      return false;
    }
    group.members.push_back(member);
    group.operands = std::move(operands);
    group.proved &= proved;
    if (doubtful) group.doubtful = &node;
    return true;
  }

  void addHead(const Node& node) {
    const size_t index = readingGroup(node);
    if (index == kNone) return;
    Group& group = groups_[index];
    if (group.head || !group.proved ||
        group.operands.size() - 1 + operandCount(&node) > Program::kMaxOperands) {
      return;
    }
    group.head = &node;
    std::erase(group.operands, node.output());
  }

  const Graph& graph_;
  const Uses& uses_;
  std::vector<Group> groups_;
  /// By the result of each member.
  std::vector<size_t> groupOf_;
};

/// The place of an item in a list, at whose end it is added if it is new.
uint32_t placeIn(std::vector<uint32_t>& list, uint32_t item) {
  const auto place = static_cast<uint32_t>(std::ranges::find(list, item) - list.begin());
  if (place == list.size()) list.push_back(item);
  return place;
}

Program programOf(const Group& group) {
  std::vector<ValueId> operands = group.operands;
  if (group.head) operands.insert(operands.begin(), group.head->output());
  std::vector<ValueId> results;
  // By their bits, which tell the two zeros apart.
  std::vector<uint32_t> constants;
  Program program;
  for (auto member = group.members.rbegin(); member != group.members.rend(); ++member) {
    Program::Instruction instruction{member->operation.opcode};
    for (const auto& [input, literal] : member->operation.arguments) {
      const ValueId value = member->node->inputs[input];
      const Kind kind = literal                                  ? Kind::Constant
                        : std::ranges::count(results, value) > 0 ? Kind::Instruction
                                                                 : Kind::Operand;
      const uint32_t index =
          literal ? placeIn(constants, std::bit_cast<uint32_t>(static_cast<float>(*literal)))
                  : placeIn(kind == Kind::Operand ? operands : results, value);
      instruction.arguments.push_back({kind, index});
    }
    program.instructions.push_back(std::move(instruction));
    results.push_back(member->node->output());
  }
  for (const uint32_t bits : constants) program.constants.push_back(std::bit_cast<float>(bits));
  return program;
}

Values addFused(Rewriter& rewriter, const Group& group, const EpiloguePosition& epiloguePosition) {
  Values inputs;
  Attributes attributes;
  if (group.head) {
    inputs = rewriter.inputsOf(*group.head);
    inputs.resize(epiloguePosition(*group.head));
    attributes = group.head->attributes;
  }
  for (const ValueId operand : group.operands) inputs.push_back(rewriter[operand]);
  programOf(group).addTo(attributes);
  if (const Node* named = group.head ? group.head : group.doubtful) {
    rewriter.builder().setNodeName(named->name);
  }
  return rewriter.builder().add(group.head ? group.head->op : fusedElementwiseOp(), inputs,
                                attributes);
}

}  // namespace

const OpRef& fusedElementwiseOp() {
  static const OpRef kOp = makeOp({.name = std::string(kFusedElementwise),
                                   .signature = "operands+:any -> Y:float32",
                                   .attributes = "*",
                                   .traits = kElementwise,
                                   .shape = ops::broadcastShapes});
  return kOp;
}

Graph fuseElementwise(Graph graph, const EpiloguePosition& epiloguePosition) {
  const auto isElementwise = [](const Node& node) { return node.op->has(kElementwise); };
  if (graph.nodes().size() < 2 || std::ranges::none_of(graph.nodes(), isElementwise)) return graph;
  Rewriter rewriter(std::move(graph));
  const Grouping grouping(rewriter.source(), rewriter.uses(), epiloguePosition);
  // The other members are copied as they are, and left behind.
  return rewriter.run([&](Rewriter&, const Node& node) {
    const Group* group = grouping.endingWith(node);
    return group != nullptr ? addFused(rewriter, *group, epiloguePosition) : Values();
  });
}

}  // namespace heddle
