#include "runner.h"

#include <new>
#include <random>

#include "api/session.h"
#include "base/element.h"
#include "base/finally.h"
#include "outcome.h"

namespace heddle::fuzz {
namespace {

/// A run may rightly take any memory and time, so it gets a small heap and is then abandoned.
constexpr size_t kMostBytesInRun = size_t{1} << 20;
constexpr double kMostMillisecondsInRun = 100;

bool isRunning = false;

class Feeder {
 public:
  explicit Feeder(size_t seed) : random_(seed) {}

  Datum make(const ValueType& type) {
    if (type.optional && below(2) == 0) return {};
    if (!type.sequence) return tensorOf(type);
    return Datum::sequenceOf(std::vector(below(3), tensorOf(type)));
  }

 private:
  size_t below(size_t end) { return random_() % end; }
  int64_t anySize() { return below(8) == 0 ? 0 : 1 + static_cast<int64_t>(below(4)); }

  Tensor tensorOf(const ValueType& type) {
    Shape shape(type.shape ? 0 : below(5), 2);
    for (const Dim& dim : type.shape.value_or(Dims())) {
      shape.push_back(dim.isConstant()
                          ? dim.value()
                          : sizes_.try_emplace(std::string(dim.name()), anySize()).first->second);
    }
    Tensor tensor = Tensor::allocate(type.dtype, shape);
    for (size_t i = 0; i < tensor.size(); ++i) {
      const auto number = static_cast<double>(below(3));
      if (type.dtype == DType::String) {
        tensor.setString(i, text(number));
      } else {
        storeDouble(type.dtype, tensor.data(), i, isFloat(type.dtype) ? number - 0.5 : number);
      }
    }
    return tensor;
  }

  std::minstd_rand random_;
  std::map<std::string, int64_t> sizes_;
};

void runOnce(Session& session, size_t seed) try {
  isRunning = true;
  const Finally stop([&] {
    isRunning = false;
    session.abandon();
  });
  Feeder feeder(seed);
  std::vector<std::string> names;
  std::vector<Datum> feeds;
  for (const Port& input : session.inputs()) {
    names.push_back(input.name);
    feeds.push_back(feeder.make(input.type));
  }
  session.select(names, session.defaultOutputs());
  session.start(feeds);
  TimeSlice slice(kMostMillisecondsInRun);
  if (session.resume(slice) != Status::Done) return;
  std::vector<Datum> outputs;
  session.collect(outputs);
  session.commit();
} catch (const std::bad_alloc&) {
  // The bindings report this as `out-of-memory`.
  return;
}

bool isRefused(size_t bytes) { return isRunning && bytes > kMostBytesInRun; }

}  // namespace

void compileAndRun(Graph graph, size_t seed) {
  Session session = Session::packed(std::move(graph), {.optimize = seed % 4 != 0});
  for (const size_t feeds : {seed, seed + 1000}) allowingRefusal([&] { runOnce(session, feeds); });
}

}  // namespace heddle::fuzz

// The linker sends here the engine's calls of `operator new`, and of the form that tensors use.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void* __real__Znwm(size_t bytes);
void* __real__ZnwmSt11align_val_tRKSt9nothrow_t(size_t, std::align_val_t, const std::nothrow_t&);

void* __wrap__Znwm(size_t bytes) {
  if (heddle::fuzz::isRefused(bytes)) throw std::bad_alloc();
  return __real__Znwm(bytes);
}

void* __wrap__ZnwmSt11align_val_tRKSt9nothrow_t(size_t bytes, std::align_val_t alignment,
                                                const std::nothrow_t& tag) {
  if (heddle::fuzz::isRefused(bytes)) return nullptr;
  return __real__ZnwmSt11align_val_tRKSt9nothrow_t(bytes, alignment, tag);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
