#include "probes/instrumenter.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "jvmti_support.h"
#include "probes/pattern.h"
#include "symbols/class_file.h"

namespace fleetflame {
namespace {

// Each batch stops the JVM's threads once, and for longer the more it holds.
constexpr size_t kClassesInBatch = 32;

std::atomic<Instrumenter*> instance{nullptr};

std::string dotted(std::string_view internalName) {
  std::string name = fromModifiedUtf8(internalName);
  std::replace(name.begin(), name.end(), '/', '.');
  return name;
}

// A lambda's own class only passes the call to a lambda$ method. Rewriting it is not safe on JDK 8.
bool isLambdaClass(const std::string& className) {
  return className.find("$$Lambda") != std::string::npos;
}

bool losesParameterNames(jvmtiEnv* jvmti) {
  // JDK 8 calls itself 1.8.
  return strtol(vmProperty(jvmti, "java.vm.specification.version").c_str(), nullptr, 10) < 19;
}

bool contains(const std::vector<std::string>& list, const std::string& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

}  // namespace

jvmtiEnv* retransformingJvmti(JavaVM* vm) {
  static jvmtiEnv* made = nullptr;
  if (made != nullptr) return made;
  jvmtiEnv* jvmti = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1) != JNI_OK) return nullptr;
  jvmtiCapabilities wanted{};
  wanted.can_retransform_classes = 1;
  if (jvmti->AddCapabilities(&wanted) == JVMTI_ERROR_NONE) made = jvmti;
  return made;
}

Instrumenter::Instrumenter(jvmtiEnv* jvmti, const ProbeClasses& classes, ProbedMethods& methods)
    : jvmti_(jvmti),
      classes_(classes),
      methods_(methods),
      losesParameterNames_(losesParameterNames(jvmti)) {
  instance = this;
  jvmtiEventCallbacks on{};
  on.ClassFileLoadHook = onClassFile;
  jvmti_->SetEventCallbacks(&on, sizeof(on));
}

void JNICALL Instrumenter::onClassFile(jvmtiEnv* jvmti, JNIEnv* jni, jclass redefined,
                                       jobject loader, const char* name, jobject, jint bytes,
                                       const unsigned char* classFile, jint* newBytes,
                                       unsigned char** newClassFile) try {
  Instrumenter& self = *instance;
  // A class loader need not say what it defines.
  const std::string_view file(reinterpret_cast<const char*>(classFile), bytes);
  const std::string className = dotted(name != nullptr ? name : ClassFilePool::nameOfClass(file));
  const bool mayNeedNames = redefined != nullptr && self.isRestoringNames_;
  if (isLambdaClass(className) || !(mayNeedNames || self.methods_.mayWantIn(className))) return;
  {
    const std::lock_guard lock(self.mutex_);
    if (self.isCatchUpDue_) self.upToDate_.insert(className);
  }
  jbyteArray rewritten = self.classes_.rewrite(jni, loader, redefined, className, classFile, bytes);
  if (rewritten == nullptr) return;
  const jsize length = jni->GetArrayLength(rewritten);
  unsigned char* copy = nullptr;
  if (jvmti->Allocate(length, &copy) != JVMTI_ERROR_NONE) return;
  jni->GetByteArrayRegion(rewritten, 0, length, reinterpret_cast<jbyte*>(copy));
  *newBytes = length;
  *newClassFile = copy;
} catch (const std::exception&) {
  return;
}

bool Instrumenter::listMethods(LoadedClass& loaded,
                               const std::vector<std::string>& patterns) const {
  jint count = 0;
  JvmtiBuffer<jmethodID> ids(jvmti_);
  if (jvmti_->GetClassMethods(loaded.type, &count, ids.out()) != JVMTI_ERROR_NONE) return false;
  for (jint i = 0; i < count; i++) {
    JvmtiBuffer<char> name(jvmti_);
    if (jvmti_->GetMethodName(ids.get()[i], name.out(), nullptr, nullptr) != JVMTI_ERROR_NONE)
      continue;
    const std::string method = loaded.name + "." + fromModifiedUtf8(name.get());
    if (std::any_of(patterns.begin(), patterns.end(),
                    [&](const std::string& each) { return pattern::matches(each, method); })) {
      loaded.methods.push_back(method);
    }
  }
  return true;
}

