// The gathers, the scatters, the operators that select by value, and the composites beside them.

#include <algorithm>
#include <limits>

#include "support/recorded.h"
#include "support/refusals.h"

namespace heddle::test {
namespace {

Tensor indices(const Shape& shape, const Ints& values) {
  return Tensor::fromInts(DType::Int64, shape, values);
}

Tensor words(const std::vector<std::string>& values) {
  Tensor tensor = Tensor::allocate(DType::String, {std::ssize(values)});
  for (size_t i = 0; i < values.size(); ++i) tensor.setString(i, values[i]);
  return tensor;
}

TEST_CASE("Gather copies runs of every length, across tiles", "[indexing]") {
  for (const DType dtype : {DType::Int8, DType::Float32}) {
    for (const auto& [outer, inner] :
         {std::pair<int64_t, int64_t>{900, 1}, {5, 2}, {200, 3}, {40, 21}, {1, 2500}}) {
      const Tensor x = randomTensor({outer, 7, inner}, 1, dtype, -100, 100);
      const Tensor picks = randomTensor({2, 13}, 2, DType::Int32, -7, 7);
      std::vector<double> expected;
      for (int64_t block = 0; block < outer; ++block) {
        for (const int64_t pick : picks.toInts()) {
          const int64_t first = (block * 7 + (pick + 7) % 7) * inner;
          for (int64_t i = 0; i < inner; ++i) expected.push_back(x.doubleAt(first + i));
        }
      }
      REQUIRE(runOp("Gather", {x, picks}, {{"axis", 1}}) ==
              listed(dtype, {outer, 2, 13, inner}, expected));
    }
  }
}

TEST_CASE("indexing operators follow their definitions", "[indexing]") {
  const Tensor x = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor thrice = indices({3, 1}, {0, 0, -1});
  const auto scatter = [&](const char* reduction, DType dtype, const std::vector<double>& data,
                           const std::vector<double>& updates,
                           const std::vector<double>& expected) -> RecordedCase {
    return {"ScatterND",
            text(reduction, " in ", dtype),
            {{"reduction", reduction}},
            {listed(dtype, {2}, data), thrice, listed(dtype, {3}, updates)},
            {listed(dtype, {2}, expected)}};
  };
  expectRecorded({
      scatter("none", DType::Int16, {1, 2}, {3, 4, 5}, {4, 5}),
      scatter("add", DType::Uint8, {1, 2}, {200, 100, 5}, {45, 7}),
      scatter("add", DType::Float16, {2048, 2}, {1, 1, 5}, {2050, 7}),
      scatter("add", DType::Bool, {1, 0}, {1, 1, 0}, {1, 0}),
      scatter("mul", DType::Float64, {2, 2}, {3, 4, 5}, {24, 10}),
      scatter("max", DType::Float32, {1, kNaN}, {kNaN, 4, 5}, {kNaN, kNaN}),
      scatter("min", DType::Int64, {1, 2}, {-3, 4, 5}, {-3, 2}),
      scatter("min", DType::Uint64, {1, 2}, {0x1p63, 4, 1}, {1, 1}),
      {"GatherElements",
       "fewer indices than data",
       {},
       {x, indices({3, 2}, {1, 0, 0, -1, 0, 0})},
       {floats({3, 2}, {4, 2, 1, 5, 1, 2})}},
      {"GatherND",
       "batches",
       {{"batch_dims", 1}},
       {x, indices({2, 2, 1}, {2, 0, -2, 1})},
       {floats({2, 2}, {3, 1, 5, 5})}},
      {"GatherND",
       "no coordinates",
       {},
       {floats({2}, {1, 2}), indices({2, 0}, {})},
       {floats({2, 2}, {1, 2, 1, 2})}},
      {"Gather", "strings", {}, {words({"a", "", "c"}), ints({2, 1})}, {words({"c", ""})}},
      {"TensorScatter",
       "a ring",
       {{"axis", 1}, {"mode", "circular"}},
       {x, floats({2, 2}, {7, 8, 9, 10}), ints({5, -2})},
       {floats({2, 3}, {8, 2, 7, 4, 9, 10})}},
      {"OneHot",
       "indices out of range",
       {{"axis", 0}},
       {ints({-1, 2, -3}), ints({2}), words({"off", "on"})},
       {words({"off", "off", "off", "on", "off", "off"}).reshaped({2, 3})}},
      {"Trilu",
       "NaN and the farthest diagonal",
       {},
       {floats({1, 2}, {kNaN, kInfinity}), indices({}, {std::numeric_limits<int64_t>::max()})},
       {floats({1, 2}, {0, 0})}},
      {"Compress",
       "a short condition",
       {{"axis", -1}},
       {x, listed(DType::Bool, {2}, {0, 1})},
       {floats({2, 1}, {2, 5})}},
      {"NonZero",
       "NaN and -0",
       {},
       {floats({2, 2}, {-0.0, kNaN, 1e-30, 0})},
       {indices({2, 2}, {0, 1, 1, 0})}},
      {"NonZero", "a scalar", {}, {floats({}, {3})}, {indices({0, 1}, {})}},
      {"Unique",
       "NaN and -0",
       {},
       {floats({5}, {kNaN, 0, -1, -0.0, kNaN})},
       {floats({3}, {-1, 0, kNaN}), ints({2, 1, 0}), ints({2, 1, 0, 1, 2}), ints({1, 2, 2})}},
      {"Unique",
       "strings as they come",
       {{"sorted", 0}},
       {words({"b", "a", "b", ""})},
       {words({"b", "a", ""}), ints({0, 1, 3}), ints({0, 1, 0, 2})}},
      {"TopK",
       "NaN is the largest",
       {},
       {floats({5}, {1, -kNaN, kInfinity, kNaN, -2}), ints({3})},
       {floats({3}, {kNaN, kNaN, kInfinity}), ints({1, 3, 2})}},
      {"TopK",
       "the zeros are equal",
       {{"largest", 0}},
       {floats({4}, {0, kNaN, -0.0, -1}), ints({3})},
       {floats({3}, {-1, 0, 0}), ints({3, 0, 2})}},
  });
}

TEST_CASE("TopK agrees with a stable sort", "[indexing]") {
  constexpr int64_t kLength = 200;
  for (const DType dtype : {DType::Int8, DType::Float32, DType::Float64}) {
    const Tensor x = randomTensor({2, kLength, 3}, 3, dtype, -20, 20);
    for (const auto& [k, largest] :
         {std::pair<int64_t, bool>{1, true}, {17, false}, {kLength, true}}) {
      const Tensors top = runOp("TopK", {x, ints({k})}, {{"axis", 1}, {"largest", largest}}, 2);
      std::vector<double> values(top[0].size());
      Ints positions(values.size());
      for (int64_t line = 0; line < 6; ++line) {
        const auto at = [&](int64_t i) {
          return x.doubleAt((line / 3 * kLength + i) * 3 + line % 3);
        };
        Ints order = sequence(0, kLength);
        std::ranges::stable_sort(order, {},
                                 [&, sign = largest ? -1 : 1](int64_t i) { return sign * at(i); });
        for (int64_t i = 0; i < k; ++i) {
          values[(line / 3 * k + i) * 3 + line % 3] = at(order[i]);
          positions[(line / 3 * k + i) * 3 + line % 3] = order[i];
        }
      }
      expectClose(top[0], listed(dtype, {2, k, 3}, values), 0);
      expectClose(top[1], indices({2, k, 3}, positions));
    }
  }
}

TEST_CASE("strings outlive the tensor that they were moved from", "[indexing]") {
  const std::string longWord(40, 'z');
  const Tensors outputs =
      run({words({longWord, "a", longWord})}, [](Builder& b, const Values& in) -> Values {
        const Value reversed = gather(emit("Unique", {in[0]}), b.ints({1, 0}), 0);
        return {emit("Unique", {emit("Pad", {reversed, b.ints({1, 0})})}, {{"sorted", 0}})};
      });
  expectClose(outputs[0], words({"", longWord, "a"}));
}

TEST_CASE("indexing operators take empty tensors", "[indexing]") {
  const Tensor none = floats({0, 3}, {});
  const Tensor x = wave(1, {2, 3});
  const Tensor image = floats({0, 4, 2, 2}, {});
  expectRecorded({
      {"Gather", "no indices", {}, {x, ints({})}, {none}},
      {"Gather", "no rows", {{"axis", 1}}, {none, ints({2, 0, 1})}, {none}},
      {"GatherElements", "", {}, {x, indices({0, 3}, {})}, {none}},
      {"GatherND", "", {}, {x, indices({0, 1}, {})}, {none}},
      {"ScatterElements", "", {}, {x, indices({0, 3}, {}), none}, {x}},
      {"ScatterND", "", {{"reduction", "add"}}, {x, indices({0, 1}, {}), none}, {x}},
      {"TensorScatter", "", {{"axis", 1}}, {x, floats({2, 0}, {})}, {x}},
      {"ReverseSequence", "", {}, {none, ints({0, 0, 0})}, {none}},
      {"TopK", "", {{"axis", 0}}, {x, ints({0})}, {none}},
      {"NonZero", "", {}, {none}, {indices({2, 0}, {})}},
      {"Unique", "", {{"axis", 0}}, {none}, {none, ints({}), ints({}), ints({})}},
      {"Compress", "", {{"axis", 0}}, {x, listed(DType::Bool, {2}, {0, 0})}, {none}},
      {"OneHot", "", {}, {ints({}), ints({3}), floats({2}, {0, 1})}, {none}},
      {"Trilu", "", {}, {none}, {none}},
      {"EyeLike", "", {}, {none}, {none}},
      {"DepthToSpace", "", {{"blocksize", 2}}, {image}, {image.reshaped({0, 1, 4, 4})}},
      {"SpaceToDepth", "", {{"blocksize", 2}}, {image}, {image.reshaped({0, 16, 1, 1})}},
      {"CenterCropPad", "", {}, {none, ints({1, 2})}, {floats({1, 2}, {0, 0})}},
  });
}

TEST_CASE("indexing operators refuse what does not fit", "[indexing]") {
  constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;
  constexpr ErrorCode kMismatch = ErrorCode::ShapeMismatch;
  const Tensor x = wave(1, {2, 3});
  const Tensor one = wave(2, {1, 1});
  expectRefusals({
      {"Gather", {x, ints({2})}, {}, kInvalid, "index 2 "},
      {"Gather", {x, ints({int64_t{1} << 32})}, {}, kInvalid, "index 4294967296 "},
      {"Gather", {floats({0}, {}), ints({0})}, {}, kInvalid, "index 0 "},
      {"GatherElements", {x, indices({1, 1}, {-3})}, {}, kInvalid, "index -3 "},
      {"GatherElements", {x, indices({1, 4}, {0, 0, 0, 0})}, {}, kMismatch, "at least 4"},
      {"GatherND", {x, ints({1, 3})}, {}, kInvalid, "index 3 "},
      {"GatherND", {x, ints({0, 0, 0})}, {}, kMismatch, "3 coordinates"},
      {"GatherND", {x, ints({0})}, {{"batch_dims", 1}}, kInvalid, "batch_dims"},
      {"ScatterElements", {x, indices({1, 1}, {2}), one}, {}, kInvalid, "index 2 "},
      {"ScatterND", {x, indices({1, 1}, {0}), one}, {}, kMismatch, "1 and 3"},
      {"TensorScatter", {x, x, ints({0, 1})}, {{"axis", 1}}, kInvalid, "write index 1 "},
      {"ReverseSequence", {x, ints({1, 3, 1})}, {}, kInvalid, "length 3 "},
      {"TopK", {x, ints({4})}, {}, kMismatch, "at least 4"},
      {"Compress", {x, listed(DType::Bool, {3}, {0, 0, 1})}, {{"axis", 0}}, kInvalid, "index 2 "},
      {"DepthToSpace", {wave(1, {1, 6, 1, 1})}, {{"blocksize", 2}}, kMismatch, "multiple of 4"},
      {"SpaceToDepth", {wave(1, {1, 1, 2, 2})}, {{"blocksize", 0}}, kInvalid, "blocksize"},
  });
}

}  // namespace
}  // namespace heddle::test
