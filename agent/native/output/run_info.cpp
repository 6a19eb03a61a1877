#include "output/run_info.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/files.h"
#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "jvmti_support.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxTextBytes = 4096;
constexpr size_t kMaxClassPathBytes = 16384;

// The daemon reads these; see docs/spool.md.
constexpr const char* kNamingProperties[] = {"otel.service.name",
                                             "otel.resource.attributes",
                                             "spring.application.name",
                                             "quarkus.application.name",
                                             "micronaut.application.name",
                                             "dd.service",
                                             "elastic.apm.service_name",
                                             "catalina.base",
                                             "jetty.base",
                                             "jboss.server.base.dir"};

std::string environment(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

std::string randomRunId() {
  uint64_t words[2] = {};
  const File source(open("/dev/urandom", O_RDONLY | O_CLOEXEC));
  if (read(source.fd(), words, sizeof(words)) != sizeof(words)) {
    // A bare chroot has no /dev. The load address is random too.
    words[0] = mixHash(clockNanos(CLOCK_REALTIME), getpid());
    words[1] = mixHash(clockNanos(CLOCK_MONOTONIC), reinterpret_cast<uintptr_t>(&randomRunId));
  }
  return toHex(words[0]) + toHex(words[1]);
}

// JVMTI only sees the properties that the VM itself sets, and java.version is not one of them.
std::string javaProperty(JNIEnv* jni, const char* name) {
  const LocalFrame locals(jni);
  const auto failed = [&] { return clearException(jni); };
  jclass system = jni->FindClass("java/lang/System");
  if (failed()) return "";
  jmethodID get =
      jni->GetStaticMethodID(system, "getProperty", "(Ljava/lang/String;)Ljava/lang/String;");
  if (failed()) return "";
  jstring key = jni->NewStringUTF(name);
  if (failed()) return "";
  auto* value = static_cast<jstring>(jni->CallStaticObjectMethod(system, get, key));
  if (failed() || value == nullptr) return "";
  std::string text(jni->GetStringUTFLength(value) + 1, '\0');
  jni->GetStringUTFRegion(value, 0, jni->GetStringLength(value), text.data());
  text.pop_back();
  return text;
}

// The launcher joins the program and its arguments with spaces, and a jar's path may have some.
std::string withoutArguments(const std::string& command, const std::string& classPath) {
  if (!classPath.empty() && startsWith(command + " ", classPath + " ")) return classPath;
  return command.substr(0, command.find(' '));
}

// From an argument `--a.b=`, else the system property `a.b`, else the variable `A_B`.
std::string namingProperty(jvmtiEnv* jvmti, const std::string& command, const char* name) {
  const std::string argument = std::string(" --") + name + "=";
  if (const size_t at = command.rfind(argument); at != std::string::npos) {
    const size_t start = at + argument.size();
    return command.substr(start, command.find(' ', start) - start);
  }
  std::string value = vmProperty(jvmti, name);
  if (!value.empty()) return value;
  std::string variable = name;
  for (char& letter : variable) {
    if (letter == '.') letter = '_';
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return environment(variable.c_str());
}

int64_t processStartTicks() {
  const std::string stat = readSmallFile("/proc/self/stat");
  size_t at = stat.rfind(')');  // Ends field 2, the name, which may hold spaces.
  for (int field = 3; field <= 22 && at != std::string::npos; field++) at = stat.find(' ', at + 1);
  return at == std::string::npos ? 0 : strtoll(stat.c_str() + at, nullptr, 10);
}

int64_t processStartMs(int64_t startTicks) {
  const int64_t now = clockNanos(CLOCK_REALTIME);
  if (startTicks == 0) return now / kMillisecond;
  return (now - clockNanos(CLOCK_BOOTTIME)) / kMillisecond +
         startTicks * 1000 / sysconf(_SC_CLK_TCK);
}

}  // namespace

RunInfo describeRun(jvmtiEnv* jvmti, JNIEnv* jni, bool attachedLate) {
  RunInfo run;
  run.runId = randomRunId();
  run.javaVersion = javaProperty(jni, "java.version");
  run.vmName = vmProperty(jvmti, "java.vm.name");
  run.classPath = vmProperty(jvmti, "java.class.path");
  const std::string command = vmProperty(jvmti, "sun.java.command");
  run.javaCommand = withoutArguments(command, run.classPath);
  for (const char* name : kNamingProperties) {
    const std::string value = namingProperty(jvmti, command, name);
    if (!value.empty()) run.properties[name] = cutText(value, kMaxTextBytes);
  }
  run.attachedLate = attachedLate;
  return run;
}

std::string serviceKey(const RunInfo& run, const Options& options) {
  if (!options.service.empty()) return options.service;
  const std::string name = environment("OTEL_SERVICE_NAME");
  return name.empty() ? run.javaCommand : name;
}

std::string runJson(const RunInfo& run, const Options& options) {
  JsonObject labels;
  for (const auto& [name, value] : options.labels) labels.text(name, value);
  JsonObject properties;
  for (const auto& [name, value] : run.properties) properties.text(name, value);
  struct stat pidNamespace {};
  stat("/proc/self/ns/pid", &pidNamespace);
  const int64_t startTicks = processStartTicks();
  return JsonObject()
      .text("runId", run.runId)
      .number("pid", getpid())
      .number("pidNamespace", static_cast<int64_t>(pidNamespace.st_ino))
      .number("processStartTicks", startTicks)
      .text("bootId", readSmallFile("/proc/sys/kernel/random/boot_id").substr(0, 36))
      .number("jvmStartMs", processStartMs(startTicks))
      .text("agentVersion", FLEETFLAME_VERSION)
      .text("service", options.service)
      .object("labels", labels)
      .text("javaVersion", cutText(run.javaVersion, kMaxTextBytes))
      .text("vmName", cutText(run.vmName, kMaxTextBytes))
      .text("mode", run.mode)
      .text("modeReason", cutText(run.modeReason, kMaxTextBytes))
      .flag("attachedLate", run.attachedLate)
      .flag("controllable", true)
      .number("intervalNanos", options.settings.intervals[kCpu])
      .number("windowNanos", options.windowNanos)
      .text("javaCommand", cutText(run.javaCommand, kMaxTextBytes))
      .text("classPath", cutText(run.classPath, kMaxClassPathBytes))
      .text("workingDirectory", workingDirectory())
      .text("otelServiceName", cutText(environment("OTEL_SERVICE_NAME"), kMaxTextBytes))
      .text("otelResourceAttributes",
            cutText(environment("OTEL_RESOURCE_ATTRIBUTES"), kMaxTextBytes))
      .object("properties", properties)
      .str();
}

}  // namespace fleetflame
