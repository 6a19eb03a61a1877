#include "hooks/import_hook.h"

#include <dlfcn.h>

#include "base/refusal.h"
#include "symbols/libraries.h"

namespace fleetflame {
namespace {

// In the loader's own order, so that a preloaded library keeps its place.
uintptr_t definitionFor(const Imports& imports, const char* name) {
  const auto global = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, name));
  return global != 0 ? global : imports.ownDefinition(name);
}

}  // namespace

void ImportHook::install(const char* library, const char* name, uintptr_t replacement) {
  if (slot_ != nullptr) return;
  replacement_ = replacement;
  for (const std::string& path : libraryPaths()) {
    if (slot_ != nullptr || fileNameOf(path) != library) continue;
    const Imports imports(path);
    imports.forEach([&](const Import& import) {
      if (slot_ != nullptr || import.name != name) return;
      original_ = import.isUnbound ? definitionFor(imports, name) : import.target;
      if (original_ != 0 && imports.redirect(import, replacement)) slot_ = import.slot;
    });
  }
  if (slot_ == nullptr) {
    throw Refusal(Status::kUnsupported, std::string("this JDK has no ") + library +
                                            " whose calls of " + name + " can be seen");
  }
}

}  // namespace fleetflame
