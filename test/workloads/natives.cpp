// The native methods of Natives.java.

#include <dlfcn.h>
#include <jvmti.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <thread>

namespace fixture {

std::atomic<int> signalsSeen{0};
int* volatile nowhere = nullptr;

[[gnu::noinline]] uint64_t churn(int steps) {
  volatile uint64_t state = 1;
  while (steps-- > 0) state = state * 31 + 7;
  return state;
}

int64_t nanosOf(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

void* plainThread(void* cpuMillis) {
  pthread_setname_np(pthread_self(), "plain");
  while (nanosOf(CLOCK_THREAD_CPUTIME_ID) / 1000000 < *static_cast<jint*>(cpuMillis)) churn(100000);
  return nullptr;
}

void fault() {
  *nowhere = 1;
}

void redirect(void* function, void (*target)()) {
  const auto page = static_cast<uintptr_t>(getpagesize());
  mprotect(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(function) & -page), 2 * page,
           PROT_READ | PROT_WRITE | PROT_EXEC);
#if defined(__x86_64__)
  const uint8_t jump[] = {0xff, 0x25, 0, 0, 0, 0};  // jmp [rip]
#else
  const uint32_t jump[] = {0x58000050, 0xd61f0200};  // ldr x16, 8; br x16
#endif
  char* code = static_cast<char*>(function);
  memcpy(code, jump, sizeof(jump));
  memcpy(code + sizeof(jump), &target, sizeof(target));
  __builtin___clear_cache(code, code + 16);
}

void onInterruption(int /*signal*/) {
  const int64_t end = nanosOf(CLOCK_THREAD_CPUTIME_ID) + 40000000;
  if (++signalsSeen != 20) return;
  while (nanosOf(CLOCK_THREAD_CPUTIME_ID) < end) churn(100000);
}

int interrupter = 0;  // A timer, made by system calls: old C libraries need librt for them.

JNIInvokeInterface_ stallingFunctions;
const JNIInvokeInterface_* plainFunctions = nullptr;
std::atomic<bool> stallsAttaches{false};

jint attachSlowly(JavaVM* vm, void** jni, void* arguments) {
  while (stallsAttaches && __atomic_load_n(&vm->functions, __ATOMIC_SEQ_CST) != &stallingFunctions)
    usleep(1000);
  return plainFunctions->AttachCurrentThreadAsDaemon(vm, jni, arguments);
}

jvmtiEnv* redefiner(JNIEnv* jni) {
  JavaVM* vm = nullptr;
  jvmtiEnv* jvmti = nullptr;
  jni->GetJavaVM(&vm);
  // An exiting JVM gives out no more environments.
  if (vm->GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1) != JNI_OK) return nullptr;
  jvmtiCapabilities wanted{};
  wanted.can_redefine_classes = 1;
  jvmti->AddCapabilities(&wanted);
  return jvmti;
}

constexpr int kBlockBytes = 4096;

[[gnu::noinline]] void allocate(int bytes, bool keeps) {
  static const std::string text(kBlockBytes - 1, 'x');
  for (int i = 0; i < bytes / kBlockBytes; i++) {
    void* volatile block = nullptr;
    void* aligned = nullptr;
    const int way = i % 7;
    if (way == 0) block = malloc(kBlockBytes);
    if (way == 1) block = calloc(kBlockBytes / 8, 8);
    if (way == 2) block = realloc(block = malloc(4L * kBlockBytes), kBlockBytes);
    if (way == 3) block = aligned_alloc(64, kBlockBytes);
    if (way == 4 && posix_memalign(&aligned, 64, kBlockBytes) == 0) block = aligned;
    if (way == 5) block = strdup(text.c_str());
    if (way == 6) block = new char[kBlockBytes];
    if (!keeps) way == 6 ? delete[] static_cast<char*>(block) : free(block);
  }
}

void allocateBriefly() {
  allocate(64 * kBlockBytes, false);
}

void* allocateToTheEnd(void* key) {
  pthread_setspecific(*static_cast<pthread_key_t*>(key), key);
  raise(SIGRTMAX - 5);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  allocateBriefly();
  pthread_sigmask(SIG_BLOCK, nullptr, &all);
  if (sigismember(&all, SIGSEGV) != 1) abort();
  return nullptr;
}

}  // namespace fixture

