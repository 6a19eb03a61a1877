#include "hooks/malloc_hooks.h"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <utility>
#include <vector>

#include "base/memory.h"
#include "base/refusal.h"
#include "hooks/import_hook.h"
#include "symbols/libraries.h"

namespace fleetflame {
namespace {

// By its arguments. All are words in registers, so one signature passes any of them on.
enum class Shape : uint8_t { kSize, kCountAndSize, kAlignmentAndSize, kPosix, kResize, kRelease };
using Call = uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t);

// C++'s operators are hooked only where the allocator has its own; otherwise they call malloc.
constexpr struct {
  const char* name;
  Shape shape;
} kFunctions[] = {
    {"free", Shape::kRelease},
    {"malloc", Shape::kSize},
    {"calloc", Shape::kCountAndSize},
    {"realloc", Shape::kResize},
    {"valloc", Shape::kSize},
    {"memalign", Shape::kAlignmentAndSize},
    {"aligned_alloc", Shape::kAlignmentAndSize},
    {"posix_memalign", Shape::kPosix},
    {"free_sized", Shape::kRelease},
    {"free_aligned_sized", Shape::kRelease},
    {"dallocx", Shape::kRelease},
    {"sdallocx", Shape::kRelease},
    {"_Znwm", Shape::kSize},
    {"_Znam", Shape::kSize},
    {"_ZnwmRKSt9nothrow_t", Shape::kSize},
    {"_ZnamRKSt9nothrow_t", Shape::kSize},
    {"_ZdlPv", Shape::kRelease},
    {"_ZdaPv", Shape::kRelease},
    {"_ZdlPvm", Shape::kRelease},
    {"_ZdaPvm", Shape::kRelease},
    {"_ZdlPvRKSt9nothrow_t", Shape::kRelease},
    {"_ZdaPvRKSt9nothrow_t", Shape::kRelease},
};
constexpr size_t kFunctionCount = std::size(kFunctions);
constexpr size_t kFree = 0;

// These are set once, before any hook is. A function that the allocator lacks is 0.
uintptr_t originals[kFunctionCount];
uintptr_t hooks[kFunctionCount];
bool isJemalloc = false;
// The loader is left alone: old ones call malloc with a misaligned stack.
uintptr_t inLoader = 0;

std::atomic<MallocListener*> activeListener{nullptr};
ImportHook loadHook;

// Not noexcept: operator new throws through it.
template <size_t kIndex>
uintptr_t hook(uintptr_t first, uintptr_t second, uintptr_t third) {
  constexpr Shape kShape = kFunctions[kIndex].shape;
  const auto original = reinterpret_cast<Call>(originals[kIndex]);
  MallocListener* listener = activeListener.load(std::memory_order_acquire);
  // Afterwards, another thread could have the same address already.
  if ((kShape == Shape::kRelease || kShape == Shape::kResize) && listener != nullptr && first != 0)
    listener->onRelease(first);
  if (kShape == Shape::kRelease || listener == nullptr) return original(first, second, third);

  const uintptr_t result = original(first, second, third);
  if (kShape == Shape::kPosix) {
    if (static_cast<int>(result) == 0 && peek(first) != 0)
      listener->onAllocation(peek(first), third);
  } else if (result != 0) {
    const size_t count = kShape == Shape::kCountAndSize ? first : 1;
    listener->onAllocation(result, kShape == Shape::kSize ? first : count * second);
  }
  return result;
}

template <size_t... kIndexes>
void listHooks(std::index_sequence<kIndexes...> /*all*/) {
  ((hooks[kIndexes] = reinterpret_cast<uintptr_t>(&hook<kIndexes>)), ...);
}

// Of the library whose function by that name the process uses. All is null if there is none.
Dl_info definerOf(const char* name) {
  Dl_info info{};
  const void* function = dlsym(RTLD_DEFAULT, name);
  return function != nullptr && dladdr(function, &info) != 0 ? info : Dl_info{};
}

struct Outcome {
  bool hasOtherAllocator = false;
  bool isUndecided = false;
  const uintptr_t* freeSlot = nullptr;
};

// An import that is still unbound would get the process's function or, in a library that was
// opened with RTLD_DEEPBIND, that of the library's own dependencies. Where those two differ, only
// an import that is bound can tell which, unless the library is among the `global` ones: those
// known to have been opened in the usual way. Their dependencies, which the loader lists after
// them, are added.
Outcome hookLibrary(const std::string& path, std::set<std::string>& global) {
  const Imports imports(path);
  bool bindsGlobally = global.count(fileNameOf(path)) != 0;
  if (bindsGlobally) {
    for (const std::string& name : imports.dependencies()) global.insert(name);
  }
  if (imports.holds(inLoader) || (isJemalloc && imports.holds(originals[kFree]))) return {};
  Outcome outcome;
  std::vector<std::pair<Import, size_t>> found;
  imports.forEach([&](const Import& import) {
    for (size_t i = 0; i < kFunctionCount; i++) {
      if (originals[i] == 0 || import.name != kFunctions[i].name) continue;
      found.emplace_back(import, i);
      if (import.isVariable) continue;
      const bool isOurs = import.target == originals[i] || import.target == hooks[i];
      bindsGlobally |= isOurs;
      outcome.hasOtherAllocator |= !isOurs && !import.isUnbound && import.target != 0;
    }
  });
  // The agent's own blocks are left out, but it frees some that the C library gave it.
  const bool releasesOnly = outcome.hasOtherAllocator || imports.holds(hooks[kFree]);
  const auto leadsToOriginal = [&](const Import& import, size_t index) {
    if (!import.isUnbound) return import.target == originals[index];
    if (outcome.hasOtherAllocator) return false;
    if (bindsGlobally) return true;
    const uintptr_t own = imports.ownDefinition(kFunctions[index].name);
    outcome.isUndecided |= own != 0 && own != originals[index];
    return own == 0 || own == originals[index];
  };
  // Releases come first, or a block could be seen and its release not.
  for (const bool wantsReleases : {true, false}) {
    for (const auto& [import, index] : found) {
      const Shape shape = kFunctions[index].shape;
      if ((shape == Shape::kRelease || shape == Shape::kResize) != wantsReleases) continue;
      if (leadsToOriginal(import, index)) imports.redirect(import, hooks[index]);
      if (index == kFree && !import.isVariable && leadsTo(import.slot, hooks[kFree]))
        outcome.freeSlot = import.slot;
    }
    if (releasesOnly) break;
  }
  return outcome;
}

// Hooks a library that Java loads before any of its functions, even JNI_OnLoad, is called.
uintptr_t loadLibrary(uintptr_t name, uintptr_t second, uintptr_t third) {
  const uintptr_t handle = loadHook.original<Call>()(name, second, third);
  MallocListener* listener = activeListener;
  if (handle == 0 || name == 0 || listener == nullptr) return handle;
  const int savedErrno = errno;
  try {
    listener->onLibraryLoaded();
    std::set<std::string> global{fileNameOf(reinterpret_cast<const char*>(name))};
    for (const std::string& path : libraryPaths()) hookLibrary(path, global);
  } catch (const std::exception&) {
    // Memory has run out. The agent's thread will try again.
  }
  errno = savedErrno;
  return handle;
}

}  // namespace

