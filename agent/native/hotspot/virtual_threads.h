#pragma once

#include <jvmti.h>

#include <cstdint>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

namespace fleetflame {

// Finds virtual threads where the JDK itself keeps them for thread dumps, by reading Java fields.
// JVMTI's events would cost every park, and about a kilobyte of native memory for every thread.
// Used by the agent's thread only.
class VirtualThreads {
 public:
  // kOther is new, ended, or for a moment between two of the rest.
  enum class State : uint8_t { kOther, kMounted, kParked, kBlocked, kRunnable };

  // The JDK keeps the threads in hash tables. Of a table with more than `maxSlots` (a power of
  // two), each round gets the next part, whose threads stand for `share` threads each.
  struct Slice {
    uint64_t round;
    int maxSlots;
    int64_t share = 1;
  };
  using Visit = std::function<void(jobject thread, int64_t share)>;

  VirtualThreads(jvmtiEnv* jvmti, JNIEnv* jni, int javaVersion);

  // False until the program has made one. Nothing below may be called before it is true.
  bool areInUse();
  // Why some or all cannot be found, or "".
  const std::string& problem() const { return problem_; }

  // Returns whether some were left for other rounds.
  bool forEach(const Slice& slice, const Visit& visit);

  State stateOf(jobject thread) const;
  int64_t idOf(jobject thread) const { return jni_->GetLongField(thread, id_); }
  std::string nameOf(jobject thread) const;

  // These return local references, or null.
  jobject carrierOf(jobject thread) const { return jni_->GetObjectField(thread, carrier_); }
  jobject continuationOf(jobject thread) const { return jni_->GetObjectField(thread, own_); }
  jobject mountedOn(jobject carrier);
  // Of the virtual thread that is mounted on the platform thread with this object in the VM.
  jobject continuationOn(uintptr_t carrierAddress);

 private:
  using VisitKey = std::function<void(jobject key, const Slice& rest)>;

  // A class of the JDK whose objects each have a set of threads.
  struct Container {
    jclass type;
    const char* setName;
    jfieldID set = nullptr;
  };

  bool link();
  bool linkStates();
  jfieldID required(jclass type, const char* name, const char* signature);
  void visitContainer(jobject container, const Slice& slice, const Visit& visit);
  void visitThreads(jobject set, const Slice& slice, const Visit& visit);
  void visitScopes(jobject owner, const Slice& slice, const Visit& visit);
  void visitSet(jobject set, const Slice& slice, const VisitKey& visit);
  void visitSlot(jobjectArray table, jsize slot, const Slice& rest, const VisitKey& visit);

  jvmtiEnv* jvmti_;
  JNIEnv* jni_;
  jclass virtualThread_ = nullptr;  // Null if this JVM has none that can be found.
  jclass containers_ = nullptr;
  jclass continuation_ = nullptr;
  jclass reference_ = nullptr;
  jclass taskClass_ = nullptr;
  jclass root_ = nullptr;
  jclass scope_ = nullptr;
  jclass keySet_ = nullptr;
  jclass forwardingNode_ = nullptr;
  jclass treeBin_ = nullptr;
  std::vector<Container> kinds_;
  std::vector<State> states_;
  std::unordered_map<uintptr_t, jweak> carriers_;
  jfieldID state_ = nullptr, own_ = nullptr, carrier_ = nullptr;               // VirtualThread
  jfieldID id_ = nullptr, name_ = nullptr, address_ = nullptr;                 // Thread
  jfieldID mounted_ = nullptr, scopes_ = nullptr;                              // Thread
  jfieldID registry_ = nullptr, rootSet_ = nullptr, referent_ = nullptr;       // The containers
  jfieldID previousScope_ = nullptr, flock_ = nullptr;                         // Scopes
  jfieldID map_ = nullptr, table_ = nullptr, key_ = nullptr, next_ = nullptr;  // The sets
  jfieldID hash_ = nullptr, nextTable_ = nullptr, firstInTree_ = nullptr;      // The sets
  jfieldID task_ = nullptr, threadOfTask_ = nullptr;  // A continuation's task
  bool hasSoughtTask_ = false;
  int nesting_ = 0;
  bool isLinked_ = false;
  bool wasCut_ = false;
  std::string problem_;
};

}  // namespace fleetflame
