#include "events/exception_sampler.h"

#include <cerrno>

#include "hooks/import_hook.h"
#include "hotspot/method.h"
#include "jvmti_support.h"
#include "requests/thread_contexts.h"

namespace fleetflame {
namespace {

// The agent's own walker takes a frame in a small part of JVMTI's time.
constexpr int64_t kBudgetShares = 4;
constexpr int kNoCreation = -1;

ImportHook fillHook;
std::atomic<ExceptionSampler*> activeExceptionSampler{nullptr};

bool isNamed(const Symbol& symbol, std::string_view name) {
  if (symbol.length() != name.size()) return false;
  for (size_t i = 0; i < name.size(); i++) {
    if (peek<char>(symbol.bytes() + i) != name[i]) return false;
  }
  return true;
}

// How many frames at the leaf's end only construct the exception, whose class has that name inside
// the JVM. It is kNoCreation where the program calls fillInStackTrace itself. Can fault.
int constructingFrames(const Layout& layout, const Sample& sample, std::string_view className) {
  int at = 0;
  const auto method = [&] { return Method::ofFrame(layout, sample.frames[at].id); };
  const auto isJava = [&] {
    return at < sample.depth && sample.frames[at].type == Frame::Type::kJava;
  };
  const auto isIn = [&](std::string_view name) {
    return isJava() && isNamed(method().name(), name);
  };
  while (at < sample.depth && !isJava()) at++;
  while (isIn("fillInStackTrace")) at++;
  if (!isJava()) return at;
  if (!isIn("<init>") || !isNamed(method().className(), "java/lang/Throwable")) return kNoCreation;
  // The constructors of its superclasses, and then its own. Any further one has made it.
  while (isIn("<init>") && !isNamed(method().className(), className)) at++;
  while (isIn("<init>") && isNamed(method().className(), className)) at++;
  return at;
}

[[maybe_unused]] const bool kIsRegistered = registerSampler<ExceptionSampler>(kExceptions);

}  // namespace

ExceptionSampler::ExceptionSampler(const SamplerParts& parts)
    : EventSampler(parts.vm, kBudgetShares), walker_(*parts.sampler.callerWalker()) {}

void ExceptionSampler::start(JNIEnv* /*jni*/, int64_t interval) {
  fillHook.install("libjava.so", "JVM_FillInStackTrace",
                   reinterpret_cast<uintptr_t>(&fillInStackTrace));
  budget_.setInterval(interval);
  activeExceptionSampler = this;
}

void ExceptionSampler::stop() {
  activeExceptionSampler = nullptr;
}

std::string ExceptionSampler::problem() const {
  if (fillHook.isInPlace()) return "";
  return "exceptions may be missing: another tool has taken JVM_FillInStackTrace";
}

// It adds no Java frame, runs no Java code and takes nothing from the heap. The little stack that
// it needs is within what the JVM has made sure of for any native method.
void ExceptionSampler::fillInStackTrace(JNIEnv* jni, jobject throwable) {
  if (ExceptionSampler* self = activeExceptionSampler) {
    const int64_t weight = self->budget_.weighOne();
    if (weight > 0) self->recordCreation(jni, throwable, weight);
  }
  fillHook.original<decltype(&fillInStackTrace)>()(jni, throwable);
}

void ExceptionSampler::recordCreation(JNIEnv* jni, jobject throwable, int64_t weight) noexcept {
  const int savedErrno = errno;
  try {
    JvmtiBuffer<char> signature(jvmti_);
    jclass type = jni->GetObjectClass(throwable);
    jvmti_->GetClassSignature(type, signature.out(), nullptr);
    jni->DeleteLocalRef(type);
    const std::string_view descriptor = signature.get() != nullptr ? signature.get() : "L;";
    const std::string className = javaTypeName(descriptor);

    CallerStack stack(walker_);
    Sample& sample = stack.sample();
    budget_.charge(sample.depth);
    int constructing = 0;
    stack.scope().guarded([&] {
      constructing =
          constructingFrames(walker_.layout, sample, descriptor.substr(1, descriptor.size() - 2));
      return true;
    });
    if (constructing != kNoCreation) {
      stack.dropLeaves(constructing);
      sample.weight = weight;
      sample.className = cutText(className, kMaxClassNameBytes);
      sample.context = currentContext();
      keep(sample);
      if (!stack.isWhole()) countFailure();
    }
  } catch (const std::bad_alloc&) {
    keep({{}, nullptr, 0, 1, weight});
  }
  errno = savedErrno;
}

}  // namespace fleetflame