MallocHooks::MallocHooks() {
  const void* glibc = definerOf("gnu_get_libc_version").dli_fbase;
  if (glibc == nullptr || glibc != definerOf("getuid").dli_fbase)
    throw Refusal(Status::kUnsupported, "it needs glibc, and this JVM runs on another C library");
  const Dl_info allocator = definerOf("malloc");
  isJemalloc = allocator.dli_fbase == definerOf("mallctl").dli_fbase;
  if (allocator.dli_fname == nullptr || (allocator.dli_fbase != glibc && !isJemalloc) ||
      allocator.dli_fbase != definerOf("free").dli_fbase) {
    throw Refusal(Status::kUnsupported,
                  "it needs the allocator of glibc or jemalloc, and this JVM's is in " +
                      fileNameOf(allocator.dli_fname != nullptr ? allocator.dli_fname : "?"));
  }
  for (size_t i = 0; i < kFunctionCount; i++) {
    if (definerOf(kFunctions[i].name).dli_fbase == allocator.dli_fbase)
      originals[i] = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, kFunctions[i].name));
  }
  inLoader = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, "__tls_get_addr"));
  listHooks(std::make_index_sequence<kFunctionCount>());
}

void MallocHooks::start(MallocListener& listener) {
  loadHook.install("libjava.so", "JVM_LoadLibrary", reinterpret_cast<uintptr_t>(&loadLibrary));
  hookAll();
  if (!areInPlace()) {
    throw Refusal(Status::kUnsupported,
                  "the JVM's calls of free cannot be seen, as when another tool is watching them");
  }
  activeListener = &listener;
}

void MallocHooks::stop() {
  activeListener = nullptr;
}

void MallocHooks::hookAll() {
  libraryChanges_ = libraryChanges();
  leftOut_.clear();
  std::set<std::string> global{""};
  for (const std::string& path : libraryPaths()) hookAndNote(path, global);
}

void MallocHooks::hookAndNote(const std::string& path, std::set<std::string>& global) {
  const Outcome outcome = hookLibrary(path, global);
  if (outcome.isUndecided) undecided_.insert(path);
  if (outcome.hasOtherAllocator) leftOut_.insert(fileNameOf(path));
  if (fileNameOf(path) == "libjvm.so" && jvmsFree_ == nullptr) jvmsFree_ = outcome.freeSlot;
}

void MallocHooks::keepUp() {
  const std::set<std::string> undecided = std::exchange(undecided_, {});
  if (libraryChanges() != libraryChanges_) return hookAll();
  std::set<std::string> none;
  for (const std::string& path : undecided) hookAndNote(path, none);
}

bool MallocHooks::areInPlace() const {
  return leadsTo(jvmsFree_, hooks[kFree]);
}

}  // namespace fleetflame
