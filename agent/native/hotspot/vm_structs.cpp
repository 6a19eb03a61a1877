#include "hotspot/vm_structs.h"

#include <dlfcn.h>

#include "base/memory.h"

namespace fleetflame {
namespace {

bool isNamed(uintptr_t nameSlot, std::string_view name) {
  const char* text = peek<const char*>(nameSlot);
  return text != nullptr && text[0] == name[0] && text == name;
}

}  // namespace

VmStructs::VmStructs(const void* anyVmFunction) {
  Dl_info info{};
  if (dladdr(anyVmFunction, &info) != 0) library_ = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

void* VmStructs::symbol(const char* name) const {
  return library_ != nullptr ? dlsym(library_, name) : nullptr;
}

uintptr_t VmStructs::variable(const char* name) const {
  const void* found = symbol(name);
  return found != nullptr ? *static_cast<const uintptr_t*>(found) : 0;
}

uintptr_t VmStructs::findField(std::initializer_list<std::string_view> fields) const {
  const uintptr_t first = variable("gHotSpotVMStructs");
  const uintptr_t stride = variable("gHotSpotVMStructEntryArrayStride");
  const uintptr_t typeName = variable("gHotSpotVMStructEntryTypeNameOffset");
  const uintptr_t fieldName = variable("gHotSpotVMStructEntryFieldNameOffset");
  if (first == 0 || stride == 0) return 0;
  for (const std::string_view field : fields) {
    const size_t colons = field.rfind("::");
    for (uintptr_t entry = first; peek(entry + typeName) != 0; entry += stride) {
      if (isNamed(entry + typeName, field.substr(0, colons)) &&
          isNamed(entry + fieldName, field.substr(colons + 2))) {
        return entry;
      }
    }
  }
  return 0;
}

int VmStructs::offset(std::initializer_list<std::string_view> fields) const {
  const uintptr_t entry = findField(fields);
  if (entry == 0) return kAbsent;
  return static_cast<int>(peek(entry + variable("gHotSpotVMStructEntryOffsetOffset")));
}

uintptr_t VmStructs::address(std::initializer_list<std::string_view> staticFields) const {
  const uintptr_t entry = findField(staticFields);
  return entry == 0 ? 0 : peek(entry + variable("gHotSpotVMStructEntryAddressOffset"));
}

int VmStructs::size(std::string_view type) const {
  const uintptr_t first = variable("gHotSpotVMTypes");
  const uintptr_t stride = variable("gHotSpotVMTypeEntryArrayStride");
  const uintptr_t typeName = variable("gHotSpotVMTypeEntryTypeNameOffset");
  if (first == 0 || stride == 0) return kAbsent;
  for (uintptr_t entry = first; peek(entry + typeName) != 0; entry += stride) {
    if (isNamed(entry + typeName, type)) {
      return static_cast<int>(peek(entry + variable("gHotSpotVMTypeEntrySizeOffset")));
    }
  }
  return kAbsent;
}

uintptr_t VmStructs::flag(std::string_view name, bool onlyIfDefault) const {
  const uintptr_t flags = address({"JVMFlag::flags", "Flag::flags"});
  const uintptr_t count = address({"JVMFlag::numFlags", "Flag::numFlags"});
  const int nameOffset = offset({"JVMFlag::_name", "Flag::_name"});
  const int valueOffset = offset({"JVMFlag::_addr", "Flag::_addr"});
  const int originOffset = offset({"JVMFlag::_flags", "Flag::_flags"});
  const int stride = size("JVMFlag") != kAbsent ? size("JVMFlag") : size("Flag");
  if (flags == 0 || count == 0 || (nameOffset | valueOffset | originOffset | stride) < 0) return 0;
  for (uintptr_t i = 0; i < peek(count); i++) {
    const uintptr_t entry = peek(flags) + i * stride;
    if (!isNamed(entry + nameOffset, name)) continue;
    const bool isDefault = (peek<uint32_t>(entry + originOffset) & 15U) == 0;
    return isDefault || !onlyIfDefault ? peek(entry + valueOffset) : 0;
  }
  return 0;
}

}  // namespace fleetflame
