#pragma once

#include <jvmti.h>

#include <string>
#include <vector>

#include "events/lock_sampler.h"
#include "hotspot/monitors.h"
#include "walk/outside_walker.h"

namespace fleetflame {

// A platform or a virtual thread.
struct ThreadRef {
  jobject object = nullptr;  // Null for no thread.
  int64_t id = 0;
  uintptr_t address = 0;  // In the VM. For a virtual thread, its carrier's, or 0 if it has none.
  bool isVirtual = false;
};

// A thread that waits for a monitor, or for a lock of java.util.concurrent.
struct LockWait {
  ThreadRef waiter;
  uintptr_t lock = 0;  // The monitor's address, or that of `parkedOn` just now. 0 for no wait.
  jobject parkedOn = nullptr;
  const char* lockClass = nullptr;  // Null for a monitor.
  int64_t share = 1;                // How many waits it stands for.
};

// Who holds a lock. `thread` is empty if nobody holds it alone, or if the holder was not found.
struct Holding {
  bool isHeld = false;
  ThreadRef thread;
  // Four bytes that keep their value while that thread holds the lock, and have it again when it
  // next does. The address is 0 if that is not known.
  uintptr_t proofAt = 0;
  uint32_t proof = 0;
};

// Who waits for which lock, and who holds it, read while the threads run on. So two answers may
// be of different moments. Used by the agent's thread only, inside a LocalFrame that begins before
// `findAll` and owns the references in all answers.
class LockWaits {
 public:
  LockWaits(JNIEnv* jni, const LockSampler& locks, OutsideWalker& walker);

  bool seesMonitors() const { return monitors_.areReadable(); }

  // Of many virtual threads, each call looks at the next part.
  std::vector<LockWait> findAll();
  ThreadRef refer(jobject thread);
  LockWait waitOf(const ThreadRef& thread);
  Holding holdingOf(const LockWait& wait);
  bool stillHolds(const Holding& holding) const;

  // Pushes the stack of a thread that holds still. False if it runs Java code, or has moved.
  bool walk(const ThreadRef& thread, FrameBuffer& out);
  std::string nameOf(const ThreadRef& thread) const;
  // "" if it cannot be read.
  std::string lockClassOf(const LockWait& wait) const;
  // 0 if the thread is on no carrier, or has ended.
  int tidOf(const ThreadRef& thread) const;
  // As Holding's proof, for a virtual thread's being on its present carrier.
  bool proveMounted(const ThreadRef& thread, uintptr_t& proofAt, uint32_t& proof) const;

 private:
  template <typename Read>
  bool guarded(Read read) const;
  uintptr_t monitorAwaitedBy(const ThreadRef& thread) const;
  jobject mountedOn(jobject carrier);
  Holding holdingOfMonitor(uintptr_t monitor);
  Holding holdingOfParkedOn(const LockWait& wait);

  jvmtiEnv* jvmti_;
  JNIEnv* jni_;
  const LockSampler& locks_;
  OutsideWalker& walker_;
  const Monitors monitors_;
  const int ownTid_;
  jclass ownable_, virtualThread_ = nullptr;
  jfieldID id_, parkBlocker_, owner_;
  bool hasVirtualThreads_ = false;
  uint64_t round_ = 0;
  std::vector<ThreadRef> platformThreads_;  // As of `findAll`, without their ids.
};

}  // namespace fleetflame
