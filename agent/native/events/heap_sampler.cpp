#include "events/heap_sampler.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/hash.h"
#include "base/refusal.h"
#include "hotspot/this_jvm.h"
#include "jvmti_support.h"

namespace fleetflame {
namespace {

HeapSampler* only = nullptr;  // Never destroyed: a callback may always be under way.

constexpr jint kJvmDefaultIntervalBytes = 512 << 10;

// The JVM draws the distance to a thread's next sample when the thread is made, and at each sample.
// That sample stands for the interval of then, whatever has been set since.
thread_local int64_t drawnIntervalBytes = kJvmDefaultIntervalBytes;

// From this version on, the JVM picks each byte with the same chance, except in a new thread.
constexpr int kFirstFairJava = 25;
// A thread is new for this many of the JVM's intervals. Over so many, the seed matters little.
constexpr int64_t kNewThreadIntervals = 64;
// By chance, this many intervals pass with no sample only once in 3,000 times.
constexpr int64_t kMaxOwedIntervals = 8;

// The calling thread's account of its true bytes.
struct Account {
  int stops = -1;  // The sampler's count when it was opened. With any other, it is closed.
  uint64_t pool = 0;
  int64_t weighedBytes = 0;  // The part of the thread's allocated bytes that samples stand for.
};
thread_local Account account;

// The JVM draws the distance to its next sample from an exponential distribution, so it picks an
// object with a chance that grows with its size. Without bias, a sample then stands for its object
// and for this share of an interval: all of one if it is small, and none if it is large.
double shareOfInterval(int64_t bytes, int64_t intervalBytes) {
  const double size = static_cast<double>(bytes) / static_cast<double>(intervalBytes);
  return size / std::expm1(size);
}

// Of the name without its numbers, which may be in hex. Never 0.
uint64_t hashOfPool(std::string_view threadName) {
  uint64_t hash = kHashSeed;
  while (!threadName.empty()) {
    const size_t digits = threadName.find_first_not_of("0123456789abcdefABCDEF");
    const std::string_view part = threadName.substr(0, std::max<size_t>(digits, 1));
    if (part.find_first_of("0123456789") == std::string_view::npos)
      hash = mixHash(hash, hashText(part));
    threadName.remove_prefix(part.size());
  }
  return std::max<uint64_t>(hash, 1);
}

}  // namespace

HeapSampler& HeapSampler::shared(JavaVM* vm, const Sampler& sampler) {
  if (only == nullptr)
    only = new HeapSampler(vm, javaVersionOf(sampler.jvmti()), sampler.threads());
  return *only;
}

HeapSampler::HeapSampler(JavaVM* vm, int javaVersion, const JavaThreads* threads)
    : javaVersion_(javaVersion), threads_(threads) {
  if (javaVersion < 11) {
    throw Refusal(Status::kUnsupported,
                  "it needs JDK 11 or later, and this is JDK " + std::to_string(javaVersion));
  }
  if (vm->GetEnv(reinterpret_cast<void**>(&jvmti_), JVMTI_VERSION_1_1) != JNI_OK)
    throw Refusal(Status::kUnsupported, "the JVM refused a JVMTI environment");
  if (threads_ == nullptr) return;
  const VmStructs structs = structsOf(jvmti_);
  const auto offsetOf = [&](const char* field) {
    const int offset = structs.offset({field});
    if (offset >= 0) return offset;
    throw Refusal(Status::kUnsupported, std::string("this JVM does not describe ") + field);
  };
  retiredBytes_ = offsetOf("Thread::_allocated_bytes");
  bufferStart_ = offsetOf("Thread::_tlab") + offsetOf("ThreadLocalAllocBuffer::_start");
  bufferTop_ = offsetOf("Thread::_tlab") + offsetOf("ThreadLocalAllocBuffer::_top");
}

HeapSampler::Subscription* HeapSampler::subscriptionOf(const Listener* listener) {
  for (Subscription& each : subscriptions_) {
    if (each.listener == listener) return &each;
  }
  return nullptr;
}

// INT64_MAX if nobody listens.
int64_t HeapSampler::shortestInterval() const {
  int64_t shortest = INT64_MAX;
  for (const Subscription& each : subscriptions_) {
    if (each.listener != nullptr) shortest = std::min(shortest, each.intervalBytes);
  }
  return shortest;
}

void HeapSampler::subscribe(Listener& listener, int64_t intervalBytes) {
  Subscription* own = subscriptionOf(&listener);
  if (own == nullptr) own = subscriptionOf(nullptr);
  if (own == nullptr) throw Refusal(Status::kUnsupported, "the heap sampler has no room for it");
  own->intervalBytes = intervalBytes;
  own->listener = &listener;
  try {
    run(shortestInterval());
  } catch (const Refusal&) {
    own->listener = nullptr;
    throw;
  }
}

void HeapSampler::unsubscribe(const Listener& listener) {
  Subscription* own = subscriptionOf(&listener);
  if (own == nullptr) return;
  own->listener = nullptr;
  const int64_t intervalBytes = shortestInterval();
  intervalBytes == INT64_MAX ? stop() : run(intervalBytes);
}

// Of the calling thread. A collection may retire its allocation buffer while this reads it.
int64_t HeapSampler::allocatedBytes(JNIEnv* jni) const {
  const uintptr_t thread = threads_->addressOf(jni);
  const auto retired = peek<int64_t>(thread + retiredBytes_);
  const auto start = peek<int64_t>(thread + bufferStart_);
  const auto top = peek<int64_t>(thread + bufferTop_);
  return start != 0 && top > start ? retired + top - start : peek<int64_t>(thread + retiredBytes_);
}

void HeapSampler::openAccount(JNIEnv* jni) noexcept {
  if (threads_ == nullptr) return;
  try {
    const uint64_t pool = hashOfPool(threadName(jvmti_, jni, nullptr));
    account = {stops_, pool, allocatedBytes(jni)};
  } catch (const std::bad_alloc&) {
    // Its samples are taken at face value.
  }
}

// Null if the pool has no place, or finds none to take.
std::atomic<int64_t>* HeapSampler::owedBy(uint64_t pool, bool takesPlace) {
  constexpr size_t kPlacesTried = 8;
  for (size_t i = 0; i < kPlacesTried; i++) {
    UnsampledBytes& unsampled = unsampled_[(pool + i) % unsampled_.size()];
    uint64_t nobody = 0;
    if (takesPlace && unsampled.pool == 0) unsampled.pool.compare_exchange_strong(nobody, pool);
    if (unsampled.pool == pool) return &unsampled.bytes;
  }
  return nullptr;
}

void HeapSampler::onThreadStart(JNIEnv* jni) {
  drawnIntervalBytes = jvmIntervalBytes_;
  openAccount(jni);
}

void HeapSampler::onThreadEnd(JNIEnv* jni) {
  if (std::exchange(account.stops, -1) != stops_) return;
  int64_t bytes = allocatedBytes(jni) - account.weighedBytes;
  if (std::atomic<int64_t>* owed = owedBy(account.pool, true)) {
    if ((*owed += bytes) < kMaxOwedIntervals * jvmIntervalBytes_) return;
    bytes = owed->exchange(0);
  }
  for (const Subscription& each : subscriptions_) {
    if (Listener* listener = each.listener) listener->onUnsampled(jni, std::max<int64_t>(bytes, 0));
  }
}

int64_t HeapSampler::weigh(JNIEnv* jni, int64_t bytes) {
  const int64_t interval = std::exchange(drawnIntervalBytes, jvmIntervalBytes_);
  const double share = shareOfInterval(bytes, interval);
  const auto weightWith = [&](int64_t otherBytes) {
    return bytes + std::llround(share * static_cast<double>(otherBytes));
  };
  if (account.stops != stops_) {
    if (javaVersion_ < kFirstFairJava) openAccount(jni);
    // JDK 11 samples a thread's first object with no draw at all.
    return javaVersion_ == 11 ? bytes : weightWith(interval);
  }
  std::atomic<int64_t>* owed = owedBy(account.pool, false);
  if (owed != nullptr && *owed != 0) account.weighedBytes -= owed->exchange(0);
  const int64_t allocated = allocatedBytes(jni);
  const int64_t weight = weightWith(std::max<int64_t>(allocated - account.weighedBytes - bytes, 0));
  account.weighedBytes += weight;
  // Where the draws are fair, their mean is less noisy than the true distances.
  if (javaVersion_ >= kFirstFairJava && allocated > kNewThreadIntervals * interval)
    account.stops = -1;
  return weight;
}

void HeapSampler::onAllocation(JNIEnv* jni, jobject object, jclass type, int64_t bytes) {
  const SampledObject sampled{object, type, bytes, weigh(jni, std::max<int64_t>(bytes, 1))};
  for (const Subscription& each : subscriptions_) {
    if (Listener* listener = each.listener) listener->onObject(jni, sampled);
  }
}

#ifdef JNI_VERSION_10

namespace {

constexpr jvmtiEvent kEvents[] = {JVMTI_EVENT_THREAD_END, JVMTI_EVENT_THREAD_START,
                                  JVMTI_EVENT_SAMPLED_OBJECT_ALLOC};

// While their heap sampler is on, these JVMs keep a pointer to each native thread that attaches,
// and write through it after the thread has gone (JDK-8319935).
bool corruptsMemory(jvmtiEnv* jvmti, int javaVersion) {
  if (javaVersion != 21) return javaVersion == 19 || javaVersion == 20;
  const std::string version = vmProperty(jvmti, "java.vm.version");
  return !startsWith(version, "21.0.") || strtol(version.c_str() + 5, nullptr, 10) < 2;
}

// Before JDK 25, the JVM miscounts around an object that does not fit the thread's allocation
// buffer, and small objects near it gain up to a third of its weight. That fades when samples are
// much closer together than such objects are large. So the JVM is asked for more samples than are
// wanted, and the listeners thin them out before any stack is walked.
int64_t jvmIntervalFor(int64_t intervalBytes, int javaVersion) {
  constexpr int64_t kShortEnoughBytes = 64 << 10;
  if (javaVersion >= kFirstFairJava || intervalBytes <= kShortEnoughBytes) return intervalBytes;
  return std::max(intervalBytes / 8, kShortEnoughBytes);
}

jvmtiCapabilities heapSampling() {
  jvmtiCapabilities capabilities{};
  capabilities.can_generate_sampled_object_alloc_events = 1;
  return capabilities;
}

}  // namespace

void HeapSampler::run(int64_t intervalBytes) {
  if (corruptsMemory(jvmti_, javaVersion_)) {
    throw Refusal(Status::kUnsupported, "it can crash JDK 19 to 21.0.1; use 21.0.2 or later");
  }
  const jvmtiCapabilities wanted = heapSampling();
  if (jvmti_->AddCapabilities(&wanted) != JVMTI_ERROR_NONE)
    throw Refusal(Status::kUnsupported, "another agent has the JVM's one allocation sampler");
  jvmtiEventCallbacks on{};
  on.SampledObjectAlloc = [](jvmtiEnv*, JNIEnv* jni, jthread, jobject object, jclass type,
                             jlong bytes) { only->onAllocation(jni, object, type, bytes); };
  on.ThreadStart = [](jvmtiEnv*, JNIEnv* jni, jthread) { only->onThreadStart(jni); };
  on.ThreadEnd = [](jvmtiEnv*, JNIEnv* jni, jthread) { only->onThreadEnd(jni); };
  jvmti_->SetEventCallbacks(&on, sizeof(on));
  jvmIntervalBytes_ = jvmIntervalFor(intervalBytes, javaVersion_);
  jvmti_->SetHeapSamplingInterval(static_cast<jint>(jvmIntervalBytes_));
  for (const jvmtiEvent event : kEvents)
    jvmti_->SetEventNotificationMode(JVMTI_ENABLE, event, nullptr);
}

void HeapSampler::stop() {
  for (const jvmtiEvent event : kEvents)
    jvmti_->SetEventNotificationMode(JVMTI_DISABLE, event, nullptr);
  stops_++;
  for (UnsampledBytes& unsampled : unsampled_) unsampled.bytes = 0;
  jvmti_->SetHeapSamplingInterval(kJvmDefaultIntervalBytes);
  const jvmtiCapabilities held = heapSampling();
  jvmti_->RelinquishCapabilities(&held);
}

#else

void HeapSampler::run(int64_t /*intervalBytes*/) {
  throw Refusal(Status::kUnsupported, "the agent was built with JDK 8; build it with 11 or later");
}

void HeapSampler::stop() {}

#endif

}  // namespace fleetflame
