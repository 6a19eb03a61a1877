#include "hotspot/monitors.h"

#include "base/memory.h"
#include "hotspot/collections.h"

namespace fleetflame {
namespace {

// The owner took the lock before it had a monitor, and has yet to notice that it has one now.
constexpr uintptr_t kAnonymousOwner = 1;
constexpr int kLockStackEntries = 8;
constexpr unsigned kClassShiftInCompactHeader = 42;

// Generational ZGC keeps colours in a pointer's low bits. On x86-64 they say how many there are.
uintptr_t withoutColours(uintptr_t pointer) {
#if defined(__x86_64__)
  return pointer >> (13U + __builtin_ctzl((pointer >> 12U) | 8U));
#else
  return pointer >> 16U;
#endif
}

}  // namespace

Monitors::Monitors(const VmStructs& vm, const Layout& layout)
    : layout_(layout),
      pending_(layout.thread.pendingMonitor),
      waiting_(
          vm.offset({"JavaThread::_current_waiting_monitor", "Thread::_current_waiting_monitor"})),
      stackSize_(vm.offset({"JavaThread::_stack_size", "Thread::_stack_size"})),
      owner_(vm.offset({"ObjectMonitor::_owner"})),
      object_(vm.offset({"ObjectMonitor::_object"})),
      ownerId_(vm.offset({"JavaThread::_monitor_owner_id"})),
      stackLocker_(vm.offset({"ObjectMonitor::_stack_locker"})),
      lockStack_(vm.offset({"JavaThread::_lock_stack"})),
      lockStackTop_(vm.offset({"LockStack::_top"})),
      lockStackBase_(vm.offset({"LockStack::_base[0]"})),
      mounted_(vm.offset({"JavaThread::_vthread"})),
      classBase_(vm.address({"CompressedKlassPointers::_base",
                             "CompressedKlassPointers::_narrow_klass._base",
                             "Universe::_narrow_klass._base"})),
      classShift_(vm.address({"CompressedKlassPointers::_shift",
                              "CompressedKlassPointers::_narrow_klass._shift",
                              "Universe::_narrow_klass._shift"})),
      hasCompressedClasses_(vm.flag("UseCompressedClassPointers") == 0 ||
                            isFlagOn(vm, "UseCompressedClassPointers")),
      hasCompactHeaders_(isFlagOn(vm, "UseCompactObjectHeaders")),
      hasShiftedPointers_(isFlagOn(vm, "UseZGC") &&
                          (layout.javaVersion >= 24 || isFlagOn(vm, "ZGenerational"))) {}

uintptr_t Monitors::pendingOf(uintptr_t thread) const {
  return peek(thread + pending_);
}

uintptr_t Monitors::waitingOf(uintptr_t thread) const {
  return peek(thread + waiting_);
}

bool Monitors::isOwner(uintptr_t thread, uintptr_t monitor, uintptr_t ownerWord) const {
  if (ownerWord == kAnonymousOwner) {
    return (stackLocker_ >= 0 && isOnStackOf(thread, peek(monitor + stackLocker_))) ||
           isInLockStackOf(thread, objectOf(monitor));
  }
  // From JDK 24 the word is the id of a Thread. Before, it is the thread's address, or that of the
  // lock's record in one of its frames.
  if (ownerId_ >= 0) return peek(thread + ownerId_) == ownerWord;
  return ownerWord == thread || isOnStackOf(thread, ownerWord);
}

bool Monitors::isOnStackOf(uintptr_t thread, uintptr_t address) const {
  const uintptr_t base = peek(thread + layout_.thread.stackBase);
  return address < base && base - address <= peek(thread + stackSize_);
}

bool Monitors::isInLockStackOf(uintptr_t thread, uintptr_t object) const {
  if ((lockStack_ | lockStackTop_ | lockStackBase_) < 0) return false;
  // The top is counted from the thread, not from the lock stack.
  const uintptr_t top = thread + peek<uint32_t>(thread + lockStack_ + lockStackTop_);
  uintptr_t entry = thread + lockStack_ + lockStackBase_;
  for (int i = 0; i < kLockStackEntries && entry < top; i++, entry += kWord) {
    if (peek(entry) == object) return true;
  }
  return false;
}

uintptr_t Monitors::objectOf(uintptr_t monitor) const {
  const uintptr_t field = peek(monitor + object_);
  if (layout_.javaVersion < 16) return field;
  // It is a weak handle.
  return hasShiftedPointers_ ? withoutColours(peek(field)) : peek(field);
}

uintptr_t Monitors::classNameOf(uintptr_t monitor) const {
  const uintptr_t object = objectOf(monitor);
  if (!hasCompressedClasses_) return peek(peek(object + kWord) + layout_.klass.name);
  const uintptr_t compressed = hasCompactHeaders_ ? peek(object) >> kClassShiftInCompactHeader
                                                  : peek<uint32_t>(object + kWord);
  return peek(peek(classBase_) + (compressed << peek<uint32_t>(classShift_)) + layout_.klass.name);
}

uintptr_t Monitors::mountedSlotOf(uintptr_t thread) const {
  return mounted_ < 0 ? 0 : peek(thread + mounted_);
}

}  // namespace fleetflame
