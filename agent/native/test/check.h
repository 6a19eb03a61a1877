#pragma once

#include <cstdio>
#include <cstdlib>

// Just enough of a test framework to need nothing but a compiler.

namespace fleetflame::test {

// Returns a dummy, so that it can run as a static initializer.
bool registerTest(const char* name, void (*run)()) noexcept;

inline void check(bool holds, const char* claim, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: not true: %s\n", file, line, claim);
  _Exit(1);
}

}  // namespace fleetflame::test

#define CHECK(...) ::fleetflame::test::check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

#define TEST(name)                                                             \
  void name();                                                                 \
  const bool name##Registered = ::fleetflame::test::registerTest(#name, name); \
  void name()
