#include "hooks/imports.h"

#include <dlfcn.h>
#include <linux/futex.h>

#include <mutex>

#include "arch/arch.h"
#include "base/system.h"

namespace fleetflame {
namespace {

// Held only while a page is unsealed, so that one thread does not seal it under another.
std::mutex sealMutex;

// Has the kernel add 0 to the word, which fails on a read-only page and is harmless on any other.
bool isWritable(uintptr_t* slot) {
  int nobodyWaits = 0;
  return syscall(SYS_futex, &nobodyWaits, FUTEX_WAKE_OP_PRIVATE, 0, 0, slot,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

}  // namespace

Imports::Imports(const std::string& path)
    : handle_(dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
  link_map* library = nullptr;
  if (handle_ == nullptr || dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&library)) != 0)
    return;
  base_ = library->l_addr;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& self = *static_cast<Imports*>(data);
        if (info->dlpi_addr != self.base_) return 0;
        self.segments_ = info->dlpi_phdr;
        self.segmentCount_ = info->dlpi_phnum;
        return 1;
      },
      this);
}

Imports::~Imports() {
  if (handle_ != nullptr) dlclose(handle_);
  dlerror();  // The program must not find our errors.
}

uintptr_t Imports::ownDefinition(const char* name) const {
  return handle_ == nullptr ? 0 : reinterpret_cast<uintptr_t>(dlsym(handle_, name));
}

const ElfW(Phdr) * Imports::segmentAt(uintptr_t address) const {
  for (int i = 0; i < segmentCount_; i++) {
    const ElfW(Phdr)& segment = segments_[i];
    if (segment.p_type == PT_LOAD && address - base_ - segment.p_vaddr < segment.p_memsz)
      return &segment;
  }
  return nullptr;
}

// They end in DT_NULL.
const ElfW(Dyn) * Imports::dynamicEntries() const {
  static constexpr ElfW(Dyn) kNone{DT_NULL, {}};
  for (int i = 0; i < segmentCount_; i++) {
    if (segments_[i].p_type == PT_DYNAMIC)
      return reinterpret_cast<const ElfW(Dyn)*>(base_ + segments_[i].p_vaddr);
  }
  return &kNone;
}

uintptr_t Imports::dynamicValue(ElfW(Sxword) tag) const {
  for (const ElfW(Dyn)* entry = dynamicEntries(); entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

std::vector<std::string> Imports::dependencies() const {
  std::vector<std::string> found;
  const auto* names = reinterpret_cast<const char*>(dynamicAddress(DT_STRTAB));
  for (const ElfW(Dyn)* entry = dynamicEntries(); entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_NEEDED && names != nullptr)
      found.emplace_back(names + entry->d_un.d_val);
  }
  return found;
}

// glibc adds the library's base to these in place, and musl does not.
uintptr_t Imports::dynamicAddress(ElfW(Sxword) tag) const {
  const uintptr_t value = dynamicValue(tag);
  if (value == 0 || holds(value)) return value;
  return holds(base_ + value) ? base_ + value : 0;
}

void Imports::forEach(const std::function<void(const Import&)>& visit) const {
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(dynamicAddress(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(dynamicAddress(DT_STRTAB));
  if (symbols == nullptr || names == nullptr) return;
  const auto visitTable = [&](uintptr_t table, size_t bytes, size_t first) {
    for (size_t i = first; table != 0 && i < bytes / sizeof(ElfW(Rela)); i++) {
      const ElfW(Rela)& entry = reinterpret_cast<const ElfW(Rela)*>(table)[i];
      const auto kind = static_cast<uint32_t>(ELF64_R_TYPE(entry.r_info));
      const bool isCall = kind == arch::kCallRelocation;
      if (!isCall && kind != arch::kTableRelocation && kind != arch::kDataRelocation) continue;
      const uintptr_t slot = base_ + entry.r_offset;
      const ElfW(Phdr)* segment = segmentAt(slot);
      if (entry.r_addend != 0 || slot % kWord != 0 || segment == nullptr ||
          segment->p_flags != (PF_R | PF_W)) {
        continue;
      }
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(entry.r_info)];
      const uintptr_t target = peek(slot);
      const bool isDefinition = symbol.st_shndx != SHN_UNDEF && target == base_ + symbol.st_value;
      visit({names + symbol.st_name, reinterpret_cast<uintptr_t*>(slot), target,
             isCall && holds(target) && !isDefinition, kind == arch::kDataRelocation});
    }
  };
  visitTable(dynamicAddress(DT_JMPREL), dynamicValue(DT_PLTRELSZ), 0);
  // Those that name no symbol come first, and are nearly all.
  visitTable(dynamicAddress(DT_RELA), dynamicValue(DT_RELASZ), dynamicValue(DT_RELACOUNT));
}

// Whether the loader made the page read-only once it had filled it (RELRO).
bool Imports::isSealed(uintptr_t page, uintptr_t pageBytes) const {
  for (int i = 0; i < segmentCount_; i++) {
    const uintptr_t start = base_ + segments_[i].p_vaddr;
    if (segments_[i].p_type == PT_GNU_RELRO && page >= (start & -pageBytes) &&
        page < ((start + segments_[i].p_memsz) & -pageBytes)) {
      return true;
    }
  }
  return false;
}

bool Imports::redirect(const Import& import, uintptr_t function) const {
  const auto pageBytes = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t page = reinterpret_cast<uintptr_t>(import.slot) & -pageBytes;
  const auto protect = [&](int access) {
    return mprotect(reinterpret_cast<void*>(page), pageBytes, access) == 0;
  };
  const std::lock_guard<std::mutex> lock(sealMutex);
  // A page is left as it was found: another tool may have unsealed it, and count on that.
  const bool isReadOnly = !isWritable(import.slot);
  if (isReadOnly && !(isSealed(page, pageBytes) && protect(PROT_READ | PROT_WRITE))) return false;
  uintptr_t expected = import.target;
  const bool isDone = __atomic_compare_exchange_n(import.slot, &expected, function, false,
                                                  __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  if (isReadOnly) protect(PROT_READ);
  return isDone;
}

}  // namespace fleetflame
