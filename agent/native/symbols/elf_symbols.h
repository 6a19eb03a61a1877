#pragma once

#include <elf.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/files.h"

namespace fleetflame {

// A loaded library, and how to tell that the file at its path is still the same one.
struct ElfImage {
  std::string path;
  uintptr_t base = 0;
  uintptr_t inMemory = 0;  // Set for the vDSO, which has no file.
  size_t headerBytes = 0;
  uint64_t headerHash = 0;
};

// A library's function names. Only their addresses are kept; a name is read when it is needed.
class ElfSymbols {
 public:
  explicit ElfSymbols(const ElfImage& image);

  // The demangled name, without parameters, of the function at `offset`; "" if it has none.
  std::string nameAt(uintptr_t offset);

 private:
  struct Symbol {
    uint32_t start;
    uint32_t size;
    uint32_t name;
  };

  bool read(uint64_t offset, void* into, size_t bytes) const;
  std::vector<Elf64_Shdr> readSections() const;
  std::string debugFilePath(const std::vector<Elf64_Shdr>& sections) const;
  bool loadTable(const std::vector<Elf64_Shdr>& sections, uint32_t type);

  File file_;
  uintptr_t inMemory_;
  std::vector<Symbol> symbols_;
  Elf64_Shdr names_{};
  std::unordered_map<uint32_t, std::string> demangled_;
};

}  // namespace fleetflame
