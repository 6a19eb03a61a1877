#include "sampling/sampling_signal.h"

#include <initializer_list>

namespace fleetflame {
namespace {

bool claim(int signal, SignalHandler handler) {
  struct sigaction action {};
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return false;
  action.sa_sigaction = handler;
  // A goroutine's own stack is too small for a signal. JVM threads have no alternate one.
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  // No other profiler may run inside a walk. A blocked fault, though, would kill the process.
  sigfillset(&action.sa_mask);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP})
    sigdelset(&action.sa_mask, fault);
  return sigaction(signal, &action, nullptr) == 0;
}

}  // namespace

int claimFreeSignal(SignalHandler handler) {
  // Never SIGPROF or SIGVTALRM: profilers that start after us expect to find those free. The JDK
  // and libc use real-time signals from both ends of the range, so take from the middle.
  if (claim(SIGSTKFLT, handler)) return SIGSTKFLT;
  for (int signal = SIGRTMIN + 12; signal < SIGRTMIN + 20; signal++) {
    if (claim(signal, handler)) return signal;
  }
  return 0;
}

bool isHandledBy(int signal, SignalHandler handler) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_sigaction == handler;
}

}  // namespace fleetflame
