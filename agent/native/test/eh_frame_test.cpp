#include "walk/eh_frame.h"

#include <ucontext.h>

#include "arch/arch.h"
#include "symbols/libraries.h"
#include "test/check.h"

namespace fleetflame {

// Unwinds its own frame, and compares with what the compiler knows. It is not in an anonymous
// namespace, so that a stripped program can export its name.
template <size_t kLocalBytes>
[[gnu::noinline]] void unwindSelf(Libraries& libraries) {
  [[maybe_unused]] volatile char locals[kLocalBytes];
  locals[kLocalBytes - 1] = 0;
  ucontext_t context{};
  getcontext(&context);
  const MachineFrame frame = arch::readRegisters(context, 25).frame;
  const UnwindRule rule = findUnwindRule(libraries.find(frame.pc).ehFrameHeader, frame.pc - 1);
  CHECK(rule.base == UnwindRule::Base::kFromSp || rule.base == UnwindRule::Base::kFromFp);
  const uintptr_t base =
      (rule.base == UnwindRule::Base::kFromSp ? frame.sp : frame.fp) + rule.baseOffset;
  const uintptr_t returnAddress = arch::plainAddress(peek(base + rule.returnOffset));
  CHECK(returnAddress == reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
  CHECK(arch::followsCall(returnAddress));
  CHECK(libraries.describe(frame.pc).name.find("unwindSelf") != std::string::npos);
}

TEST(unwindsAndNamesItsOwnFrames) {
  Libraries libraries;
  CHECK(libraries.refresh() && !libraries.refresh());
  unwindSelf<8>(libraries);
  unwindSelf<70000>(libraries);
  CHECK(libraries.describe(64).name == marker::kUnknownCode);
}

}  // namespace fleetflame
