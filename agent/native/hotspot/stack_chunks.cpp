#include "hotspot/stack_chunks.h"

#include <algorithm>
#include <utility>

#include "base/system.h"
#include "hotspot/jdk_classes.h"
#include "walk/frame_checks.h"
#include "walk/walk_scope.h"

namespace fleetflame {
namespace {

// Below a frame's sp lie its pc and its fp.
constexpr jint kLinkWords = 2;
// Enough for kMaxDepth frames of the usual size.
constexpr jint kMaxCopiedWords = 64 << 10;
constexpr int kLocalsSlot = arch::kBcpSlot + 1;
constexpr jlong kMaxChunkHeaderBytes = 256;

// In a chunk, which the collector moves, a pointer into the stack is a number of words from where
// it is kept, or from its frame's fp.
uintptr_t relativeTo(uintptr_t base, uintptr_t words) {
  return base + words * kWord;
}

}  // namespace

StackChunks::StackChunks(jvmtiEnv* jvmti, JNIEnv* jni, const Layout& layout, FrameCache& cache)
    : jvmti_(jvmti), jni_(jni), layout_(layout), cache_(cache), ownTid_(currentTid()) {}

bool StackChunks::areReadable() {
  if (!std::exchange(isTried_, true)) isLinked_ = link();
  return isLinked_;
}

bool StackChunks::link() {
  const LocalFrame locals(jni_);
  jclass chunk = loadJdkClass(jni_, "jdk.internal.vm.StackChunk");
  jclass unsafe = loadJdkClass(jni_, "jdk.internal.misc.Unsafe");
  tail_ = declaredField(jvmti_, loadJdkClass(jni_, "jdk.internal.vm.Continuation"), "tail");
  parent_ = declaredField(jvmti_, chunk, "parent");
  size_ = declaredField(jvmti_, chunk, "size");
  sp_ = declaredField(jvmti_, chunk, "sp");
  bottom_ = declaredField(jvmti_, chunk, "bottom");
  argumentWords_ = declaredField(jvmti_, chunk, "argsize");
  jfieldID theUnsafe = declaredField(jvmti_, unsafe, "theUnsafe");
  if (tail_ == nullptr || parent_ == nullptr || size_ == nullptr || sp_ == nullptr ||
      (bottom_ == nullptr && argumentWords_ == nullptr) || theUnsafe == nullptr ||
      layout_.klass.layoutHelper < 0) {
    return false;
  }
  unsafe_ = jni_->NewGlobalRef(jni_->GetStaticObjectField(unsafe, theUnsafe));
  copyMemory_ =
      jni_->GetMethodID(unsafe, "copyMemory0", "(Ljava/lang/Object;JLjava/lang/Object;JJ)V");
  if (clearException(jni_)) return false;
  const auto anyMethod = reinterpret_cast<uintptr_t>(jni_->GetMethodID(chunk, "isEmpty", "()Z"));
  if (clearException(jni_) || unsafe_ == nullptr) return false;
  // The frames follow the object's fields, whose size its class gives.
  WalkScope scope(ownTid_);
  return scope.entered() && scope.guarded([&] {
    const uintptr_t type = Method::ofId(layout_, anyMethod).holder();
    stackOffset_ =
        static_cast<jlong>(peek<uint32_t>(type + layout_.klass.layoutHelper) & ~(kWord - 1));
    return stackOffset_ > 0 && stackOffset_ <= kMaxChunkHeaderBytes;
  });
}

bool StackChunks::pushFrames(jobject continuation, FrameBuffer& out) {
  if (continuation == nullptr) return false;
  for (jobject chunk = jni_->GetObjectField(continuation, tail_);
       chunk != nullptr && !out.truncated(); chunk = jni_->GetObjectField(chunk, parent_)) {
    if (!pushChunk(chunk, out)) return false;
  }
  return true;
}

bool StackChunks::pushChunk(jobject chunk, FrameBuffer& out) {
  const jint size = jni_->GetIntField(chunk, size_);
  const jint sp = jni_->GetIntField(chunk, sp_);
  const jint bottom = bottom_ != nullptr ? jni_->GetIntField(chunk, bottom_)
                                         : size - jni_->GetIntField(chunk, argumentWords_);
  if (sp >= bottom) return true;
  // A chunk's size never changes, so this keeps the copy inside it whatever its thread does.
  if (sp < kLinkWords || bottom > size) return false;
  const jint first = sp - kLinkWords;
  const jint count = std::min(bottom - first, kMaxCopiedWords);
  if (words_.size() < static_cast<size_t>(count)) words_.resize(count);
  const auto start = reinterpret_cast<uintptr_t>(words_.data());
  jni_->CallVoidMethod(
      unsafe_, copyMemory_, chunk, static_cast<jlong>(stackOffset_ + first * kWord),
      static_cast<jobject>(nullptr), static_cast<jlong>(start), static_cast<jlong>(count * kWord));
  if (clearException(jni_)) return false;
  WalkScope scope(ownTid_);
  return scope.entered() && scope.guarded([&] {
    return pushCopied({start, start + count * kWord}, out);
  }) && (first + count == bottom || out.truncated());
}

bool StackChunks::pushCopied(const StackRange& copy, FrameBuffer& out) const {
  // An interpreted caller may have been extended for its callee's locals: a compiled frame is
  // measured from its sp before that.
  uintptr_t unextendedSp = copy.low + kLinkWords * kWord;
  for (uintptr_t sp = unextendedSp; !out.truncated();) {
    const MachineFrame frame = arch::callerAt(sp, copy);
    const CodeBlob blob(layout_, frame.pc);
    if (blob.kind() == CodeBlob::Kind::kInterpreter) {
      const uintptr_t fp = relativeTo(sp - kLinkWords * kWord, frame.fp);
      const Method method = interpretedMethod(layout_, fp, copy);
      if (fp < sp || !method.isValid()) return false;
      out.push(method.frame(method.bciOf(copy.read(slotOf(fp, arch::kBcpSlot)))));
      if (relativeTo(fp, copy.read(slotOf(fp, kLocalsSlot))) + kWord >= copy.high) return true;
      unextendedSp = relativeTo(fp, copy.read(slotOf(fp, arch::kSenderSpSlot)));
      sp = fp + kLinkWords * kWord;
      continue;
    }
    if (blob.kind() == CodeBlob::Kind::kNone || blob.frameBytes() == 0) return false;
    if (blob.hasMethod() &&
        !blob.pushFrames(blob.originalPc({frame.pc, unextendedSp, 0}, copy) - 1, cache_, out)) {
      return false;
    }
    unextendedSp += blob.frameBytes();
    if (unextendedSp <= sp) return false;
    sp = unextendedSp;
    if (sp + kLinkWords * kWord >= copy.high) return true;
  }
  return true;
}

}  // namespace fleetflame
