// Gradients of If, Loop and Scan. That of a branch is a branch. That of a loop is a Scan, from the
// last iteration to the first, over values that the loop has saved.
//
// Saving is the work of a second forward node, so the one that its author wrote stays as it is.
// Only where a body is impure must the two be one, and the second then takes the first's place.
#include <algorithm>
#include <set>

#include "autodiff/body.h"
#include "autodiff/rules.h"
#include "autodiff/shapes.h"
#include "autodiff/sweep.h"
#include "ops/control/control_flow.h"

namespace heddle::autodiff {
namespace {

using Indices = std::vector<size_t>;

Values part(const Values& values, size_t first, size_t count) {
  const std::span span = std::span(values).subspan(first, count);
  return {span.begin(), span.end()};
}

void append(Values& values, const Values& more) {
  values.insert(values.end(), more.begin(), more.end());
}

/// Weights, and constants that need a gradient, stay inputs of a body.
std::vector<ValueInfo> operandsOf(const Backward& c) {
  std::vector<ValueInfo> operands(c.inputCount());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!c.has(i)) continue;
    operands[i].type = c.info(i).type;
    const Tensor& constant = c.info(i).constant;
    if (!c.wants(i) && constant.size() <= kMaxContents) operands[i].constant = constant;
  }
  return operands;
}

/// What one branch gives for a value that only the other has. Its shape is the value's as far as
/// the inputs tell it, so that the result's sizes stay known.
Value fillerFor(Value value, const Body& owner, Body& branch) {
  Extents shape;
  for (const Dim& dim : value.type().dims()) {
    shape.emplace_back(dim.isConstant() ? dim.value() : 0);
    for (size_t i = 0; i < owner.inputs.size() && !dim.isConstant(); ++i) {
      const std::span sizes = owner.inputs[i].type().dims();
      const auto found = std::ranges::find(sizes, dim);
      if (found != sizes.end()) shape.back() = dimOf(branch.inputs[i], found - sizes.begin());
    }
  }
  return full(branch.builder, shape, value.dtype(), 0);
}

/// Has an If give the values that both its branches save, and returns them.
Values saveBranches(const Backward& c, Body& yes, Body& no) {
  Attributes attributes;
  for (Body* branch : {&yes, &no}) {
    Values outputs = branch->outputs;
    for (const Body* owner : {&yes, &no}) {
      for (const Value value : owner->saved) {
        outputs.push_back(owner == branch ? value : fillerFor(value, *owner, *branch));
      }
    }
    attributes.set(branch == &yes ? "then_branch" : "else_branch",
                   branch->extract(branch->inputs, outputs));
  }
  const size_t count = yes.saved.size() + no.saved.size();
  const Values results = c.builder.add(c.node.op, c.inputs(), attributes, c.outputCount() + count);
  c.repeatAs(part(results, 0, c.outputCount()));
  return part(results, c.outputCount(), count);
}

Values branch(Backward& c) {
  const std::vector<ValueInfo> operands = operandsOf(c);
  const Values captures = part(c.inputs(), 1, c.inputCount() - 1);
  Indices wanted;
  Indices seeded;
  Values seeds;
  for (size_t i = 0; i < captures.size(); ++i) {
    if (c.wants(1 + i)) wanted.push_back(i);
  }
  for (size_t i = 0; i < c.outputCount(); ++i) {
    if (!c.hasGradient(i)) continue;
    seeded.push_back(i);
    seeds.push_back(c.gradient(i));
  }
  Body yes(*c.attributes.graph("then_branch"), std::span(operands).subspan(1));
  Body no(*c.attributes.graph("else_branch"), std::span(operands).subspan(1));
  yes.differentiate(wanted, seeded, 0, captures.size());
  no.differentiate(wanted, seeded, 0, captures.size());
  const Values saved = yes.saved.empty() && no.saved.empty() ? Values() : saveBranches(c, yes, no);

  const auto gradientsOf = [&](const Body& body, size_t firstSaved) {
    return body.copyGradient(c.builder, captures, seeds,
                             part(saved, firstSaved, body.saved.size()));
  };
  const Values results = ops::makeIf(
      c.x, [&] { return gradientsOf(yes, 0); }, [&] { return gradientsOf(no, yes.saved.size()); });
  Values gradients(c.inputCount());
  for (size_t i = 0; i < wanted.size(); ++i) gradients[1 + wanted[i]] = results[i];
  return gradients;
}

/// The gradient of a Loop or a Scan. Both take carried values and end with captures. A Loop's
/// operands begin with two more, and its body's outputs with one; a Scan has sequences between.
class Iteration {
 public:
  explicit Iteration(const Backward& c)
      : c_(c),
        isLoop_(c.node.is("Loop")),
        firstCarried_(isLoop_ ? 2 : 0),
        firstResult_(isLoop_ ? 1 : 0),
        firstCapture_(c.inputCount() - static_cast<size_t>(c.attributes.integer("captures"))),
        firstSequence_(
            firstCapture_ -
            (isLoop_ ? 0 : static_cast<size_t>(c.attributes.integer("num_scan_inputs")))),
        carried_(firstSequence_ - firstCarried_),
        body_(*c.attributes.graph("body"), ops::bodyArguments(c.node, operandsOf(c))) {}

