#pragma once

#include <csignal>

namespace fleetflame {

using SignalHandler = void (*)(int, siginfo_t*, void*);

// Installs `handler` on a signal that nobody uses, and returns that signal, or 0 if there is none.
int claimFreeSignal(SignalHandler handler);

bool isHandledBy(int signal, SignalHandler handler);

}  // namespace fleetflame
