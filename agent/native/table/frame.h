#pragma once

#include <cstdint>

namespace fleetflame {

constexpr int kMaxDepth = 2048;

// A frame as the sampler records it. It gets its name later, outside the signal handler.
struct Frame {
  enum class Type : uint32_t { kJava, kNative, kStub, kMarker };

  uintptr_t id;  // A Method's key or a jmethodID; a pc; or the address of a marker's text.
  int32_t bci;   // Negative when unknown.
  Type type;

  static Frame java(uintptr_t methodId, int32_t bci) { return {methodId, bci, Type::kJava}; }
  static Frame native(uintptr_t pc) { return {pc, -1, Type::kNative}; }
  static Frame stub(uintptr_t pc) { return {pc, -1, Type::kStub}; }
  static Frame marker(const char* text) {
    return {reinterpret_cast<uintptr_t>(text), -1, Type::kMarker};
  }

  bool is(const char* markerText) const { return id == reinterpret_cast<uintptr_t>(markerText); }
};

// Frames that stand for something other than code. docs/sampler.md explains each.
namespace marker {
inline constexpr char kTruncated[] = "[truncated]";
inline constexpr char kUnsampled[] = "[unsampled]";
inline constexpr char kTableFull[] = "[stack table full]";
inline constexpr char kVirtualThread[] = "[virtual thread]";
inline constexpr char kFramesOnHeap[] = "[frames on the heap]";
inline constexpr char kNotStarted[] = "[not yet started]";
inline constexpr char kHolderNotSampled[] = "[holder not sampled]";
inline constexpr char kNoSingleHolder[] = "[no single holder]";
inline constexpr char kUnknownMethod[] = "[unknown method]";
inline constexpr char kUnloadedMethod[] = "[unloaded method]";
inline constexpr char kUnknownCode[] = "[unknown code]";
inline constexpr char kNoJavaFrames[] = "[no Java frames]";
inline constexpr char kFailedInJava[] = "[walk failed: in Java]";
inline constexpr char kFailedInNative[] = "[walk failed: in native code]";
inline constexpr char kFailedInDeopt[] = "[walk failed: deoptimizing]";
inline constexpr char kFailedCutShort[] = "[walk failed: cut short]";
inline constexpr char kFailedUnsafe[] = "[walk failed: unsafe moment]";
}  // namespace marker

// A stack being built, leaf first, in memory that has room for kCapacity frames.
class FrameBuffer {
 public:
  static constexpr int kCapacity = kMaxDepth + 1;

  explicit FrameBuffer(Frame* frames) : frames_(frames) {}

  // The frame past kMaxDepth becomes the [truncated] root, and later ones are ignored.
  void push(const Frame& frame) {
    if (depth_ < kMaxDepth) {
      frames_[depth_++] = frame;
    } else {
      frames_[kMaxDepth] = Frame::marker(marker::kTruncated);
      depth_ = kCapacity;
    }
  }

  // Pushes what JVMTI's GetStackTrace found.
  template <typename FrameInfo>
  void pushAll(const FrameInfo* found, int count) {
    if (count == 0) push(Frame::marker(marker::kNoJavaFrames));
    for (int i = 0; i < count; i++) {
      push(Frame::java(reinterpret_cast<uintptr_t>(found[i].method),
                       static_cast<int32_t>(found[i].location)));
    }
  }

  bool truncated() const { return depth_ == kCapacity; }
  int depth() const { return depth_; }
  void rewind(int depth) { depth_ = depth; }
  Frame* data() const { return frames_; }
  const Frame& root() const { return frames_[depth_ - 1]; }

 private:
  Frame* frames_;
  int depth_ = 0;
};

}  // namespace fleetflame
