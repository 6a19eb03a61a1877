#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "output/function.h"
#include "symbols/elf_symbols.h"

namespace fleetflame {

// Differs from its last value if any library has come or gone.
uint64_t libraryChanges();

// As the loader knows them. That of the program itself is "".
std::vector<std::string> libraryPaths();

inline std::string fileNameOf(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

// The process's shared libraries. Signal handlers may call find, and any thread refresh.
// describe is for the agent's thread.
class Libraries {
 public:
  static constexpr int kMaxLibraries = 1024;

  struct Found {
    int index = -1;
    uintptr_t ehFrameHeader = 0;
  };

  // Returns whether any library has come or gone. It does nothing while another thread is in here.
  bool refresh();

  Found find(uintptr_t pc) const;

  // Reads the library's symbols on first use.
  Function describe(uintptr_t pc);

 private:
  struct Loaded;

  // A handler that reads an entry while it is reused gets a wrong rule at worst, which is guarded.
  struct Code {
    std::atomic<uintptr_t> start;
    std::atomic<uintptr_t> end;  // 0 in a free entry.
    std::atomic<uintptr_t> ehFrameHeader;
  };
  struct Details {
    ElfImage image;
    std::unique_ptr<ElfSymbols> symbols;
  };

  void add(const Loaded& library);

  Code code_[kMaxLibraries]{};
  std::atomic<int> count_{0};
  std::mutex mutex_;
  std::vector<Details> details_;
  uint64_t changes_ = 0;
};

}  // namespace fleetflame
