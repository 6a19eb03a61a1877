#include "events/event_sampler.h"

#include <cstring>
#include <utility>

#include "base/refusal.h"
#include "jvmti_support.h"
#include "requests/thread_contexts.h"
#include "walk/jvmti_stack.h"

namespace fleetflame {
namespace {

// Room for all that the budget lets through between two collections.
constexpr size_t kTableStacks = 8192;
constexpr size_t kTableFrames = EventBudget::kMaxCredit * 2;

std::string classNameOf(jvmtiEnv* jvmti, jclass type) {
  JvmtiBuffer<char> signature(jvmti);
  if (jvmti->GetClassSignature(type, signature.out(), nullptr) != JVMTI_ERROR_NONE) return "";
  return javaTypeName(signature.get());
}

}  // namespace

EventSampler::EventSampler(JavaVM* vm, int64_t budgetShares, bool hasTable)
    : budget_(budgetShares),
      table_(hasTable ? kTableStacks : 1, hasTable ? kTableFrames : 1),
      refilledAt_(clockNanos(CLOCK_MONOTONIC)) {
  if (vm->GetEnv(reinterpret_cast<void**>(&jvmti_), JVMTI_VERSION_1_1) != JNI_OK)
    throw Refusal(Status::kUnsupported, "the JVM refused a JVMTI environment");
}

void EventSampler::record(JNIEnv* jni, int64_t weight, jclass type, const char* typeName) noexcept {
  try {
    JvmtiStack stack;
    if (stack.take(jvmti_, nullptr) != JVMTI_ERROR_NONE) failedSamples_++;
    const FrameBuffer& frames = stack.frames();
    budget_.charge(frames.depth());
    const std::string thread = threadName(jvmti_, jni, nullptr);
    const std::string name = type != nullptr ? classNameOf(jvmti_, type) : typeName;
    table_.add({cutText(thread, kMaxThreadNameBytes), frames.data(), frames.depth(), 1, weight,
                cutText(name, kMaxClassNameBytes), nullptr, currentContext()});
  } catch (const std::bad_alloc&) {
    table_.add({{}, nullptr, 0, 1, weight});
  }
}

void EventSampler::recordUnsampled(JNIEnv* jni, int64_t weight) noexcept {
  const Frame unsampled = Frame::marker(marker::kUnsampled);
  budget_.charge(1);
  try {
    const std::string thread = threadName(jvmti_, jni, nullptr);
    table_.add({cutText(thread, kMaxThreadNameBytes), &unsampled, 1, 0, weight});
  } catch (const std::bad_alloc&) {
    table_.add({{}, &unsampled, 1, 0, weight});
  }
}

void EventSampler::collect(const StackTable::Visitor& add) {
  const int64_t now = clockNanos(CLOCK_MONOTONIC);
  table_.drain(add);
  const int64_t cpuNanos = clockNanos(CLOCK_PROCESS_CPUTIME_ID);
  budget_.refill(now - std::exchange(refilledAt_, now),
                 cpuNanos - std::exchange(cpuAtRefill_, cpuNanos));
}

}  // namespace fleetflame
