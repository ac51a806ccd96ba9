// Changes a model in ways that leave it well-formed enough to get past the parser.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "graph/signature.h"
#include "message.h"

namespace heddle::fuzz {

/// The mutations find what they need in the model, and do nothing if it is not there.
class Mutator {
 public:
  Mutator(Message& model, unsigned seed) : model_(model), random_(seed) {}

  void mutate();
  /// Appends the graph of another model, whose inputs become values of this one.
  void splice(Message other);

 private:
  // mutate_values.cpp
  void changeInteger();
  void changeFloat();
  void changeDType();
  void changeOpset();
  void changeBytes();
  int64_t anyInteger();
  float anyFloat();
  int64_t anyDType();
  Message anyTensor(int64_t dtype, const Ints& shape);
  Message anyAttribute(const AttributeSpec& spec);

  // mutate_structure.cpp
  void dropField();
  void repeatField();
  void changeOperator();
  void setAttribute();
  void rewireInput();
  void addNode();
  void exchangeInputAndWeight();
  void wrapInBranch();
  void wrapInFunction();
  void becomeAnyOperator(Message& node);
  std::string anyValue();
  std::string newName() { return "v" + std::to_string(below(100000)); }

  size_t below(size_t end) { return random_() % end; }
  bool oneIn(size_t count) { return below(count) == 0; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices.empty() ? T() : choices[below(choices.size())];
  }
  Message* any(Kind kind) { return pick(model_.find(kind)); }
  Message* mainGraph() { return pick(model_.all<Message>(onnx::model_field::kGraph)); }

  Message& model_;
  std::mt19937_64 random_;
};

/// Gives each tensor as many bytes as its shape and dtype now need, unless that is many.
void refillTensors(Message& model);

}  // namespace heddle::fuzz
