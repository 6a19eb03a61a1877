// The native methods of fleetflame.internal.Agent, in agent/java. The JVM looks for them in its
// agents' libraries, whatever loader the class is in, so nothing is registered or loaded for them.
// Applications carry their own copies of that class: these only ever gain new methods.

#include <jni.h>

#include <exception>
#include <string>

#include "base/clock.h"
#include "base/text.h"
#include "requests/requests.h"
#include "requests/thread_contexts.h"

using fleetflame::Requests;

extern "C" {

// The other methods are called only after this has once been true, so there are Requests by then.
JNIEXPORT jboolean JNICALL Java_fleetflame_internal_Agent_isSampling(JNIEnv* /*jni*/,
                                                                     jclass /*agent*/) try {
  Requests* requests = Requests::running();
  return requests != nullptr && requests->isOn() ? JNI_TRUE : JNI_FALSE;
} catch (const std::exception&) {
  return JNI_FALSE;
}

JNIEXPORT jint JNICALL Java_fleetflame_internal_Agent_numberEndpoint(JNIEnv* jni, jclass /*agent*/,
                                                                     jstring name) try {
  // One more than can be kept, so that the cut never falls inside a pair of surrogates.
  const jsize length =
      std::min<jsize>(jni->GetStringLength(name), fleetflame::EndpointTable::kMaxNameBytes + 1);
  std::string text(size_t{3} * length + 1, '\0');
  jni->GetStringUTFRegion(name, 0, length, text.data());
  return static_cast<jint>(
      Requests::running()->endpoints().idOf(fleetflame::fromModifiedUtf8(text.c_str())));
} catch (const std::exception&) {
  return fleetflame::EndpointTable::kRest;
}

JNIEXPORT jlong JNICALL Java_fleetflame_internal_Agent_openRequest(JNIEnv* /*jni*/,
                                                                   jclass /*agent*/,
                                                                   jlong traceHigh, jlong traceLow,
                                                                   jlong span, jboolean isSampled) {
  const fleetflame::SpanIds ids{static_cast<uint64_t>(traceHigh), static_cast<uint64_t>(traceLow),
                                static_cast<uint64_t>(span)};
  return static_cast<jlong>(Requests::running()->open(
      {ids, 0, fleetflame::clockNanos(CLOCK_MONOTONIC), isSampled != JNI_FALSE}));
}

JNIEXPORT jlong JNICALL Java_fleetflame_internal_Agent_openSpan(JNIEnv* /*jni*/, jclass /*agent*/,
                                                                jlong request, jlong span) {
  if (request == 0) return 0;
  return static_cast<jlong>(
      Requests::running()->open({{0, 0, static_cast<uint64_t>(span)},
                                 static_cast<uint64_t>(request),
                                 fleetflame::clockNanos(CLOCK_MONOTONIC_COARSE),
                                 true}));
}

JNIEXPORT void JNICALL Java_fleetflame_internal_Agent_end(JNIEnv* /*jni*/, jclass /*agent*/,
                                                          jlong context, jint endpoint, jlong nanos,
                                                          jboolean hasFailed) {
  Requests::running()->end(context, endpoint, std::max<jlong>(nanos, 0), hasFailed != JNI_FALSE);
}

JNIEXPORT void JNICALL Java_fleetflame_internal_Agent_nameOpenRequestsWith(JNIEnv* jni,
                                                                           jclass /*agent*/,
                                                                           jobject namer) {
  Requests::running()->setNamer(jni, namer);
}

JNIEXPORT jlong JNICALL Java_fleetflame_internal_Agent_switchTo(JNIEnv* /*jni*/, jclass /*agent*/,
                                                                jlong context) {
  return static_cast<jlong>(fleetflame::setCurrentContext(context));
}
}