std::vector<Instrumenter::LoadedClass> Instrumenter::matchingClasses(
    JNIEnv* jni, const std::vector<std::string>& patterns) const {
  std::vector<LoadedClass> matching;
  jint count = 0;
  JvmtiBuffer<jclass> all(jvmti_);
  if (jvmti_->GetLoadedClasses(&count, all.out()) != JVMTI_ERROR_NONE) return matching;
  for (jint i = 0; i < count; i++) {
    LoadedClass loaded{all.get()[i], "", {}};
    JvmtiBuffer<char> signature(jvmti_);
    if (jvmti_->GetClassSignature(loaded.type, signature.out(), nullptr) == JVMTI_ERROR_NONE &&
        signature.get()[0] == 'L') {
      loaded.name = dotted(signature.get() + 1);
      loaded.name.pop_back();
    }
    const auto mayMatch = [&](const std::string& each) {
      return pattern::mayMatchIn(each, loaded.name);
    };
    jboolean isModifiable = JNI_FALSE;
    if (std::any_of(patterns.begin(), patterns.end(), mayMatch) && !isLambdaClass(loaded.name)) {
      jvmti_->IsModifiableClass(loaded.type, &isModifiable);
    }
    if (isModifiable == JNI_TRUE && (!listMethods(loaded, patterns) || !loaded.methods.empty())) {
      matching.push_back(std::move(loaded));
    } else {
      jni->DeleteLocalRef(loaded.type);
    }
  }
  return matching;
}

Instrumenter::Reach Instrumenter::reachOf(JNIEnv* jni, const std::string& pattern) const {
  const LocalFrame locals(jni);
  const std::vector<LoadedClass> classes = matchingClasses(jni, {pattern});
  std::set<std::string> names;
  for (const LoadedClass& loaded : classes) {
    for (const std::string& method : loaded.methods) {
      if (!methods_.wants(method)) names.insert(method);
    }
  }
  return {classes.size(), names.size()};
}

void Instrumenter::setHook(bool isOn) {
  jvmti_->SetEventNotificationMode(isOn ? JVMTI_ENABLE : JVMTI_DISABLE,
                                   JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, nullptr);
}

// A class that the hook gives no probe is its original again.
void Instrumenter::retransform(JNIEnv* jni, const std::vector<LoadedClass>& classes) {
  if (losesParameterNames_ && !classes.empty()) {
    for (const LoadedClass& loaded : classes) classes_.rememberParameterNames(jni, loaded.type);
    isRestoringNames_ = true;
    setHook(true);
  }
  for (size_t first = 0; first < classes.size(); first += kClassesInBatch) {
    const size_t end = std::min(classes.size(), first + kClassesInBatch);
    std::vector<jclass> batch;
    for (size_t i = first; i < end; i++) batch.push_back(classes[i].type);
    const bool isDone = jvmti_->RetransformClasses(static_cast<jint>(batch.size()), batch.data()) ==
                        JVMTI_ERROR_NONE;
    for (size_t i = first; i < end; i++) {
      const LoadedClass& loaded = classes[i];
      // One bad class fails its whole batch.
      const jvmtiError error =
          isDone ? JVMTI_ERROR_NONE : jvmti_->RetransformClasses(1, &loaded.type);
      if (error != JVMTI_ERROR_NONE) {
        methods_.note(loaded.name, "the JVM would not change " + loaded.name + " (JVMTI error " +
                                       std::to_string(error) + ")");
      }
      const std::lock_guard lock(mutex_);
      if (isCatchUpDue_) upToDate_.insert(loaded.name);
    }
  }
  if (isRestoringNames_.exchange(false)) {
    setHook(!patterns_.empty());
    classes_.forgetParameterNames(jni);
  }
}

void Instrumenter::setPatterns(JNIEnv* jni, const std::vector<std::string>& patterns) {
  if (patterns == patterns_) return;
  catchUp(jni);
  for (const std::string& each : patterns) {
    if (!contains(patterns_, each)) changed_.push_back(each);
  }
  for (const std::string& each : patterns_) {
    if (!contains(patterns, each)) changed_.push_back(each);
  }
  patterns_ = patterns;
  methods_.setPatterns(patterns);
  {
    const std::lock_guard lock(mutex_);
    isCatchUpDue_ = true;
  }
  setHook(!patterns.empty());
  const LocalFrame locals(jni);
  retransform(jni, matchingClasses(jni, changed_));
}

void Instrumenter::catchUp(JNIEnv* jni) {
  if (changed_.empty()) return;
  const LocalFrame locals(jni);
  std::vector<LoadedClass> missed = matchingClasses(jni, std::exchange(changed_, {}));
  {
    const std::lock_guard lock(mutex_);
    const auto isUpToDate = [&](const LoadedClass& each) { return upToDate_.count(each.name) > 0; };
    missed.erase(std::remove_if(missed.begin(), missed.end(), isUpToDate), missed.end());
    upToDate_.clear();
    isCatchUpDue_ = false;
  }
  retransform(jni, missed);
}

}  // namespace fleetflame
