// Sessions. Names cross only when they differ from the last run's.

#include "api/session.h"

#include <memory>

#include "api/cache_layout.h"
#include "boundary.h"
#include "compiling.h"
#include "graph_handle.h"
#include "parcel.h"

namespace heddle::js {
namespace {

using Compilation = Compiling<Session>;

/// `state` holds [input, output] pairs, or is null for a session that lends a decoder's caches. If
/// `consume`, the graph is left empty.
std::unique_ptr<Compilation> compilationCreate(GraphHandle& handle, bool consume, bool optimize,
                                               bool isFast, const val& state, const val& gpu) {
  SessionOptions options = sessionOptions(optimize, isFast, gpu);
  options.lendsState = state.isNull();
  if (options.lendsState) {
    options.state = cacheLinks(*handle.graph);
  } else {
    for (const val& link : itemsOf(state))
      options.state[link[0].as<std::string>()] = link[1].as<std::string>();
  }
  return std::make_unique<Compilation>(
      consume ? Session::startPacking(std::move(*handle.graph), options)
              : Session::startSharing(handle.graph, options),
      options.gpu);
}

std::unique_ptr<Session> sessionFork(const Session& session) {
  return std::make_unique<Session>(session.fork());
}

val sessionDefaultOutputs(const Session& session) { return arrayOf(session.defaultOutputs()); }

void sessionSelect(Session& session, const val& feeds, const val& outputs) {
  session.select(stringsOf(feeds), stringsOf(outputs));
}

void sessionKeep(Session& session, size_t output) { session.keepOnDevice(output); }

void sessionStart(Session& session, const Parcel& feeds) { session.start(feeds.data); }

/// Runs for about `milliseconds`, or if that is 0, until it ends or has to wait for a GPU. Once the
/// run is done, this replaces the parcel's contents by the outputs and returns true.
bool sessionResume(Session& session, Parcel& parcel, double milliseconds) {
  TimeSlice slice = milliseconds > 0 ? TimeSlice(milliseconds) : TimeSlice();
  if (session.resume(slice) != Status::Done) return false;
  session.collect(parcel.data);
  return true;
}

/// Lets a run take effect, now that JavaScript has its outputs, and empties their parcel.
void sessionCommit(Session& session, Parcel& parcel) {
  session.commit();
  parcel.data.clear();
}

void sessionAbandon(Session& session) { session.abandon(); }

void sessionPrepareState(Session& session, const val& names, Parcel& initial) {
  initial.data = session.state().prepare(namedData(names, initial));
}

void sessionRestart(Session& session, Parcel& prepared) {
  session.state().restart(std::move(prepared.data));
}

}  // namespace

EMSCRIPTEN_BINDINGS(session) {
  emscripten::class_<Session>("Session");
  emscripten::class_<Compilation>("Compilation");
  expose<compilationCreate>("compilationCreate");
  expose<resumeCompiling<Session>>("compilationResume");
  expose<sessionFork>("sessionFork");
  expose<sessionDefaultOutputs>("sessionDefaultOutputs");
  expose<sessionSelect>("sessionSelect");
  expose<sessionKeep>("sessionKeep");
  expose<sessionStart>("sessionStart");
  expose<sessionResume>("sessionResume");
  expose<sessionCommit>("sessionCommit");
  expose<sessionAbandon>("sessionAbandon");
  expose<sessionPrepareState>("sessionPrepareState");
  expose<sessionRestart>("sessionRestart");
}

}  // namespace heddle::js