extern "C" {

JNIEXPORT jlong Java_Natives_spin(JNIEnv*, jclass, jint steps) {
  return static_cast<jlong>(fixture::churn(steps) >> 1U);
}

JNIEXPORT void Java_Natives_callBack(JNIEnv* jni, jclass, jobject task) {
  jni->CallVoidMethod(task, jni->GetMethodID(jni->GetObjectClass(task), "run", "()V"));
}

JNIEXPORT void Java_Natives_callBackInAttachedThread(JNIEnv* jni, jclass, jobject task) {
  JavaVM* vm = nullptr;
  jni->GetJavaVM(&vm);
  jobject shared = jni->NewGlobalRef(task);
  std::thread([&] {
    JNIEnv* own = nullptr;
    if (vm->AttachCurrentThread(reinterpret_cast<void**>(&own), nullptr) != JNI_OK) return;
    Java_Natives_callBack(own, nullptr, shared);
    vm->DetachCurrentThread();
  }).join();
  jni->DeleteGlobalRef(shared);
}

JNIEXPORT void Java_Natives_keepAttaching(JNIEnv* jni, jclass, jobject task) {
  JavaVM* vm = nullptr;
  jni->GetJavaVM(&vm);
  std::thread([vm, shared = jni->NewGlobalRef(task)] {
    JNIEnv* own = nullptr;
    while (vm->AttachCurrentThreadAsDaemon(reinterpret_cast<void**>(&own), nullptr) == JNI_OK) {
      Java_Natives_callBack(own, nullptr, shared);
      vm->DetachCurrentThread();
    }
  }).detach();
}

JNIEXPORT void Java_Natives_stallAttaches(JNIEnv* jni, jclass, jboolean isOn) {
  JavaVM* vm = nullptr;
  jni->GetJavaVM(&vm);
  fixture::stallsAttaches = isOn != 0;
  if (isOn == 0) return;
  fixture::plainFunctions = vm->functions;
  fixture::stallingFunctions = *vm->functions;
  fixture::stallingFunctions.AttachCurrentThreadAsDaemon = fixture::attachSlowly;
  vm->functions = &fixture::stallingFunctions;
}

JNIEXPORT void Java_Natives_startInterruptions(JNIEnv*, jclass) {
  signal(SIGUSR1, fixture::onInterruption);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGUSR1;
  event._sigev_un._tid = static_cast<pid_t>(syscall(SYS_gettid));
  syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &fixture::interrupter);
  const itimerspec everyMillisecond{{0, 1000000}, {0, 1000000}};
  syscall(SYS_timer_settime, fixture::interrupter, 0, &everyMillisecond, nullptr);
}

JNIEXPORT void Java_Natives_stopInterruptions(JNIEnv*, jclass) {
  syscall(SYS_timer_delete, fixture::interrupter);
}

JNIEXPORT void Java_Natives_redefine(JNIEnv* jni, jclass, jclass type, jbyteArray classFile) {
  static jvmtiEnv* const jvmti = fixture::redefiner(jni);
  if (jvmti == nullptr) return;
  jbyte* bytes = jni->GetByteArrayElements(classFile, nullptr);
  const jvmtiClassDefinition definition{type, jni->GetArrayLength(classFile),
                                        reinterpret_cast<unsigned char*>(bytes)};
  const jvmtiError error = jvmti->RedefineClasses(1, &definition);
  jni->ReleaseByteArrayElements(classFile, bytes, JNI_ABORT);
  if (error != JVMTI_ERROR_NONE && error != JVMTI_ERROR_WRONG_PHASE) {
    jni->ThrowNew(jni->FindClass("java/lang/IllegalStateException"), "redefinition failed");
  }
}

JNIEXPORT void Java_Natives_spinInPlainThread(JNIEnv*, jclass, jint cpuMillis) {
  pthread_t thread{};
  pthread_create(&thread, nullptr, fixture::plainThread, &cpuMillis);
  pthread_join(thread, nullptr);
}

JNIEXPORT jboolean Java_Natives_poll(JNIEnv*, jclass, jint millis) {
  return poll(nullptr, 0, millis) == 0 ? JNI_TRUE : JNI_FALSE;
}

JNIEXPORT void Java_Natives_allocate(JNIEnv*, jclass, jint bytes, jboolean keeps) {
  fixture::allocate(bytes, keeps != 0);
}

JNIEXPORT void Java_Natives_allocateAtBadMoments(JNIEnv*, jclass) {
  signal(SIGRTMAX - 5, [](int) { fixture::allocateBriefly(); });
  pthread_key_t key{};
  pthread_key_create(&key, [](void*) { fixture::allocateBriefly(); });
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 10);
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, fixture::allocateToTheEnd, &key) == 0)
    pthread_join(thread, nullptr);
  pthread_key_delete(key);

  const pid_t child = fork();
  if (child == 0) {
    fixture::allocateBriefly();
    _exit(0);
  }
  int status = 0;
  if (child > 0 && waitpid(child, &status, 0) == child && status != 0) abort();
}

JNIEXPORT void Java_Natives_loadAndUnload(JNIEnv* jni, jclass, jstring path) {
  const char* text = jni->GetStringUTFChars(path, nullptr);
  void* library = dlopen(text, RTLD_LAZY);
  jni->ReleaseStringUTFChars(path, text);
  if (library == nullptr) abort();
  usleep(1000);
  dlclose(library);
}

JNIEXPORT jlong Java_Natives_processCpuNanos(JNIEnv*, jclass) {
  return fixture::nanosOf(CLOCK_PROCESS_CPUTIME_ID);
}

JNIEXPORT void Java_Natives_breakAsyncGetCallTrace(JNIEnv*, jclass, jboolean byAbort) {
  fixture::redirect(dlsym(RTLD_DEFAULT, "AsyncGetCallTrace"),
                    byAbort != 0 ? abort : fixture::fault);
}

JNIEXPORT void Java_Natives_crash(JNIEnv*, jclass) {
  fixture::fault();
}

JNIEXPORT void Java_Natives_takeSignal(JNIEnv*, jclass, jint number) {
  signal(number, [](int) { fixture::signalsSeen++; });
}

JNIEXPORT jboolean Java_Natives_stillHasSignal(JNIEnv*, jclass, jint number) {
  const int before = fixture::signalsSeen;
  raise(number);
  return fixture::signalsSeen > before ? JNI_TRUE : JNI_FALSE;
}
}