  Values gradients() {
    chooseGradients();
    body_.differentiate(wanted_, seeded_, firstCapture_, firstSequence_);
    save();
    return scanBack();
  }

 private:
  Value carriedOut(size_t i) const { return body_.outputs[firstResult_ + i]; }

  /// An entry of one of Scan's lists of axes and directions.
  int64_t setting(const char* name, size_t index) const {
    return c_.attributes.has(name) ? c_.attributes.ints(name)[index] : 0;
  }

  /// A carried value needs a gradient if its start does, or if it comes to depend on one that does.
  void chooseGradients() {
    std::vector<bool> wants;
    for (size_t i = 0; i < c_.inputCount(); ++i) wants.push_back(c_.wants(i));
    for (bool grew = true; std::exchange(grew, false);) {
      Values sources;
      wanted_.clear();
      for (size_t i = 0; i < wants.size(); ++i) {
        if (!wants[i]) continue;
        wanted_.push_back(i);
        sources.push_back(body_.inputs[i]);
      }
      const Sweep sweep(body_.builder, sources);
      for (size_t i = 0; i < carried_; ++i) {
        if (wants[firstCarried_ + i] || !sweep.isActive(carriedOut(i))) continue;
        if (!isDifferentiable(carriedOut(i).type())) {
          fail(ErrorCode::Unsupported, "there is no gradient for its carried ",
               carriedOut(i).type());
        }
        wants[firstCarried_ + i] = true;
        grew = true;
      }
    }
    for (size_t i = 0; i < c_.outputCount(); ++i) {
      if (i < carried_ ? wants[firstCarried_ + i] : c_.hasGradient(i)) {
        seeded_.push_back(firstResult_ + i);
      }
    }
  }

  /// The symbols of the body that are the same in every iteration.
  std::set<SymbolId> steadySymbols() const {
    std::set<SymbolId> steady;
    for (size_t i = firstCarried_; i < body_.inputs.size(); ++i) {
      const std::span before = body_.inputs[i].type().dims();
      const std::span after =
          i < firstSequence_ ? carriedOut(i - firstCarried_).type().dims() : before;
      for (size_t axis = 0; axis < std::min(before.size(), after.size()); ++axis) {
        if (before[axis] != after[axis]) continue;
        before[axis].forEachSymbol([&](SymbolId symbol) { steady.insert(symbol); });
      }
    }
    return steady;
  }

  /// Adds the forward node that saves. A value of steady shape is stacked. Any other is appended to
  /// a tape, which is a further carried vector, and its start, rank and shape are stacked in its
  /// stead.
  void save() {
    const std::set<SymbolId> steady = steadySymbols();
    Builder& inner = body_.builder;
    Values operands = part(c_.inputs(), 0, firstCarried_);
    Values inputs = part(body_.inputs, 0, firstCarried_);
    Values outputs = part(body_.outputs, 0, firstResult_);
    Values stacked;
    for (const Value value : body_.saved) {
      bool isSteady = value.type().shape.has_value();
      for (const Dim& dim : value.type().dims()) {
        dim.forEachSymbol([&](SymbolId symbol) { isSteady = isSteady && steady.contains(symbol); });
      }
      isTaped_.push_back(!isSteady);
      stacked.push_back(value);
      if (isSteady) continue;
      const Value tape = inner.placeholder({value.dtype(), Dims{Dim::symbol()}});
      operands.push_back(c_.builder.constant(Tensor::zeros(value.dtype(), {0})));
      inputs.push_back(tape);
      outputs.push_back(concat({tape, reshape(value, {-1})}, 0));
      // Where even the rank may change, the entries are padded to one length.
      const Value rank = shapeOf(shapeOf(value));
      const Value padding =
          full(inner, {value.type().shape ? Extent(0) : kMaxRank - rank}, DType::Int64, 0);
      stacked.back() = concat({shapeOf(tape), rank, shapeOf(value), padding}, 0);
    }
    // The Scan back needs a sequence, if only to count the iterations.
    if (stacked.empty()) stacked.push_back(inner.integer(0));

    const size_t tapes = inputs.size() - firstCarried_;
    append(operands, part(c_.inputs(), firstCarried_, std::dynamic_extent));
    append(inputs, part(body_.inputs, firstCarried_, std::dynamic_extent));
    append(outputs, part(body_.outputs, firstResult_, std::dynamic_extent));
    append(outputs, stacked);
    Attributes attributes = Attributes(c_.attributes).set("body", body_.extract(inputs, outputs));
    for (const char* name : {"scan_output_axes", "scan_output_directions"}) {
      if (!attributes.has(name)) continue;
      Ints settings = attributes.ints(name);
      settings.resize(settings.size() + stacked.size());
      attributes.set(name, settings);
    }
    const Values results =
        c_.builder.add(c_.node.op, operands, attributes, outputs.size() - firstResult_);
    if (isImpure(c_.node)) c_.repeatAs(part(results, tapes, c_.outputCount()));
    tapes_ = part(results, 0, tapes);
    stacks_ = part(results, tapes + c_.outputCount(), stacked.size());
  }

