#include "output/exit_watch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/refusal.h"
#include "base/system.h"
#include "hooks/import_hook.h"
#include "jvmti_support.h"

namespace fleetflame::exit_watch {
namespace {

constexpr int kOutOfMemoryStatus = 3;  // That of -XX:+ExitOnOutOfMemoryError.
constexpr int64_t kRecentNanos = 60 * kSecond;

// The causes are those of profile/exit-causes.ts.
constexpr std::string_view kOutOfMemory = R"({"cause":"out_of_memory"})";
constexpr std::string_view kOutOfNativeMemory = R"({"cause":"out_of_native_memory"})";
constexpr std::string_view kAfterOutOfMemory = R"({"cause":"exited_after_out_of_memory"})";
constexpr std::string_view kCrashed = R"({"cause":"crashed"})";
constexpr std::string_view kAfterException = R"({"cause":"exited_after_exception"})";
constexpr std::string_view kStopped = R"({"cause":"stopped"})";
constexpr std::string_view kExited = R"({"cause":"exited"})";

// All is prepared at the start: a dying JVM may be in a signal handler, or have no memory left.
struct Watched {
  std::string exitPath;
  std::vector<std::string> crashLogPaths;
  long pid;
  time_t startSeconds;
  bool exitsOnOutOfMemory;
};

std::atomic<const Watched*> watched{nullptr};
std::atomic<int64_t> mainFailedAt{0};
std::atomic<bool> isMainOutOfMemory{false};
int mainTid = 0;
jclass outOfMemoryError = nullptr;
jint (*originalDetach)(JavaVM*) = nullptr;
std::atomic<bool> isNoted{false};
ImportHook exitHook;
ImportHook quickExitHook;
ImportHook abortHook;

// Null in a child that the JVM has forked, and for all but the first caller.
const Watched* claim() {
  const Watched* jvm = watched;
  return jvm != nullptr && syscall(SYS_getpid) == jvm->pid && !isNoted.exchange(true) ? jvm
                                                                                      : nullptr;
}

void note(const Watched& jvm, std::string_view json) {
  const File file(open(jvm.exitPath.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  [[maybe_unused]] const ssize_t written = write(file.fd(), json.data(), json.size());
}

// What the head of this JVM's crash log says, or nothing if it has written none.
std::string_view causeInCrashLog(const Watched& jvm) {
  static char head[2048];  // Not on the stack, which may have overflowed.
  for (const std::string& path : jvm.crashLogPaths) {
    const File file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat status {};
    // In a container, an earlier JVM had the same pid.
    if (fstat(file.fd(), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_mtime < jvm.startSeconds) {
      continue;
    }
    const std::string_view text(head, std::max<ssize_t>(read(file.fd(), head, sizeof(head)), 0));
    const auto says = [&](std::string_view words) { return text.find(words) != text.npos; };
    if (says("fatal error: OutOfMemory encountered")) return kOutOfMemory;
    if (says("There is insufficient memory for the Java Runtime")) return kOutOfNativeMemory;
    if (says("A fatal error has been detected")) return kCrashed;
  }
  return {};
}

void noteExit(int status) {
  const Watched* jvm = claim();
  if (jvm == nullptr) return;
  // With -XX:-CreateCoredumpOnCrash, a crash ends in an exit.
  std::string_view cause = causeInCrashLog(*jvm);
  if (cause.empty() && jvm->exitsOnOutOfMemory && status == kOutOfMemoryStatus)
    cause = kOutOfMemory;
  if (!cause.empty()) note(*jvm, cause);
}

void onExit(int status) {
  noteExit(status);
  exitHook.original<void (*)(int)>()(status);
}

void onQuickExit(int status) {
  noteExit(status);
  quickExitHook.original<void (*)(int)>()(status);
}

void onAbort() {
  onFatalSignal();
  abortHook.original<void (*)()>()();
}

// The JDK shuts down on a thread that is named for the signal, such as "SIGTERM handler".
bool isOnSignalThread(jvmtiEnv* jvmti, JNIEnv* jni) {
  try {
    const std::string name = threadName(jvmti, jni, nullptr);
    return name == "SIGTERM handler" || name == "SIGINT handler" || name == "SIGHUP handler";
  } catch (const std::bad_alloc&) {
    return false;
  }
}

// The launcher detaches the main thread with its exception still pending. JVMTI's ResourceExhausted
// would tell of every OutOfMemoryError, but the JVM prints a line whenever it posts that.
jint onDetach(JavaVM* vm) {
  JNIEnv* jni = nullptr;
  if (currentTid() == mainTid &&
      vm->GetEnv(reinterpret_cast<void**>(&jni), JNI_VERSION_1_6) == JNI_OK &&
      jni->ExceptionCheck() == JNI_TRUE) {
    jthrowable failure = jni->ExceptionOccurred();
    jni->ExceptionClear();
    isMainOutOfMemory = jni->IsInstanceOf(failure, outOfMemoryError) == JNI_TRUE;
    mainFailedAt = clockNanos(CLOCK_MONOTONIC);
    jni->Throw(failure);
  }
  return originalDetach(vm);
}

// Where HotSpot tries to write one, in its order.
std::vector<std::string> crashLogPathsOf(const VmStructs& vm) {
  const std::string pid = std::to_string(getpid());
  const std::string usual = "hs_err_pid" + pid + ".log";
  const uintptr_t flag = vm.flag("ErrorFile");
  const char* pattern = flag == 0 ? nullptr : peek<const char*>(flag);
  std::string chosen;
  for (const char* at = pattern; at != nullptr && *at != '\0'; at++) {
    const bool isCode = at[0] == '%' && (at[1] == 'p' || at[1] == '%');
    chosen += isCode && *++at == 'p' ? pid : std::string(1, *at);
  }
  return {chosen, usual, "/tmp/" + usual};
}

}  // namespace

void start(const VmStructs& vm, const std::string& runFolder) {
  const uintptr_t exitFlag = vm.flag("ExitOnOutOfMemoryError");
  watched = new Watched{runFolder + "/exit.json", crashLogPathsOf(vm), getpid(),
                        clockNanos(CLOCK_REALTIME_COARSE) / kSecond,
                        exitFlag != 0 && peek<bool>(exitFlag)};
  try {
    abortHook.install("libjvm.so", "abort", reinterpret_cast<uintptr_t>(onAbort));
    exitHook.install("libjvm.so", "exit", reinterpret_cast<uintptr_t>(onExit));
    quickExitHook.install("libjvm.so", "_exit", reinterpret_cast<uintptr_t>(onQuickExit));
  } catch (const Refusal&) {
    // Such an end then leaves no trace, and is reported as that.
  }
}

void watchMainThread(JavaVM* vm, JNIEnv* jni) {
  jclass type = jni->FindClass("java/lang/OutOfMemoryError");
  if (clearException(jni)) return;
  outOfMemoryError = static_cast<jclass>(jni->NewGlobalRef(type));
  if (outOfMemoryError == nullptr || originalDetach != nullptr) return;
  static JNIInvokeInterface_ functions;
  functions = *vm->functions;
  mainTid = currentTid();
  originalDetach = std::exchange(functions.DetachCurrentThread, onDetach);
  vm->functions = &functions;
}

void onShutdown(jvmtiEnv* jvmti, JNIEnv* jni) {
  const Watched* jvm = claim();
  if (jvm == nullptr) return;
  const int64_t at = mainFailedAt;
  if (at != 0 && clockNanos(CLOCK_MONOTONIC) - at < kRecentNanos)
    return note(*jvm, isMainOutOfMemory ? kAfterOutOfMemory : kAfterException);
  note(*jvm, isOnSignalThread(jvmti, jni) ? kStopped : kExited);
}

void onFatalSignal() {
  const Watched* jvm = claim();
  if (jvm == nullptr) return;
  const std::string_view cause = causeInCrashLog(*jvm);
  note(*jvm, cause.empty() ? kCrashed : cause);
}

}  // namespace fleetflame::exit_watch
