// The library's entry points and JVMTI callbacks. No exception may leave them for the JVM.

#include <dlfcn.h>
#include <jvmti.h>

#include <atomic>

#include "base/refusal.h"
#include "base/system.h"
#include "hotspot/attach_gate.h"
#include "hotspot/this_jvm.h"
#include "jvmti_support.h"
#include "probes/probes.h"
#include "profiler.h"
#include "sampling/timer_sampler.h"
#include "symbols/java_names.h"
#include "symbols/libraries.h"

extern "C" {
// Other copies of this library, of any release, look this up so as not to start a second agent.
JNIEXPORT std::atomic<int> fleetflame_loaded{0};
}

namespace fleetflame {
namespace {

JavaVM* javaVm = nullptr;
Options* launchOptions = nullptr;
std::atomic<Profiler*> profiler{nullptr};

template <typename Work>
Status reporting(Work work) {
  try {
    work();
    return Status::kSampling;
  } catch (const Refusal& refusal) {
    const bool goesOn = refusal.status() == Status::kAlreadyLoaded;
    warn(std::string(refusal.what()) + (goesOn ? "" : ". This JVM is not profiled"));
    return refusal.status();
  } catch (const std::exception&) {
    return Status::kUnsupported;  // Out of memory, so there is none for a message either.
  }
}

bool anyCopyIsLoaded() {
  bool found = fleetflame_loaded != 0;
  for (const std::string& path : libraryPaths()) {
    void* library = found ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    const auto* loaded = static_cast<std::atomic<int>*>(dlsym(library, "fleetflame_loaded"));
    found = loaded != nullptr && *loaded != 0;
    dlclose(library);
  }
  dlerror();
  return found;
}

void startProfiler(jvmtiEnv* jvmti, JNIEnv* jni, const Options& options, bool attachedLate) {
  const LocalFrame locals(jni);
  profiler = new Profiler(javaVm, jvmti, jni, structsOf(jvmti), options, attachedLate);
  jvmti->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, nullptr);
  profiler.load()->start(jni);
}

// Only the sampler enables these events, so there is one by then.
template <typename Event>
void tellSampler(Event event) {
  reporting([&] { event(profiler.load()->sampler()); });
}

jvmtiEventCallbacks callbacks() {
  jvmtiEventCallbacks on{};
  on.VMInit = [](jvmtiEnv* jvmti, JNIEnv* jni, jthread) {
    if (reporting([&] { startProfiler(jvmti, jni, *launchOptions, false); }) != Status::kSampling) {
      fleetflame_loaded = 0;
    }
  };
  on.VMDeath = [](jvmtiEnv*, JNIEnv*) { profiler.load()->finish(); };
  on.ThreadStart = [](jvmtiEnv*, JNIEnv* jni, jthread thread) {
    tellSampler([&](Sampler& sampler) { sampler.onThreadStart(jni, thread); });
  };
  on.ThreadEnd = [](jvmtiEnv*, JNIEnv*, jthread) {
    tellSampler([](Sampler& sampler) { sampler.onThreadEnd(); });
  };
  on.ClassLoad = [](jvmtiEnv*, JNIEnv*, jthread, jclass) {};
  on.ClassPrepare = [](jvmtiEnv*, JNIEnv*, jthread, jclass loaded) {
    tellSampler([&](Sampler& sampler) { sampler.onClassPrepare(loaded); });
  };
  on.DynamicCodeGenerated = [](jvmtiEnv*, const char* name, const void* start, jint bytes) {
    tellSampler(
        [&](Sampler& sampler) { sampler.onStub(name, reinterpret_cast<uintptr_t>(start), bytes); });
  };
  return on;
}

Status load(JavaVM* vm, const char* optionText, bool attachedLate) {
  return reporting([&] {
    const Options options = parseOptions(optionText != nullptr ? optionText : "");
    if (anyCopyIsLoaded()) {
      throw Refusal(Status::kAlreadyLoaded,
                    "an agent already runs in this JVM, and keeps its options");
    }
    jvmtiEnv* jvmti = nullptr;
    JNIEnv* jni = nullptr;
    if (!attachedLate) {
      vm->GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1);
    } else if (vm->GetEnv(reinterpret_cast<void**>(&jni), JNI_VERSION_1_6) == JNI_OK) {
      jvmti = getLiveJvmti(vm, jni);
    }
    if (jvmti == nullptr) throw Refusal(Status::kUnsupported, "this JVM has no JVMTI");
    javaVm = vm;
    const jvmtiEventCallbacks on = callbacks();
    jvmti->SetEventCallbacks(&on, sizeof(on));
    if (attachedLate) {
      startProfiler(jvmti, jni, options, true);
    } else {
      launchOptions = new Options(options);
      Probes::prepareAtLaunch(vm);
      keepSourceMaps(jvmti);
      if (options.mode != Mode::kSafepoint) TimerSampler::askForFullDebugInfo(structsOf(jvmti));
      jvmti->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, nullptr);
    }
    fleetflame_loaded = 1;
  });
}

}  // namespace
}  // namespace fleetflame

extern "C" JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* options, void* /*reserved*/) {
  fleetflame::load(vm, options, false);
  return JNI_OK;  // Anything else would stop the program.
}

extern "C" JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM* vm, char* options, void* /*reserved*/) {
  return static_cast<jint>(fleetflame::load(vm, options, true));
}
