#include "requests/requests.h"

#include "base/clock.h"
#include "jvmti_support.h"
#include "requests/thread_contexts.h"

namespace fleetflame {
namespace {

std::atomic<Requests*> runningRequests{nullptr};

}  // namespace

uint64_t lastingContext(uint64_t context) {
  Requests* requests = runningRequests;
  return context::hasSpan(context) && requests != nullptr ? requests->lasting(context) : context;
}

Requests::Requests(JavaVM* vm, JNIEnv* jni, RunFolder& folder)
    : jni_(jni), windows_(folder), virtualThreads_(vm, jni) {
  runningRequests = this;
}

Requests* Requests::running() {
  return runningRequests;
}

void Requests::setSampling(bool isSampling) {
  const std::lock_guard<std::mutex> lock(changingState_);
  if (isSampling && state_ == State::kOff) state_ = State::kAwaitingCall;
  if (isSampling || state_ == State::kUnsupported) return;
  if (state_.exchange(State::kOff) == State::kOn) virtualThreads_.setEnabled(false);
}

// The first caller switches the events on, so that a JVM with neither jar never pays for them.
bool Requests::isOn() {
  if (state_ != State::kAwaitingCall) return state_ == State::kOn;
  const std::lock_guard<std::mutex> lock(changingState_);
  if (state_ == State::kAwaitingCall) {
    prepareThreadContexts();
    forgetContextsIfVirtual();
    state_ = virtualThreads_.setEnabled(true) ? State::kOn : State::kUnsupported;
  }
  return state_ == State::kOn;
}

uint64_t Requests::open(const SpanStart& start) {
  const uint64_t opened = state_ == State::kOn ? spans_.open(start) : 0;
  if (opened == 0 && start.request == 0 && state_ == State::kOn) wasFull_ = true;
  return opened;
}

void Requests::end(uint64_t spanContext, uint32_t endpoint, int64_t durationNanos, bool hasFailed) {
  const bool isCounted = endpoint != 0 && state_ == State::kOn;
  if (isCounted) endpoints_.count(endpoint, durationNanos, hasFailed);
  if (!context::hasSpan(spanContext)) return;
  spans_.end(spanContext, {isCounted ? clockNanos(CLOCK_MONOTONIC) : 0, durationNanos,
                           isCounted ? endpoint : 0, hasFailed});
}

void Requests::setNamer(JNIEnv* jni, jobject namer) {
  if (namer_ == nullptr) namer_ = jni->NewGlobalRef(namer);
}

void Requests::writeWindow(const WindowSpan& span, int64_t now) {
  wasFullInLastWindow_ = wasFull_.exchange(false);
  windows_.write(span, now, endpoints_, kept_.endWindow());
}

std::string Requests::problem() const {
  if (state_ == State::kUnsupported)
    return "samples have no endpoints: this JVM does not say when a virtual thread is mounted";
  if (!wasFullInLastWindow_) return "";
  return "some requests were counted, but their samples have no endpoint: more than 131,072 were "
         "open or had just ended";
}

uint32_t Requests::endpointOf(const SampleOwner& owner) {
  jobject namer = namer_;
  if (owner.endpoint != 0 || owner.openRequest == 0 || namer == nullptr) return owner.endpoint;
  jclass type = jni_->GetObjectClass(namer);
  jmethodID apply = jni_->GetMethodID(type, "applyAsInt", "(J)I");
  jni_->DeleteLocalRef(type);
  if (clearException(jni_)) return 0;
  const jint endpoint = jni_->CallIntMethod(namer, apply, static_cast<jlong>(owner.openRequest));
  if (!clearException(jni_) && endpoint != 0) return endpoint;
  // It may have ended just now.
  const Span* request = spans_.find(owner.openRequest);
  return request != nullptr && request->phase() == Span::kEnded ? request->end.endpoint : 0;
}

uint64_t Requests::withoutIds(uint64_t context) {
  return endpointOf(kept_.ownerOf(context, false));
}

RequestTags Requests::tagsOf(uint64_t context) {
  const SampleOwner owner = kept_.ownerOf(context);
  RequestTags tags;
  tags.endpoint = endpoints_.nameOf(endpointOf(owner));
  if (owner.request == nullptr) return tags;
  const SpanIds& ids = owner.request->start.ids;
  tags.traceId = toHex(ids.traceHigh) + toHex(ids.traceLow);
  tags.spanId = toHex(owner.span->start.ids.span);
  if (owner.span != owner.request) tags.rootSpanId = toHex(ids.span);
  return tags;
}

}  // namespace fleetflame
