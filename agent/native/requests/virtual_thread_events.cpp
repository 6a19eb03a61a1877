#include "requests/virtual_thread_events.h"

#include <cstdarg>
#include <cstring>

#include "jvmti_support.h"
#include "requests/thread_contexts.h"

namespace fleetflame {
namespace {

// can_support_virtual_threads, which the headers of JDKs before 19 do not name.
constexpr unsigned kVirtualThreadsCapabilityBit = 44;

jfieldID threadIdField = nullptr;

// The arguments are a JNIEnv and the virtual thread.
template <void (*handle)(int64_t)>
void JNICALL onEvent(jvmtiEnv* jvmti, ...) {  // NOLINT(cert-dcl50-cpp)
  va_list arguments;
  va_start(arguments, jvmti);
  JNIEnv* jni = va_arg(arguments, JNIEnv*);
  jthread thread = va_arg(arguments, jthread);
  va_end(arguments);
  handle(jni->GetLongField(thread, threadIdField));
}

}  // namespace

VirtualThreadEvents::VirtualThreadEvents(JavaVM* vm, JNIEnv* jni) : vm_(vm) {
  // Asking for a member that is missing would throw, so the JNI version tells.
  constexpr jint kJni19 = 0x130000;
  hasVirtualThreads_ = jni->GetVersion() >= kJni19;
  if (!hasVirtualThreads_) return;
  const LocalFrame locals(jni);
  jclass thread = jni->FindClass("java/lang/Thread");
  if (clearException(jni)) return;
  threadIdField = jni->GetFieldID(thread, "tid", "J");
  clearException(jni);
}

void VirtualThreadEvents::findEvents() {
  if (threadIdField == nullptr ||
      vm_->GetEnv(reinterpret_cast<void**>(&jvmti_), JVMTI_VERSION_1_1) != JNI_OK) {
    return;
  }
  jvmtiCapabilities wanted{};
  reinterpret_cast<unsigned char*>(&wanted)[kVirtualThreadsCapabilityBit / 8] =
      1U << (kVirtualThreadsCapabilityBit % 8);
  if (jvmti_->AddCapabilities(&wanted) != JVMTI_ERROR_NONE) return;
  jint count = 0;
  JvmtiBuffer<jvmtiExtensionEventInfo> all(jvmti_);
  if (jvmti_->GetExtensionEvents(&count, all.out()) != JVMTI_ERROR_NONE) return;
  for (jint i = 0; i < count; i++) {
    const jvmtiExtensionEventInfo& event = all.get()[i];
    const JvmtiBuffer<char> id(jvmti_, event.id);
    const JvmtiBuffer<char> description(jvmti_, event.short_description);
    const JvmtiBuffer<jvmtiParamInfo> parameters(jvmti_, event.params);
    for (jint each = 0; each < event.param_count; each++)
      jvmti_->Deallocate(reinterpret_cast<unsigned char*>(event.params[each].name));
    if (strcmp(event.id, "com.sun.hotspot.events.VirtualThreadMount") == 0)
      events_.push_back({event.extension_event_index, onEvent<onVirtualThreadMount>});
    if (strcmp(event.id, "com.sun.hotspot.events.VirtualThreadUnmount") == 0)
      events_.push_back({event.extension_event_index, onEvent<onVirtualThreadUnmount>});
  }
}

bool VirtualThreadEvents::setEnabled(bool isEnabled) {
  if (!hasVirtualThreads_) return true;
  if (jvmti_ == nullptr) findEvents();
  if (events_.size() != 2) return false;
  bool isDone = true;
  for (const Event& event : events_) {
    isDone &= jvmti_->SetExtensionEventCallback(
                  event.index, isEnabled ? event.callback : nullptr) == JVMTI_ERROR_NONE &&
              jvmti_->SetEventNotificationMode(isEnabled ? JVMTI_ENABLE : JVMTI_DISABLE,
                                               static_cast<jvmtiEvent>(event.index),
                                               nullptr) == JVMTI_ERROR_NONE;
  }
  return isDone;
}

}  // namespace fleetflame
