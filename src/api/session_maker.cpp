// Makes a session. Its usual run, from all inputs to all outputs, is compiled at once, which brings
// the errors and the cost here.
#include "api/session.h"
#include "runtime/compile.h"

namespace heddle {

class SessionMaker final : public Job<Session> {
 public:
  SessionMaker(GraphRef graph, const SessionOptions& options) : session_(*graph, options) {
    session_.graph_ = std::move(graph);
    Session::putInOrder(inputs_, outputs_);
    compiling_ = startCompiling(session_.graphFor(inputs_, outputs_), session_.target_);
  }

  SessionMaker(Graph graph, const SessionOptions& options) : session_(graph, options) {
    compiling_ = startCompiling(
        session_.state_.adapt(std::move(graph), inputs_, valuesOf(outputs_)), session_.target_);
  }

  bool advance() override { return compiling_->advance(); }

  Session finish() override {
    session_.programs_.push_back(std::make_shared<Session::Program>(
        inputs_, valuesOf(outputs_), Executor(compiling_->finish())));
    std::vector<std::string> feeds;
    for (const Port& input : session_.inputs_) feeds.push_back(input.name);
    session_.select(feeds, session_.defaultOutputs());
    return std::move(session_);
  }

 private:
  Session session_;
  /// The ports of the program.
  std::vector<ValueId> inputs_ = valuesOf(session_.inputs_);
  std::vector<Port> outputs_ = session_.outputs_;
  JobPtr<std::shared_ptr<const Plan>> compiling_;
};

JobPtr<Session> Session::startSharing(GraphRef graph, const SessionOptions& options) {
  return std::make_unique<SessionMaker>(std::move(graph), options);
}

JobPtr<Session> Session::startPacking(Graph graph, const SessionOptions& options) {
  return std::make_unique<SessionMaker>(std::move(graph), options);
}

Session::Session(GraphRef graph, const SessionOptions& options)
    : Session(startSharing(std::move(graph), options)->complete()) {}

Session Session::packed(Graph graph, const SessionOptions& options) {
  return startPacking(std::move(graph), options)->complete();
}

}  // namespace heddle
