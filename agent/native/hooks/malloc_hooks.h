#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>

namespace fleetflame {

// Hears of blocks from any thread at any moment: under the JVM's locks and the loader's, before a
// thread has attached and while it ends, in a signal handler, and in the child of a fork. So it
// must not lock, allocate, wait, change errno, use a thread_local or call the JVM.
class MallocListener {
 public:
  virtual ~MallocListener() = default;
  // Called once the allocator has given the block, and before it gets it back.
  virtual void onAllocation(uintptr_t block, size_t bytes) noexcept = 0;
  virtual void onRelease(uintptr_t block) noexcept = 0;
  // Java has loaded a library, and is about to call it. This one may allocate.
  virtual void onLibraryLoaded() = 0;
};

// Redirects each library's imports of malloc and its kin, for good. An import is redirected only
// if it leads to the very function that its hook calls, so no block ever changes allocators.
// There is one, which the agent's thread uses.
class MallocHooks {
 public:
  // Changes nothing. Throws a Refusal unless the process uses an allocator that we know.
  MallocHooks();

  // Throws a Refusal.
  void start(MallocListener& listener);
  // From now on the hooks only pass their calls on.
  void stop();

  // Call about once a second, to find libraries that native code has loaded.
  void keepUp();

  // False once another tool has put its own functions in the JVM's imports.
  bool areInPlace() const;

  // Libraries with another allocator, whose blocks are not seen.
  const std::set<std::string>& leftOut() const { return leftOut_; }

 private:
  void hookAll();
  void hookAndNote(const std::string& path, std::set<std::string>& global);

  uint64_t libraryChanges_ = 0;
  std::set<std::string> undecided_;
  std::set<std::string> leftOut_;
  const uintptr_t* jvmsFree_ = nullptr;
};

}  // namespace fleetflame
