// A library that allocates as it is loaded and as it is unloaded.

#include <cstdlib>

namespace {

void* volatile block = nullptr;

[[gnu::constructor]] void come() {
  block = malloc(1 << 20);
}

[[gnu::destructor]] void go() {
  block = realloc(block, 2 << 20);
  free(block);
}

}  // namespace
