#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "base/text.h"
#include "output/function.h"

namespace fleetflame {

// The names that the JVM announces for the code it generates, other than compiled methods.
class StubNames {
 public:
  void add(std::string_view name, uintptr_t start, uintptr_t bytes) {
    // Adapters are named for their signatures, which would make thousands of functions of one.
    if (startsWith(name, "I2C/C2I")) name = "I2C/C2I adapters";
    const std::lock_guard<std::mutex> lock(mutex_);
    if (stubs_.size() < kMaxStubs) stubs_[start] = {start + bytes, std::string(cutText(name, 96))};
  }

  Function describe(uintptr_t pc) {
    const std::lock_guard<std::mutex> lock(mutex_);
    auto stub = stubs_.upper_bound(pc);
    const bool isKnown = stub != stubs_.begin() && pc < (--stub)->second.end;
    return {FrameKind::kJvm, isKnown ? stub->second.name : "generated code", "", {}};
  }

 private:
  static constexpr size_t kMaxStubs = 32768;

  struct Stub {
    uintptr_t end;
    std::string name;
  };

  std::mutex mutex_;
  std::map<uintptr_t, Stub> stubs_;
};

}  // namespace fleetflame
