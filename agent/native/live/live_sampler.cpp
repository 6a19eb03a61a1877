#include "live/live_sampler.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "hotspot/this_jvm.h"
#include "jvmti_support.h"
#include "walk/jvmti_stack.h"

namespace fleetflame {
namespace {

// In the unit of EventBudget. Each budget then allows about 130 objects a second at one busy core.
constexpr int64_t kObjectCost = 6;
// For each so many objects that wait for the agent's thread, half as many more are taken.
constexpr size_t kArrivalsAHalving = 4096;
constexpr int64_t kBulkyBytes = 64 << 10;

[[maybe_unused]] const bool kIsRegistered = registerSampler<LiveSampler>(kLive);

}  // namespace

LiveSampler::LiveSampler(const SamplerParts& parts)
    : EventSampler(parts.vm, 1, false),
      jni_(parts.jni),
      javaVersion_(javaVersionOf(jvmti_)),
      heap_(HeapSampler::shared(parts.vm, parts.sampler)),
      collector_(jvmti_, structsOf(jvmti_), javaVersion_),
      sites_(parts.sampler.layout(), parts.sampler.threads()),
      objects_(*this, parts.sampler, collector_.lags(), collector_.maxPinnedBytes()),
      refilledAt_(clockNanos(CLOCK_MONOTONIC)) {}

void LiveSampler::start(JNIEnv* /*jni*/, int64_t intervalBytes) {
  // What an earlier spell left would pass for a heap that was watched all along.
  if (!isOn_) forgetAll();
  intervalBytes_ = intervalBytes;
  budget_.setInterval(intervalBytes);
  promisingBudget_.setInterval(intervalBytes);
  heap_.subscribe(*this, intervalBytes);
  collector_.start();
  isOn_ = true;
}

void LiveSampler::stop() {
  heap_.unsubscribe(*this);
  collector_.stop();
  isOn_ = false;
}

void LiveSampler::forgetAll() {
  admitArrivals();
  objects_.clear();
}

// The budget allows a long burst, which must not pile up between two looks of the agent's thread.
int64_t LiveSampler::weigh(EventBudget& budget, int64_t bytes) {
  const int64_t weight = budget.weigh(bytes);
  const int64_t step = intervalBytes_ << std::min<size_t>(arrivalCount_ / kArrivalsAHalving, 24);
  if (weight == 0 || weight >= step) return weight;
  return static_cast<int64_t>(floodBytes_.fetch_add(weight) % step) + weight >= step ? step : 0;
}

void LiveSampler::onObject(JNIEnv* jni, const SampledObject& sampled) noexcept {
  const uint64_t family = sites_.family(jni, sampled.bytes);
  EventBudget& budget = sites_.isPromising(family) ? promisingBudget_ : budget_;
  const int64_t weight = weigh(budget, sampled.weight);
  if (weight == 0) return;
  budget.spend(kObjectCost);
  sites_.noteObject(family);
  Arrival arrival{{nullptr, weight, clockNanos(CLOCK_MONOTONIC), collector_.counts(), 0,
                   collector_.pins(sampled.bytes) ? sampled.bytes : 0},
                  {},
                  {}};
  LiveObject& object = arrival.object;
  const bool isBulky = object.pinnedBytes >= kBulkyBytes;
  try {
    object.site = sites_.site(jvmti_, jni, family, budget);
    if (isBulky && !replacesWaiting(jni, object)) return;
    // The JVM holds the object for as long as this call lasts.
    object.reference = jni->NewWeakGlobalRef(sampled.object);
    if (object.reference == nullptr) return static_cast<void>(clearException(jni));
    takeStackIfDue(sampled.type, arrival);
    const std::lock_guard<std::mutex> locked(arrivalsLock_);
    // Room comes first, so that a place is never noted for an arrival that then fails.
    if (arrivals_.size() == arrivals_.capacity()) arrivals_.reserve(arrivals_.size() * 2 + 64);
    if (isBulky) {
      bulkyPlaces_[object.site] = arrivals_.size();
      bulkyBytes_ += object.pinnedBytes;
    }
    arrivals_.push_back(std::move(arrival));
    arrivalCount_++;
  } catch (const std::exception&) {
    if (object.reference != nullptr) jni->DeleteWeakGlobalRef(static_cast<jweak>(object.reference));
  }
}

// Large garbage can fill the heap before the agent's thread looks again. So past a limit, an object
// draws lots with its site's last, and the winner takes the weight of both. Returns false if it
// lost.
bool LiveSampler::replacesWaiting(JNIEnv* jni, LiveObject& object) {
  void* replaced = nullptr;
  {
    const std::lock_guard<std::mutex> locked(arrivalsLock_);
    const auto place = bulkyPlaces_.find(object.site);
    if (bulkyBytes_ < collector_.maxPinnedBytes() / 2 || place == bulkyPlaces_.end()) return true;
    LiveObject& waiting = arrivals_[place->second].object;
    waiting.weight += object.weight;
    const uint64_t lot = mixHash(mixHash(kHashSeed, object.bornNanos), kHashSeed) % waiting.weight;
    if (static_cast<int64_t>(lot) >= object.weight) return false;
    object.weight = waiting.weight;
    replaced = std::exchange(waiting.reference, nullptr);
    bulkyBytes_ -= waiting.pinnedBytes;
    bulkyPlaces_.erase(place);
  }
  jni->DeleteWeakGlobalRef(static_cast<jweak>(replaced));
  return true;
}

void LiveSampler::takeStackIfDue(jclass type, Arrival& arrival) {
  const uint64_t site = arrival.object.site;
  // Few bulky objects are kept, and it is long before any is known to survive.
  const bool isWanted = sites_.wantsStack(site) || arrival.object.pinnedBytes >= kBulkyBytes;
  const bool hasSurvivors = sites_.hasSurvivors(site);
  StackAllowance& allowance = hasSurvivors && survivorStacks_.hasRoom() ? survivorStacks_
                              : isWanted                                ? wantedStacks_
                                                                        : otherStacks_;
  if (!allowance.hasRoom()) return;
  JvmtiStack stack;
  const bool isTaken = stack.take(jvmti_, nullptr) == JVMTI_ERROR_NONE;
  const FrameBuffer& frames = stack.frames();
  allowance.charge(frames.depth() + EventBudget::kSampleCost);
  JvmtiBuffer<char> signature(jvmti_);
  if (!isTaken || jvmti_->GetClassSignature(type, signature.out(), nullptr) != JVMTI_ERROR_NONE) {
    return;
  }
  arrival.frames.assign(frames.data(), frames.data() + frames.depth());
  arrival.className = cutText(javaTypeName(signature.get()), kMaxClassNameBytes);
  sites_.noteStack(site);
}

void LiveSampler::admitArrivals() {
  std::vector<Arrival> arrivals;
  {
    const std::lock_guard<std::mutex> locked(arrivalsLock_);
    arrivals.swap(arrivals_);
    arrivalCount_ = 0;
    bulkyPlaces_.clear();
    bulkyBytes_ = 0;
  }
  for (const Arrival& each : arrivals) {
    if (each.object.reference == nullptr) continue;
    const auto depth = static_cast<int>(each.frames.size());
    try {
      objects_.add(each.object, {{}, each.frames.data(), depth, 0, 0, each.className});
    } catch (const std::bad_alloc&) {
      release(each.object.reference);
    }
  }
}

void LiveSampler::sweep() {
  sweptAt_ = collector_.counts();
  // A call into the JVM waits for the end of a pause that those counts include.
  jni_->IsSameObject(nullptr, nullptr);
  objects_.sweep(sweptAt_);
}

void LiveSampler::collect(const StackTable::Visitor& /*add*/) {
  const int64_t now = clockNanos(CLOCK_MONOTONIC);
  const int64_t cpuNanos = clockNanos(CLOCK_PROCESS_CPUTIME_ID);
  for (EventBudget* budget : {&budget_, &promisingBudget_})
    budget->refill(now - refilledAt_, cpuNanos - cpuAtRefill_);
  for (StackAllowance* allowance : {&survivorStacks_, &wantedStacks_, &otherStacks_})
    allowance->refill(now - refilledAt_, cpuNanos - cpuAtRefill_);
  refilledAt_ = now;
  cpuAtRefill_ = cpuNanos;
  admitArrivals();
  if (!(collector_.counts() == sweptAt_) || objects_.size() > LiveObjects::kMaxObjects) sweep();
  objects_.keepWithinLimits();
}

bool LiveSampler::snapshot(const StackTable::Visitor& add) {
  // A concurrent collector frees objects long after it has counted their collection.
  sweep();
  objects_.snapshot(clockNanos(CLOCK_MONOTONIC), add);
  if (!isOn_) forgetAll();
  return true;
}

bool LiveSampler::isCollected(void* reference) {
  if (javaVersion_ >= 17) return jni_->IsSameObject(static_cast<jweak>(reference), nullptr) != 0;
  // An older JVM may mark the object as it answers, and so keep it for one more cycle. There the
  // reference is the address of a slot with a tag in its low bits, and the collector zeroes the
  // slot.
  return peek(reinterpret_cast<uintptr_t>(reference) & ~(kWord - 1)) == 0;
}

void LiveSampler::release(void* reference) {
  jni_->DeleteWeakGlobalRef(static_cast<jweak>(reference));
}

}  // namespace fleetflame
