#pragma once

#include <cstdint>
#include <functional>

// The request or named work of each thread, as a value for Sample::context, or 0. Reading one never
// locks, allocates or faults. A sample must reach its Recorder, or lastingContext, within two
// seconds after its thread has left the context.
namespace fleetflame {

// Of a kernel thread, or of the virtual thread that it carries. Safe in a signal handler.
uint64_t contextOfThread(int tid);
// Of the calling thread, outside signal handlers.
uint64_t currentContext();
// Of a virtual thread that is on no carrier, by its Thread.tid.
uint64_t contextOfUnmounted(int64_t javaThreadId);

// For samples that are held for longer. Call it on the agent's thread once a second and keep the
// result, which becomes the endpoint alone once the request's ids are no longer wanted.
uint64_t lastingContext(uint64_t context);

// Call it once before any context is set. Throws std::bad_alloc.
void prepareThreadContexts();
// Each kernel thread calls `announce` before its first context is set.
void announceThreadsTo(void (*announce)(int tid));
// Returns the one before.
uint64_t setCurrentContext(uint64_t context);
// The carrier calls these, so that a context follows its virtual thread.
void onVirtualThreadMount(int64_t javaThreadId);
void onVirtualThreadUnmount(int64_t javaThreadId);
// For when mounts may have been missed, and a carrier's context may be another virtual thread's.
void forgetContextsIfVirtual();

void forEachContextInUse(const std::function<void(uint64_t)>& visit);

}  // namespace fleetflame
