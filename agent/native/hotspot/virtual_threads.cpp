#include "hotspot/virtual_threads.h"

#include <algorithm>
#include <utility>

#include "hotspot/jdk_classes.h"
#include "table/stack_table.h"

namespace fleetflame {
namespace {

using State = VirtualThreads::State;

constexpr size_t kMaxStateValue = 64;
constexpr size_t kMaxCarriers = 1024;
constexpr int kMaxNesting = 64;
// A table this small is always read whole, however costly another is.
constexpr jsize kFewSlots = 64;
constexpr double kGoldenSection = 0.618034;
// Every thread pool has an entry among the containers, and most of those have no virtual threads.
constexpr int kLeastContainerSlots = 256;

constexpr char kNode[] = "Ljava/util/concurrent/ConcurrentHashMap$Node;";
constexpr char kTableOfNodes[] = "[Ljava/util/concurrent/ConcurrentHashMap$Node;";

// Their values differ from one JDK to the next, and no JDK has them all.
constexpr struct {
  const char* name;
  State state;
} kStates[] = {
    {"RUNNING", State::kMounted},      {"PINNED", State::kMounted},
    {"TIMED_PINNED", State::kMounted}, {"PARKED", State::kParked},
    {"TIMED_PARKED", State::kParked},  {"WAIT", State::kParked},
    {"TIMED_WAIT", State::kParked},    {"BLOCKED", State::kBlocked},
    {"STARTED", State::kRunnable},     {"RUNNABLE", State::kRunnable},
    {"UNPARKED", State::kRunnable},    {"YIELDED", State::kRunnable},
    {"UNBLOCKED", State::kRunnable},
};

}  // namespace

VirtualThreads::VirtualThreads(jvmtiEnv* jvmti, JNIEnv* jni, int javaVersion)
    : jvmti_(jvmti), jni_(jni) {
  if (javaVersion >= kFirstJavaWithVirtualThreads)
    virtualThread_ = loadJdkClass(jni, "java.lang.VirtualThread");
}

bool VirtualThreads::areInUse() {
  if (isLinked_) return true;
  if (!isInitialised(jvmti_, virtualThread_)) return false;
  if (containers_ == nullptr) {
    containers_ = loadJdkClass(jni_, "jdk.internal.vm.ThreadContainers");
    continuation_ = loadJdkClass(jni_, "jdk.internal.vm.Continuation");
  }
  if (containers_ != nullptr && continuation_ != nullptr) {
    if (!isInitialised(jvmti_, containers_) || !isInitialised(jvmti_, continuation_)) return false;
    isLinked_ = link();
  }
  if (isLinked_) return true;
  problem_ = "this JDK keeps them in an unknown way";
  virtualThread_ = nullptr;
  return false;
}

jfieldID VirtualThreads::required(jclass type, const char* name, const char* signature) {
  jfieldID field = declaredField(jvmti_, type, name, signature);
  if (field == nullptr) problem_ = name;
  return field;
}

bool VirtualThreads::link() {
  const auto load = [&](const char* name) { return loadJdkClass(jni_, name); };
  state_ = required(virtualThread_, "state", "I");
  own_ = required(virtualThread_, "cont", "Ljdk/internal/vm/Continuation;");
  carrier_ = required(virtualThread_, "carrierThread", "Ljava/lang/Thread;");
  jclass thread = load("java.lang.Thread");
  id_ = required(thread, "tid", "J");
  name_ = required(thread, "name", "Ljava/lang/String;");
  address_ = required(thread, "eetop", "J");
  mounted_ = required(thread, "cont", "Ljdk/internal/vm/Continuation;");
  scopes_ = required(thread, "headStackableScopes", "Ljdk/internal/vm/StackableScope;");
  registry_ = required(containers_, "CONTAINER_REGISTRY", "L");
  reference_ = load("java.lang.ref.Reference");
  referent_ = required(reference_, "referent", "L");
  previousScope_ = required(load("jdk.internal.vm.StackableScope"), "previous",
                            "Ljdk/internal/vm/StackableScope;");
  keySet_ = load("java.util.concurrent.ConcurrentHashMap$CollectionView");
  map_ = required(keySet_, "map", "Ljava/util/concurrent/ConcurrentHashMap;");
  table_ = required(load("java.util.concurrent.ConcurrentHashMap"), "table", kTableOfNodes);
  jclass node = load("java.util.concurrent.ConcurrentHashMap$Node");
  hash_ = required(node, "hash", "I");
  key_ = required(node, "key", "L");
  next_ = required(node, "next", kNode);
  forwardingNode_ = load("java.util.concurrent.ConcurrentHashMap$ForwardingNode");
  treeBin_ = load("java.util.concurrent.ConcurrentHashMap$TreeBin");
  scope_ = load("jdk.internal.misc.ThreadFlock$ThreadContainerImpl");
  kinds_ = {{load("jdk.internal.vm.SharedThreadContainer"), "virtualThreads"},
            {load("java.util.concurrent.ThreadPerTaskExecutor"), "threads"},
            {load("jdk.internal.misc.ThreadFlock"), "threads"}};
  const auto isMissing = [](const Container& kind) { return kind.type == nullptr; };
  if (!problem_.empty() || forwardingNode_ == nullptr || treeBin_ == nullptr || scope_ == nullptr ||
      std::any_of(kinds_.begin(), kinds_.end(), isMissing)) {
    return false;
  }
  root_ = load("jdk.internal.vm.ThreadContainers$RootContainer$TrackingRootContainer");
  if (isInitialised(jvmti_, root_)) rootSet_ = declaredField(jvmti_, root_, "VTHREADS", "L");
  if (rootSet_ == nullptr)
    problem_ = "with -Djdk.trackAllThreads=false, the JDK lists only those of executors";
  return linkStates();
}

bool VirtualThreads::linkStates() {
  states_.assign(kMaxStateValue, State::kOther);
  for (const auto& known : kStates) {
    jfieldID field = declaredField(jvmti_, virtualThread_, known.name, "I");
    if (field == nullptr) continue;
    const auto value = static_cast<size_t>(jni_->GetStaticIntField(virtualThread_, field));
    if (value < kMaxStateValue) states_[value] = known.state;
  }
  return std::count(states_.begin(), states_.end(), State::kParked) > 0;
}

State VirtualThreads::stateOf(jobject thread) const {
  const auto value = static_cast<size_t>(jni_->GetIntField(thread, state_));
  return value < kMaxStateValue ? states_[value] : State::kOther;
}

std::string VirtualThreads::nameOf(jobject thread) const {
  auto* name = static_cast<jstring>(jni_->GetObjectField(thread, name_));
  const jsize length = name == nullptr ? 0 : jni_->GetStringLength(name);
  if (length == 0) return "";
  char text[3 * kMaxThreadNameBytes + 1] = {};
  jni_->GetStringUTFRegion(name, 0, std::min<jsize>(length, kMaxThreadNameBytes), text);
  return std::string(cutText(fromModifiedUtf8(text), kMaxThreadNameBytes));
}

// A carrier's continuation runs a task of the JDK's, which knows its virtual thread.
jobject VirtualThreads::mountedOn(jobject carrier) {
  jobject continuation = jni_->GetObjectField(carrier, mounted_);
  if (continuation == nullptr) return nullptr;
  if (!std::exchange(hasSoughtTask_, true)) {
    taskClass_ = loadJdkClass(jni_, "java.lang.VirtualThread$VThreadContinuation$1");
    task_ = declaredField(jvmti_, continuation_, "target", "L");
    threadOfTask_ = declaredField(jvmti_, taskClass_, "val$vthread", "Ljava/lang/VirtualThread;");
  }
  if (task_ == nullptr || threadOfTask_ == nullptr) return nullptr;
  jobject task = jni_->GetObjectField(continuation, task_);
  if (task == nullptr || jni_->IsInstanceOf(task, taskClass_) == JNI_FALSE) return nullptr;
  return jni_->GetObjectField(task, threadOfTask_);
}

jobject VirtualThreads::continuationOn(uintptr_t carrierAddress) {
  const auto isCarrier = [&](jobject thread) {
    return thread != nullptr &&
           static_cast<uintptr_t>(jni_->GetLongField(thread, address_)) == carrierAddress;
  };
  if (carriers_.size() > kMaxCarriers) {
    for (const auto& each : carriers_) jni_->DeleteWeakGlobalRef(each.second);
    carriers_.clear();
  }
  jweak& known = carriers_[carrierAddress];
  jobject carrier = jni_->NewLocalRef(known);
  if (!isCarrier(carrier)) {
    forEachThread(jvmti_, jni_, [&](jthread thread) {
      if (!isCarrier(thread)) return;
      jni_->DeleteWeakGlobalRef(known);
      known = jni_->NewWeakGlobalRef(thread);
      clearException(jni_);
    });
    carrier = jni_->NewLocalRef(known);
  }
  return isCarrier(carrier) ? jni_->GetObjectField(carrier, mounted_) : nullptr;
}

bool VirtualThreads::forEach(const Slice& slice, const Visit& visit) {
  const LocalFrame locals(jni_);
  wasCut_ = false;
  nesting_ = 0;
  if (rootSet_ != nullptr) visitThreads(jni_->GetStaticObjectField(root_, rootSet_), slice, visit);
  visitSet(jni_->GetStaticObjectField(containers_, registry_),
           {slice.round, std::max(slice.maxSlots, kLeastContainerSlots), slice.share},
           [&](jobject reference, const Slice& rest) {
             if (jni_->IsInstanceOf(reference, reference_) == JNI_FALSE) return;
             visitContainer(jni_->GetObjectField(reference, referent_),
                            {rest.round, slice.maxSlots, rest.share}, visit);
           });
  // The threads of a StructuredTaskScope are found through the thread that opened it.
  if (flock_ == nullptr && isInitialised(jvmti_, scope_))
    flock_ = declaredField(jvmti_, scope_, "flock", "L");
  if (flock_ != nullptr)
    forEachThread(jvmti_, jni_, [&](jthread thread) { visitScopes(thread, slice, visit); });
  return wasCut_;
}

void VirtualThreads::visitContainer(jobject container, const Slice& slice, const Visit& visit) {
  if (container == nullptr) return;
  if (flock_ != nullptr && jni_->IsInstanceOf(container, scope_) == JNI_TRUE)
    container = jni_->GetObjectField(container, flock_);
  for (Container& kind : kinds_) {
    if (container == nullptr || jni_->IsInstanceOf(container, kind.type) == JNI_FALSE) continue;
    if (kind.set == nullptr) kind.set = declaredField(jvmti_, kind.type, kind.setName, "L");
    if (kind.set != nullptr) visitThreads(jni_->GetObjectField(container, kind.set), slice, visit);
    return;
  }
}

void VirtualThreads::visitThreads(jobject set, const Slice& slice, const Visit& visit) {
  visitSet(set, slice, [&](jobject thread, const Slice& rest) {
    if (jni_->IsInstanceOf(thread, virtualThread_) == JNI_FALSE) return;
    visit(thread, rest.share);
    if (flock_ != nullptr) visitScopes(thread, rest, visit);
  });
}

void VirtualThreads::visitScopes(jobject owner, const Slice& slice, const Visit& visit) {
  // Scopes nest as deep as the program likes, and the agent's stack does not.
  if (nesting_ == kMaxNesting) return;
  nesting_++;
  for (jobject scope = jni_->GetObjectField(owner, scopes_); scope != nullptr;
       scope = jni_->GetObjectField(scope, previousScope_)) {
    if (jni_->IsInstanceOf(scope, scope_) == JNI_TRUE) visitContainer(scope, slice, visit);
  }
  nesting_--;
}

void VirtualThreads::visitSet(jobject set, const Slice& slice, const VisitKey& visit) {
  if (set == nullptr || jni_->IsInstanceOf(set, keySet_) == JNI_FALSE) return;
  auto* table =
      static_cast<jobjectArray>(jni_->GetObjectField(jni_->GetObjectField(set, map_), table_));
  if (table == nullptr) return;
  const jsize slots = jni_->GetArrayLength(table);
  const jsize parts = slots <= kFewSlots ? 1 : std::max(slots / slice.maxSlots, 1);
  wasCut_ |= parts > 1;
  const Slice rest{slice.round / parts, slice.maxSlots, slice.share * parts};
  // A thread's hash is its id, so neighbouring slots are alike, and a part must be spread over the
  // table. An odd step visits each part in turn, and this one keeps any run of rounds spread too.
  const uint64_t step = static_cast<uint64_t>(parts * kGoldenSection) | 1U;
  for (auto slot = static_cast<jsize>(slice.round * step % parts); slot < slots; slot += parts)
    visitSlot(table, slot, rest, visit);
}

void VirtualThreads::visitSlot(jobjectArray table, jsize slot, const Slice& rest,
                               const VisitKey& visit) {
  jobject head = jni_->GetObjectArrayElement(table, slot);
  if (head == nullptr) return;
  const LocalFrame locals(jni_);
  jobject node = head;
  if (jni_->GetIntField(head, hash_) < 0) {
    node = nullptr;
    if (jni_->IsInstanceOf(head, treeBin_) == JNI_TRUE) {
      if (firstInTree_ == nullptr)
        firstInTree_ = declaredField(jvmti_, treeBin_, "first",
                                     "Ljava/util/concurrent/ConcurrentHashMap$TreeNode;");
      if (firstInTree_ != nullptr) node = jni_->GetObjectField(head, firstInTree_);
    } else if (jni_->IsInstanceOf(head, forwardingNode_) == JNI_TRUE) {
      // The table is growing, and this slot has been split in two.
      if (nextTable_ == nullptr)
        nextTable_ = declaredField(jvmti_, forwardingNode_, "nextTable", kTableOfNodes);
      if (nextTable_ == nullptr) return;
      auto* larger = static_cast<jobjectArray>(jni_->GetObjectField(head, nextTable_));
      visitSlot(larger, slot, rest, visit);
      visitSlot(larger, slot + jni_->GetArrayLength(table), rest, visit);
    }
  }
  for (; node != nullptr; node = jni_->GetObjectField(node, next_)) {
    if (jobject key = jni_->GetObjectField(node, key_)) visit(key, rest);
  }
}

}  // namespace fleetflame
