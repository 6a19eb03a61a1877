#pragma once

#include <atomic>
#include <cstdint>

#include "hooks/imports.h"

namespace fleetflame {

// Stands between one of the JDK's libraries and a function that it imports. No class or compiled
// code changes. It is never undone: another tool may have put its own function in front since.
class ImportHook {
 public:
  // Does nothing the second time. Throws a Refusal.
  void install(const char* library, const char* name, uintptr_t replacement);

  // False once something else has put its own function there.
  bool isInPlace() const { return leadsTo(slot_, replacement_); }

  // What the replacement must call.
  template <typename Function>
  Function original() const {
    return reinterpret_cast<Function>(original_.load());
  }

 private:
  const uintptr_t* slot_ = nullptr;
  uintptr_t replacement_ = 0;
  std::atomic<uintptr_t> original_{0};
};

}  // namespace fleetflame
