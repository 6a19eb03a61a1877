#include "symbols/libraries.h"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstring>

#include "base/hash.h"
#include "base/system.h"

namespace fleetflame {

struct Libraries::Loaded {
  uintptr_t base, start, end, ehFrameHeader, header;
  uint64_t headerHash;
  size_t headerBytes;
  char path[1024];

  // Runs under the loader's lock, where allocating can deadlock.
  void read(const dl_phdr_info& info) {
    base = info.dlpi_addr;
    if (info.dlpi_name != nullptr) strncpy(path, info.dlpi_name, sizeof(path) - 1);
    for (int i = 0; i < info.dlpi_phnum; i++) {
      const ElfW(Phdr)& segment = info.dlpi_phdr[i];
      const uintptr_t address = base + segment.p_vaddr;
      if (segment.p_type == PT_GNU_EH_FRAME) ehFrameHeader = address;
      if (segment.p_type != PT_LOAD) continue;
      if (segment.p_offset == 0 && (segment.p_flags & (PF_R | PF_W)) == PF_R) {
        header = address;
        headerBytes = std::min<size_t>(segment.p_filesz, 1024);
        headerHash = hashText({reinterpret_cast<const char*>(header), headerBytes});
      }
      if ((segment.p_flags & PF_X) == 0) continue;
      if (start == 0) start = address;
      end = address + segment.p_memsz;
    }
  }
};

uint64_t libraryChanges() {
  uint64_t changes = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* total) {
        *static_cast<uint64_t*>(total) = 1 + info->dlpi_adds + info->dlpi_subs;
        return 1;
      },
      &changes);
  return changes;
}

std::vector<std::string> libraryPaths() {
  struct Paths {
    struct Path {
      char text[1024];
    };
    LazyArray<Path> items{4096};
    size_t count = 0;
  } found;
  // It runs under the loader's lock, where allocating can deadlock.
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& into = *static_cast<Paths*>(data);
        if (info->dlpi_name != nullptr)
          strncpy(into.items[into.count++].text, info->dlpi_name, sizeof(Paths::Path) - 1);
        return into.count == into.items.size() ? 1 : 0;
      },
      &found);
  std::vector<std::string> paths(found.count);
  for (size_t i = 0; i < found.count; i++) paths[i] = found.items[i].text;
  return paths;
}

bool Libraries::refresh() {
  const std::unique_lock<std::mutex> lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) return false;
  const uint64_t changes = libraryChanges();
  if (changes == changes_) return false;
  changes_ = changes;

  struct Listing {
    LazyArray<Loaded> libraries{kMaxLibraries};
    int count = 0;
  } listing;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& into = *static_cast<Listing*>(data);
        into.libraries[into.count++].read(*info);
        return into.count == kMaxLibraries ? 1 : 0;
      },
      &listing);

  const Loaded* first = listing.libraries.data();
  const Loaded* last = first + listing.count;
  for (int i = 0; i < count_; i++) {
    const auto isSame = [&](const Loaded& library) {
      return library.start == code_[i].start && library.headerHash == details_[i].image.headerHash;
    };
    if (std::any_of(first, last, isSame)) continue;
    code_[i].end = 0;
    details_[i] = {};
  }
  for (const Loaded* library = first; library != last; library++) {
    if (library->end != 0 && find(library->start).index < 0) add(*library);
  }
  return true;
}

void Libraries::add(const Loaded& library) {
  int index = 0;
  while (index < count_ && code_[index].end != 0) index++;
  if (index == kMaxLibraries) return;
  if (index == count_) details_.emplace_back();
  const bool isVdso = library.header != 0 && library.header == getauxval(AT_SYSINFO_EHDR);
  const char* unnamed = isVdso ? "linux-vdso.so.1" : "/proc/self/exe";
  details_[index].image = {library.path[0] != 0 ? library.path : unnamed, library.base,
                           isVdso ? library.header : 0, library.headerBytes, library.headerHash};
  code_[index].start = library.start;
  code_[index].ehFrameHeader = library.ehFrameHeader;
  code_[index].end = library.end;
  if (index == count_) count_++;
}

Libraries::Found Libraries::find(uintptr_t pc) const {
  const int count = count_;
  for (int i = 0; i < count; i++) {
    if (pc < code_[i].end && pc >= code_[i].start) return {i, code_[i].ehFrameHeader};
  }
  return {};
}

Function Libraries::describe(uintptr_t pc) {
  const std::lock_guard<std::mutex> lock(mutex_);
  const int index = find(pc).index;
  if (index < 0) return Function::marker(marker::kUnknownCode);
  Details& library = details_[index];
  if (!library.symbols) library.symbols = std::make_unique<ElfSymbols>(library.image);
  std::string file = fileNameOf(library.image.path);
  if (library.image.path == "/proc/self/exe") file = program_invocation_short_name;
  const std::string name = library.symbols->nameAt(pc - library.image.base);
  return {file == "libjvm.so" ? FrameKind::kJvm : FrameKind::kNative,
          name.empty() ? file : name,
          file,
          {}};
}

}  // namespace fleetflame
