#pragma once

#include "hotspot/layout.h"
#include "hotspot/vm_structs.h"

namespace fleetflame {

// Reads HotSpot's monitors from outside, since JVMTI stops the world to say who owns one. Threads
// and monitors are given by their addresses in the VM. Either may go at any moment, so every
// method but `areReadable` can fault.
class Monitors {
 public:
  Monitors(const VmStructs& vm, const Layout& layout);

  bool areReadable() const { return (pending_ | waiting_ | owner_ | object_ | stackSize_) >= 0; }

  // The monitor that the thread is trying to enter, or 0.
  uintptr_t pendingOf(uintptr_t thread) const;
  // The one that it has called wait() on and does not have back yet, or 0.
  uintptr_t waitingOf(uintptr_t thread) const;

  // Where the word is that names the owner. It is 0 while there is none.
  uintptr_t ownerSlotOf(uintptr_t monitor) const { return monitor + owner_; }
  bool isOwner(uintptr_t thread, uintptr_t monitor, uintptr_t ownerWord) const;

  // The Symbol that names the locked object's class.
  uintptr_t classNameOf(uintptr_t monitor) const;

  // Where a carrier keeps the virtual thread that is mounted on it, or 0.
  uintptr_t mountedSlotOf(uintptr_t thread) const;

 private:
  uintptr_t objectOf(uintptr_t monitor) const;
  bool isOnStackOf(uintptr_t thread, uintptr_t address) const;
  bool isInLockStackOf(uintptr_t thread, uintptr_t object) const;

  const Layout& layout_;
  const int pending_, waiting_, stackSize_, owner_, object_;
  const int ownerId_, stackLocker_, lockStack_, lockStackTop_, lockStackBase_,
      mounted_;  // Optional.
  const uintptr_t classBase_, classShift_;
  const bool hasCompressedClasses_, hasCompactHeaders_, hasShiftedPointers_;
};

}  // namespace fleetflame
