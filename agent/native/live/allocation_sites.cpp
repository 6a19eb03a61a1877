#include "live/allocation_sites.h"

#include <algorithm>

#include "base/hash.h"
#include "base/system.h"
#include "table/stack_table.h"
#include "walk/frame_checks.h"
#include "walk/jvmti_stack.h"
#include "walk/walk_scope.h"

namespace fleetflame {
namespace {

// In compiled code, the first is that of the JVM's allocation stub.
constexpr int kHashedFrames = 4;

thread_local int ownTid = 0;

}  // namespace

uint64_t AllocationSites::family(JNIEnv* jni, int64_t bytes) const {
  const uint64_t size = mixHash(kHashSeed, __builtin_clzll(static_cast<uint64_t>(bytes) | 1U));
  const JavaThread thread =
      threads_ != nullptr ? threads_->at(threads_->addressOf(jni)) : JavaThread{};
  return mixHash(size, thread.stackBase - thread.anchor.sp) >> (64 - kFamilyBits);
}

uint64_t AllocationSites::site(jvmtiEnv* jvmti, JNIEnv* jni, uint64_t family,
                               EventBudget& budget) const {
  const auto inFamily = [&](uint64_t hash) {
    return (family << (64 - kFamilyBits)) | (hash >> kFamilyBits);
  };
  if (layout_ != nullptr) return inFamily(hashOfReturnAddresses(jni));
  // A few frames with no height would make one site of all who fill a HashMap.
  JvmtiStack stack;
  stack.take(jvmti, nullptr);
  budget.spend(stack.frames().depth());
  return inFamily(hashOf({{}, stack.frames().data(), stack.frames().depth()}));
}

uint64_t AllocationSites::hashOfReturnAddresses(JNIEnv* jni) const {
  if (ownTid == 0) ownTid = currentTid();
  volatile uint64_t site = kHashSeed;
  WalkScope scope(ownTid);
  if (!scope.entered()) return 0;
  scope.guarded([&] {
    const JavaThread thread = threads_->at(threads_->addressOf(jni));
    MachineFrame frame = thread.anchor;
    if (frame.sp == 0) return false;
    const StackRange stack{frame.sp - 2 * kWord, thread.stackBase};
    if (frame.pc == 0) frame.pc = arch::callerAt(frame.sp, stack).pc;
    for (int i = 0; i < kHashedFrames; i++) {
      const CodeBlob blob(*layout_, frame.pc);
      if (blob.kind() == CodeBlob::Kind::kInterpreter) {
        // Its pc says only which kind of bytecode runs.
        const uintptr_t fp = frame.fp;
        site = mixHash(mixHash(site, stack.read(slotOf(fp, arch::kBcpSlot))), stack.high - fp);
        frame = arch::callerAt(fp + 2 * kWord, stack);
        frame.sp = stack.read(slotOf(fp, arch::kSenderSpSlot));
      } else if (blob.kind() != CodeBlob::Kind::kNone && blob.frameBytes() != 0) {
        site = mixHash(mixHash(site, frame.pc), stack.high - frame.sp);
        frame = arch::callerAt(frame.sp + blob.frameBytes(), stack);
      } else {
        break;
      }
    }
    return true;
  });
  return site;
}

void AllocationSites::movePromised(uint64_t family, int change) {
  const int promised = std::clamp(promised_[family] + change, 0, kMostPromised);
  promised_[family].store(static_cast<int16_t>(promised), std::memory_order_relaxed);
}

void AllocationSites::moveTaken(uint64_t site, int change) {
  const int taken = std::clamp(takenOf(site) + change, -kMostWanted, kStacksOfNewSite);
  taken_[site % taken_.size()].store(static_cast<int16_t>(taken), std::memory_order_relaxed);
}

}  // namespace fleetflame
