// Only in the portable library, which is linked against glibc and must load on musl too.
//
// On x86-64, every use of a thread_local calls __tls_get_addr. Linking to glibc's would make the
// library depend on ld-linux-x86-64.so.2, which musl does not have. So it is found at run time.

#include <dlfcn.h>

#ifdef __x86_64__

namespace {

void* (*loaderTlsGetAddr)(void*) = nullptr;

// Before the library's other constructors.
__attribute__((constructor(101))) void findLoaderTlsGetAddr() {
  loaderTlsGetAddr = reinterpret_cast<void* (*)(void*)>(dlsym(RTLD_DEFAULT, "__tls_get_addr"));
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" __attribute__((visibility("hidden"))) void* __tls_get_addr(void* index) {
  return loaderTlsGetAddr(index);
}

#endif
