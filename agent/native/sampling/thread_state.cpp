#include "sampling/thread_state.h"

#include <algorithm>
#include <initializer_list>

#include "base/text.h"
#include "hotspot/method.h"

namespace fleetflame {
namespace {

using Role = MethodRole;
using Texts = std::initializer_list<std::string_view>;

// A thread that waits for work does so near its root. These count frames outside the JDK.
constexpr int kMaxWorkerFrames = 4;
constexpr int kMaxEventLoopFrames = 16;
constexpr size_t kMaxKnownMethods = 4096;
constexpr size_t kMaxNameBytes = 160;

// The first rule counts whose two texts are how the class's and the method's names start.
constexpr struct {
  std::string_view className;
  std::string_view method;
  Role role;
} kRules[] = {
    {"jdk/internal/misc/Unsafe", "park", Role::kPark},
    {"sun/misc/Unsafe", "park", Role::kPark},
    {"java/util/concurrent/locks/LockSupport", "parkNanos", Role::kTimedPark},
    {"java/util/concurrent/locks/LockSupport", "parkUntil", Role::kTimedPark},
    {"java/util/concurrent/locks/LockSupport", "", Role::kPlumbing},
    {"java/lang/Object", "wait", Role::kCondition},
    {"java/util/concurrent/locks/AbstractQueuedSynchronizer$Condition", "", Role::kCondition},
    {"java/lang/Thread", "sleep", Role::kSleep},
    {"java/lang/VirtualThread", "sleep", Role::kSleep},
    {"java/lang/VirtualThread", "join", Role::kCondition},
    {"java/lang/VirtualThread", "run", Role::kRunsTask},
    {"java/lang/VirtualThread", "takeVirtualThreadListToUnblock", Role::kNextTask},
    {"java/lang/ref/Reference", "waitFor", Role::kNextTask},
    {"java/lang/ref/ReferenceQueue", "remove", Role::kNextTask},
    {"java/util/concurrent/DelayQueue", "", Role::kNextTask},
    {"java/util/concurrent/ThreadPoolExecutor", "runWorker", Role::kRunsTask},
    {"java/util/concurrent/ForkJoinPool", "runWorker", Role::kRunsTask},
    {"java/util/concurrent/", "", Role::kSynchronizer},
    {"sun/nio/ch/Poller", "poll", Role::kIoPark},
    {"sun/nio/ch/SelectorImpl", "lockAndDoSelect", Role::kSelect},
    {"sun/nio/ch/NioSocketImpl", "accept", Role::kSelect},
    {"sun/nio/ch/ServerSocketChannelImpl", "accept", Role::kSelect},
    {"java/net/ServerSocket", "accept", Role::kSelect},
    {"io/netty/channel/epoll/Native", "epollWait", Role::kSelect},
    {"sun/nio/", "", Role::kIoCall},
    {"java/net/", "", Role::kIoCall},
    {"java/io/File", "", Role::kIoCall},
    {"java/io/RandomAccessFile", "", Role::kIoCall},
    {"java/io/UnixFileSystem", "", Role::kIoCall},
    {"kotlinx/coroutines/scheduling/CoroutineScheduler$Worker", "park", Role::kNextTask},
    {"org/jboss/threads/EnhancedQueueExecutor$PoolThreadNode", "park", Role::kNextTask},
    {"org/apache/catalina/core/StandardServer", "await", Role::kNextTask},
};

bool isAnyOf(std::string_view text, Texts texts) {
  return std::find(texts.begin(), texts.end(), text) != texts.end();
}

bool hasAnyOf(std::string_view text, Texts parts) {
  return std::any_of(parts.begin(), parts.end(), [&](std::string_view part) {
    return text.find(part) != std::string_view::npos;
  });
}

Role roleOfOwn(std::string_view className, std::string_view method) {
  if (startsWith(method, "lambda$")) return Role::kOwnEntry;
  const std::string name = lowerCase(method);
  const std::string_view simpleName = className.substr(className.rfind('/') + 1);
  const bool isPool = hasAnyOf(simpleName, {"Pool", "Connection", "DataSource"}) &&
                      !hasAnyOf(simpleName, {"ThreadPool", "Worker", "Thread"});
  if (isPool || hasAnyOf(name, {"borrow", "acquire", "lease", "checkout", "connection", "pool"}))
    return Role::kOwnPool;
  if (isAnyOf(name, {"run", "main"})) return Role::kOwnEntry;
  return hasAnyOf(name, {"loop", "worker", "consume", "receive", "next", "idle", "dispatch"})
             ? Role::kOwnLoop
             : Role::kOwn;
}

bool isOwn(Role role) {
  return role >= Role::kOwn;
}

// A queue or a condition is how a worker waits for its next task, and also how a request waits for
// a connection. In doubt it is the second, which hides nothing.
bool isWorkerAtRest(const std::vector<Role>& roles) {
  const auto has = [&](Role role) { return std::count(roles.begin(), roles.end(), role) > 0; };
  const auto ownFrames = std::count_if(roles.begin(), roles.end(), isOwn);
  if (ownFrames > kMaxWorkerFrames || has(Role::kOwnPool)) return false;
  const Role caller = *std::find_if(roles.begin(), roles.end(), isOwn);
  return caller == Role::kOwnLoop ||
         (caller == Role::kOwnEntry && ownFrames <= 2 && !has(Role::kRunsTask));
}

}  // namespace

Role roleOf(std::string_view className, std::string_view method) {
  // The JDK's pools, and those of Tomcat, Jetty and Netty, under whatever package they are shaded.
  if ((method == "getTask" && hasAnyOf(className, {"Executor"})) ||
      isAnyOf(method, {"awaitWork", "takeTask", "idleJobPoll", "reservedWait", "waitForTask",
                       "waitForNextTick", "awaitShutdown"})) {
    return Role::kNextTask;
  }
  if (startsWith(className, "java/util/concurrent/") && hasAnyOf(className, {"Queue", "Deque"}) &&
      !hasAnyOf(className, {"locks/", "Delay", "$"}) &&
      (startsWith(method, "take") || startsWith(method, "poll"))) {
    return Role::kQueue;
  }
  for (const auto& rule : kRules) {
    if (startsWith(className, rule.className) && startsWith(method, rule.method)) return rule.role;
  }
  if (startsWith(className, "java/") || startsWith(className, "jdk/") ||
      startsWith(className, "sun/")) {
    return Role::kPlumbing;
  }
  return hasAnyOf(className, {"$$Lambda"}) ? Role::kOwnLambda : roleOfOwn(className, method);
}

bool isWaitingCall(Role leaf) {
  return leaf >= Role::kIoCall && leaf <= Role::kNextTask && leaf != Role::kSynchronizer;
}

ThreadState stateOfWait(const std::vector<Role>& roles, bool isInRequest) {
  Role way = roles.empty() || roles.front() != Role::kIoCall ? Role::kPark : Role::kIoPark;
  int ownFrames = 0;
  for (const Role role : roles) {
    // A pool may have a queue of its own between it and the JDK's.
    if (role == Role::kNextTask && ownFrames <= 2 && !isInRequest) return ThreadState::kIdle;
    if (isOwn(role)) ownFrames++;
    if (ownFrames == 0 && role < Role::kNextTask) way = std::max(way, role);
  }
  // With only the JDK in its stack, it is one of the JDK's own threads.
  const bool hasOwnLambda = std::count(roles.begin(), roles.end(), Role::kOwnLambda) > 0;
  if (ownFrames == 0 && !hasOwnLambda && !isInRequest) return ThreadState::kIdle;
  switch (way) {
    case Role::kSelect:
      return ownFrames <= kMaxEventLoopFrames && !isInRequest ? ThreadState::kIdle
                                                              : ThreadState::kIo;
    case Role::kIoPark:
      return ThreadState::kIo;
    case Role::kSleep:
    case Role::kTimedPark:
      return ThreadState::kSleep;
    case Role::kQueue:
    case Role::kCondition:
      return !isInRequest && ownFrames > 0 && isWorkerAtRest(roles) ? ThreadState::kIdle
                                                                    : ThreadState::kLock;
    default:
      return ThreadState::kLock;
  }
}

Role WaitClassifier::roleOfFrame(const Frame& frame, WalkScope& scope) {
  // What is behind a failed walk may be the application's.
  if (frame.type != Frame::Type::kJava)
    return frame.is(marker::kVirtualThread) ? Role::kPlumbing : Role::kOwn;
  if (const auto found = known_.find(frame.id); found != known_.end()) return found->second;
  char texts[2][kMaxNameBytes];
  std::string_view names[2];
  const bool isRead = scope.guarded([&] {
    const Method method = Method::ofFrame(layout_, frame.id);
    const Symbol symbols[] = {method.className(), method.name()};
    for (size_t which = 0; which < 2; which++) {
      names[which] = {texts[which], std::min(symbols[which].length(), kMaxNameBytes)};
      for (size_t i = 0; i < names[which].size(); i++)
        texts[which][i] = peek<char>(symbols[which].bytes() + i);
    }
    return true;
  });
  if (!isRead) return Role::kOwn;
  if (known_.size() == kMaxKnownMethods) known_.clear();
  return known_[frame.id] = roleOf(names[0], names[1]);
}

ThreadState WaitClassifier::stateOf(const FrameBuffer& frames, WalkScope& scope, bool isInRequest) {
  roles_.clear();
  // Past that many, the rest of the stack changes nothing.
  for (int i = 0, ownFrames = 0; i < frames.depth() && ownFrames <= kMaxEventLoopFrames; i++) {
    roles_.push_back(roleOfFrame(frames.data()[i], scope));
    if (isOwn(roles_.back())) ownFrames++;
  }
  return stateOfWait(roles_, isInRequest);
}

}  // namespace fleetflame
