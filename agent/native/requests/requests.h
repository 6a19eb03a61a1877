#pragma once

#include <jni.h>

#include <atomic>
#include <mutex>
#include <string>

#include "output/request_weights.h"
#include "requests/endpoint_table.h"
#include "requests/kept_requests.h"
#include "requests/request_window.h"
#include "requests/span_table.h"
#include "requests/virtual_thread_events.h"

namespace fleetflame {

// The requests and named work that the jars of agent/java report. It costs nothing until one of
// them calls. There is one, never destroyed, since they may call until the process is gone.
class Requests : public RequestTagger {
 public:
  // On the agent's thread.
  Requests(JavaVM* vm, JNIEnv* jni, RunFolder& folder);

  // Null until there is one.
  static Requests* running();

  // The application's threads call these.
  bool isOn();
  EndpointTable& endpoints() { return endpoints_; }
  uint64_t open(const SpanStart& start);
  // A request has an endpoint; a span within one has none.
  void end(uint64_t spanContext, uint32_t endpoint, int64_t durationNanos, bool hasFailed);
  // A LongToIntFunction, from the context of an open request to its endpoint so far, or 0.
  void setNamer(JNIEnv* jni, jobject namer);

  // The agent's thread calls the rest.
  void setSampling(bool isSampling);
  bool hasSpans() const { return !spans_.isEmpty(); }
  void sweep(int64_t now) { kept_.sweep(now); }
  // After the last sweep of a window, and before the windows of samples are written.
  void writeWindow(const WindowSpan& span, int64_t now);
  // What is known to be missing, or "".
  std::string problem() const;

  uint64_t lasting(uint64_t context) override { return kept_.lasting(context); }
  uint64_t withoutIds(uint64_t context) override;
  RequestTags tagsOf(uint64_t context) override;

 private:
  enum class State { kOff, kAwaitingCall, kOn, kUnsupported };

  uint32_t endpointOf(const SampleOwner& owner);

  JNIEnv* jni_;
  EndpointTable endpoints_;
  SpanTable spans_;
  KeptRequests kept_{spans_};
  RequestWindows windows_;
  std::mutex changingState_;  // No Java code may run under it: that could ask `isOn` again.
  std::atomic<State> state_{State::kOff};
  VirtualThreadEvents virtualThreads_;
  std::atomic<jobject> namer_{nullptr};
  std::atomic<bool> wasFull_{false};
  bool wasFullInLastWindow_ = false;
};

}  // namespace fleetflame
