// Long work that can be put down and taken up again, such as reading or compiling a model.
#pragma once

namespace heddle {

/// A job owns all that it has made so far, so destroying it cancels it.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  /// Does the next piece, some milliseconds' worth, or gives false if there is none. A job that has
  /// failed is fit only to be destroyed.
  virtual bool advance() = 0;

  /// Does all the pieces that are left.
  void complete() {
    while (advance()) {
    }
  }
};

}  // namespace heddle