  /// One iteration's saved values, from its items of the stacks.
  Values restore(Values items) const {
    items.resize(isTaped_.size());
    auto tape = tapes_.begin();
    for (size_t i = 0; i < items.size(); ++i) {
      if (!isTaped_[i]) continue;
      const Value start = slice(items[i], 0, 0, 1);
      const Value saved = body_.saved[i];
      const Extent last =
          saved.type().shape ? Extent(2 + saved.rank()) : slice(items[i], 0, 1, 2) + 2;
      const Value shape = slice(items[i], 0, 2, last);
      const Value end = start + reduce("ReduceProd", shape, {0}, true);
      items[i] = reshape(slice(*tape++, 0, start, end), {shape});
    }
    return items;
  }

  /// It carries the gradients of the carried values and sums those of the captures. Its sequences
  /// are the stacks' gradients and the saved values, and it stacks the gradients of a Scan's items.
  Values scanBack() const {
    Values initial;
    Values sequences;
    Ints inputAxes;
    Ints inputDirections;
    for (const size_t output : seeded_) {
      const size_t result = output - firstResult_;
      (result < carried_ ? initial : sequences).push_back(c_.gradient(result));
      if (result < carried_) continue;
      inputAxes.push_back(setting("scan_output_axes", result - carried_));
      inputDirections.push_back(setting("scan_output_directions", result - carried_) == 0);
    }
    const size_t carried = initial.size();
    const size_t stacked = sequences.size();
    append(sequences, stacks_);
    inputAxes.resize(sequences.size(), 0);
    inputDirections.resize(sequences.size(), 1);

    // The places in `wanted_` of the Scan's results.
    Indices order;
    Indices items;
    Ints outputAxes;
    Ints outputDirections;
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (!body_.gradients[i]) continue;
      const bool isItem = i >= carried && wanted_[i] < firstCapture_;
      (isItem ? items : order).push_back(i);
      if (wanted_[i] >= firstCapture_) initial.push_back(filledLike(c_[wanted_[i]], 0));
      if (!isItem) continue;
      outputAxes.push_back(setting("scan_input_axes", wanted_[i] - firstSequence_));
      outputDirections.push_back(setting("scan_input_directions", wanted_[i] - firstSequence_) ==
                                 0);
    }
    order.insert(order.end(), items.begin(), items.end());
    if (order.empty()) return {};

    const auto step = [&](const Values& parameters) {
      Values seeds = part(parameters, 0, carried);
      append(seeds, part(parameters, initial.size(), stacked));
      const Values gradients =
          body_.copyGradient(c_.builder, std::span(c_.inputs()).subspan(firstCapture_), seeds,
                             restore(part(parameters, initial.size() + stacked, stacks_.size())));
      Values next;
      for (const size_t i : order) {
        const bool sums = wanted_[i] >= firstCapture_;
        next.push_back(sums ? parameters[next.size()] + gradients[i] : gradients[i]);
      }
      return next;
    };
    Attributes attributes{{"scan_input_axes", inputAxes},
                          {"scan_input_directions", inputDirections}};
    if (!items.empty()) {
      attributes.set("scan_output_axes", outputAxes)
          .set("scan_output_directions", outputDirections);
    }
    const Values results = ops::makeScan(initial, sequences, step, attributes);
    Values gradients(c_.inputCount());
    for (size_t i = 0; i < order.size(); ++i) gradients[wanted_[order[i]]] = results[i];
    return gradients;
  }

  const Backward& c_;
  bool isLoop_;
  size_t firstCarried_;
  size_t firstResult_;
  size_t firstCapture_;
  size_t firstSequence_;
  size_t carried_;

  Body body_;
  /// The body's inputs and outputs that have gradients. Both begin with the same carried values.
  Indices wanted_;
  Indices seeded_;
  /// For each saved value.
  std::vector<bool> isTaped_;
  Values tapes_;
  Values stacks_;
};

Values iteration(Backward& c) { return Iteration(c).gradients(); }

constexpr NamedRule kControlFlowRules[] = {
    {"If", branch}, {"Loop", iteration}, {"Scan", iteration}};

}  // namespace

Rules controlFlowRules() { return kControlFlowRules; }

}  // namespace heddle::autodiff
