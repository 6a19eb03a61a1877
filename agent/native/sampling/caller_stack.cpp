#include "sampling/caller_stack.h"

#include <pthread.h>

#include <algorithm>

namespace fleetflame {
namespace {

const Frame kUnsafe{reinterpret_cast<uintptr_t>(marker::kFailedUnsafe), -1, Frame::Type::kMarker};

TimedThread* findThread(const CallerWalker& walker, int tid) {
  std::atomic<uint16_t>& hint = walker.places[tid % std::size(walker.places)];
  if (TimedThread& likely = walker.timers.at(hint); likely.tid == tid) return &likely;
  for (size_t place = 0; place < walker.timers.places(); place++) {
    if (walker.timers.at(place).tid != tid) continue;
    hint = place;
    return &walker.timers.at(place);
  }
  return nullptr;
}

}  // namespace

CallerStack::CallerStack(const CallerWalker& walker)
    : tid_(currentTid()), scope_(tid_), sample_{{}, &kUnsafe, 1, 1} {
  if (TimedThread* thread = findThread(walker, tid_)) {
    thread->sampled.store(true, std::memory_order_relaxed);
    sample_.thread = thread->name();
  }
  if (sample_.thread.empty()) sample_.thread = kernelThreadName(kernelName_);

  // Many libraries block every signal in their threads, where a guarded read would be fatal.
  sigset_t faults{};
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  sigaddset(&faults, SIGBUS);
  if (pthread_sigmask(SIG_UNBLOCK, &faults, &signalMask_) != 0 || !scope_.entered()) return;

  FrameBuffer frames(
      &walker.frameBuffers[static_cast<size_t>(scope_.index()) * FrameBuffer::kCapacity]);
  const Registers here = arch::currentRegisters();
  isWhole_ = walker.stacks.walkCaller(here, scope_, frames);
  sample_.frames = frames.data();
  sample_.depth = frames.depth();

  const int agent = walker.libraries.find(here.frame.pc).index;
  const Frame* caller = std::find_if(sample_.frames, &frames.root(), [&](const Frame& frame) {
    return frame.type != Frame::Type::kNative || walker.libraries.find(frame.id).index != agent;
  });
  dropLeaves(static_cast<int>(caller - frames.data()));
}

CallerStack::~CallerStack() {
  if (sigismember(&signalMask_, SIGSEGV) == 1 || sigismember(&signalMask_, SIGBUS) == 1)
    pthread_sigmask(SIG_SETMASK, &signalMask_, nullptr);
}

void CallerStack::dropLeaves(int count) {
  count = std::min(count, sample_.depth - 1);
  sample_.frames += count;
  sample_.depth -= count;
}

}  // namespace fleetflame
