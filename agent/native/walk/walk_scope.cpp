#include "walk/walk_scope.h"

#include <dlfcn.h>
#include <pthread.h>
#include <ucontext.h>

#include <cerrno>

#include "base/system.h"
#include "output/exit_watch.h"

namespace fleetflame {
namespace {

using Sigaction = int (*)(int, const struct sigaction*, struct sigaction*);

std::atomic<int> walkerTids[WalkScope::kMaxWalkers];
std::atomic<WalkScope*> walkerScopes[WalkScope::kMaxWalkers];
std::atomic<uint64_t> scopesMade{0};
struct sigaction previousActions[NSIG];
Sigaction realSigaction = sigaction;
CrashGuard* guard = nullptr;

// The JVM takes SIGSEGV in normal running, so this is quick when no thread is walking.
WalkScope* scopeOfThisThread() {
  int tid = 0;
  WalkScope* innermost = nullptr;  // A sample can interrupt a scope on the agent's thread.
  for (int i = 0; i < WalkScope::kMaxWalkers; i++) {
    const int walker = walkerTids[i].load(std::memory_order_relaxed);
    if (walker == 0) continue;
    if (tid == 0) tid = currentTid();
    WalkScope* scope = walker == tid ? walkerScopes[i].load() : nullptr;
    if (scope != nullptr && (innermost == nullptr || scope->isNewerThan(*innermost)))
      innermost = scope;
  }
  return innermost;
}

// Returns false if the signal has no handler, and so ends the process once ours returns.
bool passOn(int signal, siginfo_t* info, void* context) {
  const struct sigaction& previous = previousActions[signal];
  if (previous.sa_handler == SIG_DFL) {
    exit_watch::onFatalSignal();
    realSigaction(signal, &previous, nullptr);
    raise(signal);
    return false;
  }
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
  return true;
}

}  // namespace

WalkScope::WalkScope(int tid) : number_(scopesMade.fetch_add(1, std::memory_order_relaxed)) {
  for (int i = 0; i < kMaxWalkers && index_ < 0; i++) {
    int nobody = 0;
    if (walkerTids[i].compare_exchange_strong(nobody, tid)) {
      walkerScopes[i] = this;
      index_ = i;
    }
  }
}

WalkScope::~WalkScope() {
  if (!entered()) return;
  walkerScopes[index_] = nullptr;
  walkerTids[index_] = 0;
}

void WalkScope::onFault(int signal, siginfo_t* info, void* context) {
  // A positive code is from the processor. A walk blocks SIGABRT, so that one is from abort().
  const bool isOwnDoing = signal == SIGABRT || info->si_code > 0;
  const WalkScope* scope = isOwnDoing ? scopeOfThisThread() : nullptr;
  if (scope == nullptr) {
    passOn(signal, info, context);
  } else if (scope->recovery_ != nullptr && signal != SIGABRT) {
    pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
    siglongjmp(*scope->recovery_, 1);
  } else {
    // The JVM's handler returns only from faults that it expects.
    const bool madeGuardFile = guard->record(signal);
    if (passOn(signal, info, context) && signal != SIGABRT) guard->retract(madeGuardFile);
  }
}

void WalkScope::installFaultHandlers(CrashGuard& crashGuard) {
  guard = &crashGuard;
  // libjsig's sigaction would put us behind the JVM's handler instead of in front.
  if (void* libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD)) {
    realSigaction = reinterpret_cast<Sigaction>(dlsym(libc, "sigaction"));
  }
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT}) {
    realSigaction(signal, nullptr, &previousActions[signal]);
  }
  keepFaultHandlers();
}

void WalkScope::keepFaultHandlers() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT}) {
    const struct sigaction& previous = previousActions[signal];
    struct sigaction current {};
    // Any other handler is a newer one, which passes on to ours.
    if (realSigaction(signal, nullptr, &current) != 0 ||
        current.sa_handler != previous.sa_handler || previous.sa_handler == SIG_IGN)
      continue;
    // The same mask and flags, so that the JVM's handler runs as it always has.
    struct sigaction ours = previous;
    ours.sa_sigaction = onFault;
    ours.sa_flags |= SA_SIGINFO;
    realSigaction(signal, &ours, nullptr);
  }
}

}  // namespace fleetflame
