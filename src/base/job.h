// Long work that can be put down and taken up again, such as reading or compiling a model.
#pragma once

#include <memory>

namespace heddle {

/// A job owns all that it has made so far, so destroying it cancels it. After it has failed or
/// finished, it is fit for nothing else.
template <class Result>
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  /// Does the next piece, some milliseconds' worth, or gives false if there is none.
  virtual bool advance() = 0;

  /// Gives the result, once there is no piece left.
  virtual Result finish() = 0;

  /// The whole job, or the rest of it.
  Result complete() {
    while (advance()) {
    }
    return finish();
  }
};

template <class Result>
using JobPtr = std::unique_ptr<Job<Result>>;

}  // namespace heddle
