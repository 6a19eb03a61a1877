#include "locks/lock_waits.h"

#include <algorithm>
#include <utility>

#include "base/refusal.h"
#include "hotspot/jdk_classes.h"
#include "hotspot/method.h"
#include "hotspot/this_jvm.h"

namespace fleetflame {
namespace {

constexpr int kVirtualSlotsALook = 512;
constexpr size_t kMaxClassNameBytes = 1024;
// An AbstractOwnableSynchronizer's owner is its first field.
constexpr uintptr_t kMaxOwnerOffset = 16;

// A local reference points to the object's address, which holds until a collection moves it.
uintptr_t addressNow(jobject local) {
  return peek(reinterpret_cast<uintptr_t>(local));
}

}  // namespace

LockWaits::LockWaits(JNIEnv* jni, const LockSampler& locks, OutsideWalker& walker)
    : jvmti_(walker.jvmti()),
      jni_(jni),
      locks_(locks),
      walker_(walker),
      monitors_(structsOf(jvmti_), walker.layout()),
      ownTid_(currentTid()),
      ownable_(loadJdkClass(jni, "java.util.concurrent.locks.AbstractOwnableSynchronizer")) {
  jclass thread = loadJdkClass(jni, "java.lang.Thread");
  id_ = declaredField(jvmti_, thread, "tid");
  parkBlocker_ = declaredField(jvmti_, thread, "parkBlocker");
  owner_ = declaredField(jvmti_, ownable_, "exclusiveOwnerThread");
  if (id_ == nullptr || parkBlocker_ == nullptr || owner_ == nullptr)
    throw Refusal(Status::kUnsupported, "this JDK keeps its locks in an unknown way");
  if (walker.layout().javaVersion < kFirstJavaWithVirtualThreads) return;
  virtualThread_ = loadJdkClass(jni, "java.lang.VirtualThread");
}

template <typename Read>
bool LockWaits::guarded(Read read) const {
  WalkScope scope(ownTid_);
  return scope.entered() && scope.guarded(read);
}

std::vector<LockWait> LockWaits::findAll() {
  hasVirtualThreads_ = walker_.seesVirtualThreads();
  platformThreads_.clear();
  std::vector<LockWait> waits;
  jint count = 0;
  JvmtiBuffer<jthread> threads(jvmti_);
  if (jvmti_->GetAllThreads(&count, threads.out()) != JVMTI_ERROR_NONE) return waits;
  for (jint i = 0; i < count; i++) {
    jobject thread = threads.get()[i];
    platformThreads_.push_back({thread, 0, walker_.threads().addressOf(jni_, thread)});
    // Nearly all wait for no lock, so the rest about them is not read.
    jobject mounted = mountedOn(thread);
    if (mounted == nullptr && waitOf(platformThreads_.back()).lock == 0) continue;
    const LockWait wait = waitOf(refer(mounted != nullptr ? mounted : thread));
    if (wait.lock != 0) waits.push_back(wait);
  }
  if (!hasVirtualThreads_) return waits;

  VirtualThreads& virtualThreads = walker_.virtualThreads();
  // The visitor's references end with each call of it.
  std::vector<std::pair<jobject, int64_t>> parked;
  virtualThreads.forEach({round_++, kVirtualSlotsALook}, [&](jobject thread, int64_t share) {
    if (virtualThreads.stateOf(thread) == VirtualThreads::State::kParked &&
        locks_.lockAwaitedBy(jni_, thread) != nullptr) {
      parked.emplace_back(jni_->NewGlobalRef(thread), share);
    }
  });
  for (auto& [thread, share] : parked) {
    jobject global = std::exchange(thread, jni_->NewLocalRef(thread));
    jni_->DeleteGlobalRef(global);
  }
  for (const auto& [thread, share] : parked) {
    LockWait wait = waitOf(refer(thread));
    wait.share = share;
    if (wait.lock != 0) waits.push_back(wait);
  }
  return waits;
}

jobject LockWaits::mountedOn(jobject carrier) {
  return hasVirtualThreads_ ? walker_.virtualThreads().mountedOn(carrier) : nullptr;
}

ThreadRef LockWaits::refer(jobject thread) {
  if (thread == nullptr) return {};
  const bool isVirtual =
      virtualThread_ != nullptr && jni_->IsInstanceOf(thread, virtualThread_) == JNI_TRUE;
  if (isVirtual && !hasVirtualThreads_) return {};
  jobject platform = isVirtual ? walker_.virtualThreads().carrierOf(thread) : thread;
  return {thread, jni_->GetLongField(thread, id_),
          platform == nullptr ? 0 : walker_.threads().addressOf(jni_, platform), isVirtual};
}

uintptr_t LockWaits::monitorAwaitedBy(const ThreadRef& thread) const {
  uintptr_t pending = 0;
  uintptr_t waiting = 0;
  if (thread.address == 0 || !seesMonitors() || !guarded([&] {
        pending = monitors_.pendingOf(thread.address);
        waiting = monitors_.waitingOf(thread.address);
        return true;
      })) {
    return 0;
  }
  if (pending != 0 || waiting == 0 || thread.isVirtual) return pending;
  // A thread in wait() needs the monitor back only once it has been notified.
  jint state = 0;
  jvmti_->GetThreadState(thread.object, &state);
  return (state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER) != 0 ? waiting : 0;
}

LockWait LockWaits::waitOf(const ThreadRef& thread) {
  if (thread.object == nullptr) return {};
  if (const uintptr_t monitor = monitorAwaitedBy(thread)) return {thread, monitor};
  const char* lockClass = locks_.lockAwaitedBy(jni_, thread.object);
  if (lockClass == nullptr) return {};
  jobject parkedOn = jni_->GetObjectField(thread.object, parkBlocker_);
  if (parkedOn == nullptr) return {};
  return {thread, addressNow(parkedOn), parkedOn, lockClass};
}

Holding LockWaits::holdingOf(const LockWait& wait) {
  return wait.parkedOn != nullptr ? holdingOfParkedOn(wait) : holdingOfMonitor(wait.lock);
}

Holding LockWaits::holdingOfMonitor(uintptr_t monitor) {
  const uintptr_t slot = monitors_.ownerSlotOf(monitor);
  uintptr_t ownerWord = 0;
  if (!guarded([&] { return (ownerWord = peek(slot)) != 0; })) return {};
  for (const ThreadRef& thread : platformThreads_) {
    if (thread.address == 0 ||
        !guarded([&] { return monitors_.isOwner(thread.address, monitor, ownerWord); })) {
      continue;
    }
    jobject mounted = mountedOn(thread.object);
    return {true, refer(mounted != nullptr ? mounted : thread.object), slot,
            static_cast<uint32_t>(ownerWord)};
  }
  return {true, {}};
}

Holding LockWaits::holdingOfParkedOn(const LockWait& wait) {
  // A StampedLock has no owner.
  if (jni_->IsInstanceOf(wait.parkedOn, ownable_) == JNI_FALSE) return {};
  // HotSpot's id of a field is its offset, above two flags.
  const uintptr_t offset = reinterpret_cast<uintptr_t>(owner_) >> 2U;
  Holding holding;
  holding.proofAt = offset <= kMaxOwnerOffset ? addressNow(wait.parkedOn) + offset : 0;
  jobject first = jni_->GetObjectField(wait.parkedOn, owner_);
  if (first == nullptr) return {};
  const bool isRead = holding.proofAt != 0 && guarded([&] {
                        return (holding.proof = peek<uint32_t>(holding.proofAt)) != 0;
                      });
  if (!isRead ||
      jni_->IsSameObject(first, jni_->GetObjectField(wait.parkedOn, owner_)) == JNI_FALSE)
    holding.proofAt = 0;
  holding.isHeld = true;
  holding.thread = refer(first);
  return holding;
}

bool LockWaits::stillHolds(const Holding& holding) const {
  return holding.proofAt != 0 &&
         guarded([&] { return peek<uint32_t>(holding.proofAt) == holding.proof; });
}

bool LockWaits::walk(const ThreadRef& thread, FrameBuffer& out) {
  if (thread.isVirtual && thread.address == 0) {
    const VirtualThreads& virtualThreads = walker_.virtualThreads();
    const VirtualThreads::State state = virtualThreads.stateOf(thread.object);
    if (state == VirtualThreads::State::kMounted || state == VirtualThreads::State::kOther ||
        !walker_.walkUnmounted(thread.object, out)) {
      return false;
    }
    out.push(Frame::marker(marker::kVirtualThread));
    return virtualThreads.stateOf(thread.object) == state;
  }
  const JavaThreads& threads = walker_.threads();
  WalkScope scope(ownTid_);
  JavaThread before;
  if (thread.address == 0 || !scope.entered() || !scope.guarded([&] {
        before = threads.at(thread.address);
        return before.anchor.sp != 0 && !before.deoptimizing;
      })) {
    return false;
  }
  if (!walker_.walk(thread.address, before, scope, out)) {
    if (out.depth() == 0) return false;
    out.push(Frame::marker(marker::kFailedCutShort));
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  return scope.guarded([&] {
    const MachineFrame after = threads.at(thread.address).anchor;
    return after.sp == before.anchor.sp && after.pc == before.anchor.pc;
  });
}

std::string LockWaits::nameOf(const ThreadRef& thread) const {
  if (thread.isVirtual) return walker_.virtualThreads().nameOf(thread.object);
  return std::string(cutText(threadName(jvmti_, jni_, thread.object), kMaxThreadNameBytes));
}

std::string LockWaits::lockClassOf(const LockWait& wait) const {
  if (wait.lockClass != nullptr) return wait.lockClass;
  char name[kMaxClassNameBytes];
  size_t length = 0;
  const bool isRead = guarded([&] {
    const Symbol symbol(walker_.layout(), monitors_.classNameOf(wait.lock));
    length = std::min(symbol.length(), sizeof(name));
    for (size_t i = 0; i < length; i++) name[i] = peek<char>(symbol.bytes() + i);
    return length > 0;
  });
  // An object that the collector has just moved leaves anything in its old place.
  if (!isRead || std::any_of(name, name + length, [](unsigned char c) { return c <= ' '; }))
    return "";
  const std::string inVm(name, length);
  return javaTypeName(inVm[0] == '[' ? inVm : "L" + inVm + ";");
}

int LockWaits::tidOf(const ThreadRef& thread) const {
  int tid = 0;
  const auto read = [&] { return (tid = walker_.threads().tidOf(thread.address)) > 0; };
  return thread.address != 0 && guarded(read) ? tid : 0;
}

bool LockWaits::proveMounted(const ThreadRef& thread, uintptr_t& proofAt, uint32_t& proof) const {
  return guarded([&] {
           proofAt = monitors_.mountedSlotOf(thread.address);
           proof = proofAt == 0 ? 0 : peek<uint32_t>(proofAt);
           return proofAt != 0;
         }) &&
         walker_.virtualThreads().stateOf(thread.object) == VirtualThreads::State::kMounted;
}

}  // namespace fleetflame
