#pragma once

#include <link.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace fleetflame {

// A word in which a library keeps the address of a function, by whose name the loader filled it.
struct Import {
  std::string_view name;
  uintptr_t* slot;
  uintptr_t target;  // What it held when it was found.
  bool isUnbound;    // The loader would fill it at the first call.
  bool isVariable;   // It is part of the library's data, which its own code may set.
};

// The imports of one loaded library, which stays loaded for as long as this lives. It calls the
// loader, so the thread must hold no lock that a library's constructor could want.
class Imports {
 public:
  // Waits for a load that is under way. A library that has gone has no imports.
  explicit Imports(const std::string& path);
  ~Imports();
  Imports(const Imports&) = delete;
  Imports& operator=(const Imports&) = delete;

  void forEach(const std::function<void(const Import&)>& visit) const;

  // The names of the libraries that it was linked against.
  std::vector<std::string> dependencies() const;

  // What the library and its own dependencies define by this name, or 0.
  uintptr_t ownDefinition(const char* name) const;

  bool holds(uintptr_t address) const { return segmentAt(address) != nullptr; }

  // Returns false, and changes nothing, if the slot has changed since or cannot be written.
  bool redirect(const Import& import, uintptr_t function) const;

 private:
  const ElfW(Phdr) * segmentAt(uintptr_t address) const;
  bool isSealed(uintptr_t page, uintptr_t pageBytes) const;
  const ElfW(Dyn) * dynamicEntries() const;
  uintptr_t dynamicValue(ElfW(Sxword) tag) const;
  uintptr_t dynamicAddress(ElfW(Sxword) tag) const;

  void* handle_;
  uintptr_t base_ = 0;
  const ElfW(Phdr) * segments_ = nullptr;
  int segmentCount_ = 0;
};

// Whether a slot of a library that is never unloaded still leads to that function.
inline bool leadsTo(const uintptr_t* slot, uintptr_t function) {
  return slot != nullptr && __atomic_load_n(slot, __ATOMIC_RELAXED) == function;
}

}  // namespace fleetflame
