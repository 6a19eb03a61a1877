#include "symbols/elf_symbols.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/hash.h"
#include "base/text.h"
#include "symbols/demangle.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxSymbols = 500000;
constexpr size_t kMaxSymbolBytes = 768;
constexpr size_t kMaxCachedNames = 8192;
// Hand-written functions often declare no size, and then reach to the next symbol.
constexpr uint32_t kUndeclaredSize = 1024;
constexpr size_t kSymbolsPerRead = 2048;

File openForReading(const std::string& path) {
  return File(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

ElfSymbols::ElfSymbols(const ElfImage& image) : inMemory_(image.inMemory) {
  if (inMemory_ == 0) file_ = openForReading(image.path);
  // An upgrade may have replaced the file, whose names would then be wrong.
  std::string header(image.headerBytes, '\0');
  if (!read(0, header.data(), header.size()) || hashText(header) != image.headerHash) return;

  const std::vector<Elf64_Shdr> sections = readSections();
  if (loadTable(sections, SHT_SYMTAB)) return;
  if (inMemory_ == 0) {
    File stripped = openForReading(debugFilePath(sections));
    std::swap(file_, stripped);
    if (loadTable(readSections(), SHT_SYMTAB)) return;
    std::swap(file_, stripped);
  }
  loadTable(sections, SHT_DYNSYM);
}

bool ElfSymbols::read(uint64_t offset, void* into, size_t bytes) const {
  if (inMemory_ == 0) {
    return pread(file_.fd(), into, bytes, static_cast<off_t>(offset)) ==
           static_cast<ssize_t>(bytes);
  }
  memcpy(into, reinterpret_cast<const void*>(inMemory_ + offset), bytes);
  return true;
}

std::vector<Elf64_Shdr> ElfSymbols::readSections() const {
  Elf64_Ehdr header{};
  if (!read(0, &header, sizeof(header)) || header.e_shentsize != sizeof(Elf64_Shdr)) return {};
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  if (!read(header.e_shoff, sections.data(), sections.size() * sizeof(Elf64_Shdr))) return {};
  return sections;
}

// Distributions install a stripped library's symbols under its build id.
std::string ElfSymbols::debugFilePath(const std::vector<Elf64_Shdr>& sections) const {
  for (const Elf64_Shdr& section : sections) {
    struct {
      Elf64_Nhdr header;
      char owner[4];
      uint8_t id[20];
    } note{};
    if (section.sh_type != SHT_NOTE || !read(section.sh_offset, &note, sizeof(note)) ||
        note.header.n_type != NT_GNU_BUILD_ID || note.header.n_descsz != sizeof(note.id)) {
      continue;
    }
    std::string id;
    for (const uint8_t byte : note.id) id += toHex(byte).substr(14);
    return "/usr/lib/debug/.build-id/" + id.insert(2, "/") + ".debug";
  }
  return "";
}

bool ElfSymbols::loadTable(const std::vector<Elf64_Shdr>& sections, uint32_t type) {
  const auto table = std::find_if(sections.begin(), sections.end(),
                                  [&](const Elf64_Shdr& each) { return each.sh_type == type; });
  if (table == sections.end() || table->sh_link >= sections.size()) return false;
  names_ = sections[table->sh_link];
  const size_t count = table->sh_size / sizeof(Elf64_Sym);
  symbols_.reserve(std::min(count, kMaxSymbols));
  std::vector<Elf64_Sym> batch;
  for (size_t done = 0; done < count && symbols_.size() < kMaxSymbols; done += batch.size()) {
    batch.resize(std::min(kSymbolsPerRead, count - done));
    if (!read(table->sh_offset + done * sizeof(Elf64_Sym), batch.data(),
              batch.size() * sizeof(Elf64_Sym)))
      break;
    for (const Elf64_Sym& symbol : batch) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
          symbol.st_value + symbol.st_size <= UINT32_MAX) {
        symbols_.push_back({static_cast<uint32_t>(symbol.st_value),
                            static_cast<uint32_t>(symbol.st_size), symbol.st_name});
      }
    }
  }
  std::stable_sort(symbols_.begin(), symbols_.end(),
                   [](const Symbol& a, const Symbol& b) { return a.start < b.start; });
  return !symbols_.empty();
}

std::string ElfSymbols::nameAt(uintptr_t offset) {
  const auto after =
      std::upper_bound(symbols_.begin(), symbols_.end(), offset,
                       [](uintptr_t at, const Symbol& symbol) { return at < symbol.start; });
  if (after == symbols_.begin()) return "";
  const Symbol& symbol = *(after - 1);
  if (offset - symbol.start >= (symbol.size != 0 ? symbol.size : kUndeclaredSize) ||
      symbol.name >= names_.sh_size)
    return "";

  if (demangled_.size() >= kMaxCachedNames) demangled_.clear();
  const auto [entry, isNew] = demangled_.try_emplace(symbol.start);
  char text[kMaxSymbolBytes + 1] = {};
  if (isNew && read(names_.sh_offset + symbol.name, text,
                    std::min<size_t>(kMaxSymbolBytes, names_.sh_size - symbol.name))) {
    entry->second = cutText(readableName(text), kMaxSymbolBytes);
  }
  return entry->second;
}

}  // namespace fleetflame
