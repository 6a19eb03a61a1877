// Preloaded, this is an allocator that the agent does not know.

#include <cstddef>

extern "C" {

void* __libc_malloc(size_t bytes);

void* malloc(size_t bytes) {
  return __libc_malloc(bytes);
}
}
