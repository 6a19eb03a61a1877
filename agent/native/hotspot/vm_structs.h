#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace fleetflame {

// The tables in which HotSpot describes its own C++ types to debuggers.
class VmStructs {
 public:
  static constexpr int kAbsent = -1;

  // `anyVmFunction` picks the library. All lookups fail if it is not HotSpot.
  explicit VmStructs(const void* anyVmFunction);

  void* symbol(const char* name) const;

  // Fields move between types from one JDK to the next, so each lookup takes alternatives, such as
  // {"nmethod::_method", "CompiledMethod::_method"}.
  int offset(std::initializer_list<std::string_view> fields) const;
  uintptr_t address(std::initializer_list<std::string_view> staticFields) const;  // 0 if absent.
  int size(std::string_view type) const;

  // Where a -XX flag's value lives, or 0. With `onlyIfDefault`, also 0 if someone has set it.
  uintptr_t flag(std::string_view name, bool onlyIfDefault = false) const;

 private:
  uintptr_t variable(const char* name) const;
  uintptr_t findField(std::initializer_list<std::string_view> fields) const;

  void* library_ = nullptr;
};

}  // namespace fleetflame
