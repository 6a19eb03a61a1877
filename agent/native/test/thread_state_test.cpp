#include "sampling/thread_state.h"

#include <string>

#include "events/open_waits.h"
#include "test/check.h"

namespace fleetflame {
namespace {

// The stack is leaf first, as "Class.method" with a space after each.
ThreadState stateOfStack(const std::string& stack, bool isInRequest = false) {
  std::vector<MethodRole> roles;
  for (std::string_view rest = stack; !rest.empty(); rest.remove_prefix(rest.find(' ') + 1)) {
    const std::string_view frame = rest.substr(0, rest.find(' '));
    roles.push_back(roleOf(frame.substr(0, frame.find('.')), frame.substr(frame.find('.') + 1)));
  }
  return stateOfWait(roles, isInRequest);
}

TEST(tellsAnIdleWorkerFromOneThatWaitsInItsWork) {
  const std::string park = "jdk/internal/misc/Unsafe.park ";
  const std::string take = park + "java/util/concurrent/LinkedBlockingQueue.take ";
  const std::string thread = "java/lang/Thread.run ";
  const std::string task = "java/util/concurrent/ThreadPoolExecutor.runWorker " + thread;
  CHECK(stateOfStack(take + "java/util/concurrent/ThreadPoolExecutor.getTask " + task) ==
        ThreadState::kIdle);
  CHECK(stateOfStack(take + "tomcat/TaskQueue.take tomcat/ThreadPoolExecutor.getTask " + thread) ==
        ThreadState::kIdle);
  CHECK(stateOfStack(take + "shop/Mailer.run " + thread) == ThreadState::kIdle);
  CHECK(stateOfStack(take + "shop/Mailer.nextJob shop/Mailer.run " + task) == ThreadState::kIdle);

  CHECK(stateOfStack(take + "shop/Mailer.run " + thread, true) == ThreadState::kLock);
  CHECK(stateOfStack(take + "shop/Order.run " + task) == ThreadState::kLock);
  CHECK(stateOfStack(take + "shop/ConnectionPool.next shop/Order.run " + thread) ==
        ThreadState::kLock);
  CHECK(stateOfStack(park + "java/util/concurrent/FutureTask.get shop/Order.run " + thread) ==
        ThreadState::kLock);
}

TEST(tellsASocketFromItsLock) {
  const std::string caller = "sun/nio/ch/NioSocketImpl.read shop/Order.load ";
  CHECK(stateOfStack("sun/nio/ch/Net.poll " + caller) == ThreadState::kIo);
  CHECK(
      stateOfStack("jdk/internal/misc/Unsafe.park java/util/concurrent/locks/ReentrantLock.lock " +
                   caller) == ThreadState::kLock);
  const std::string select = "sun/nio/ch/EPoll.wait sun/nio/ch/SelectorImpl.lockAndDoSelect ";
  CHECK(stateOfStack(select + "shop/Poller.run ") == ThreadState::kIdle);
  CHECK(stateOfStack(select + "shop/Client.call ", true) == ThreadState::kIo);
}

TEST(anOpenWaitIsCountedOnce) {
  OpenWaits waits;
  std::string name;
  waits.begin(7, kSecond, "shop.Till");
  waits.begin(7 + 4096, 2 * kSecond, "shop.Other");
  CHECK(!waits.isLong(7, kSecond + 1) && waits.isLong(7, 3 * kSecond));
  CHECK(waits.take(7, 3 * kSecond, name) == 2 * kSecond && name == "shop.Till");
  CHECK(waits.take(7 + 4096, 4 * kSecond, name) == 0 && waits.end(7 + 4096) == 0);
  CHECK(waits.end(7) == 3 * kSecond && waits.take(7, 4 * kSecond, name) == 0);
}

}  // namespace
}  // namespace fleetflame
