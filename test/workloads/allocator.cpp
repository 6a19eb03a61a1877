// Preloaded, this is an allocator that the agent does not know.

#include <cstddef>

extern "C" {

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's own name for its allocator.
void* __libc_malloc(size_t bytes);

void* malloc(size_t bytes) {
  return __libc_malloc(bytes);
}
}
