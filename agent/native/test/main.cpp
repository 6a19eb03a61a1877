#include <utility>
#include <vector>

#include "test/check.h"

namespace {

std::vector<std::pair<const char*, void (*)()>>& tests() {
  static std::vector<std::pair<const char*, void (*)()>> all;
  return all;
}

}  // namespace

bool fleetflame::test::registerTest(const char* name, void (*run)()) noexcept {
  tests().emplace_back(name, run);
  return true;
}

int main() {
  for (const auto& [name, run] : tests()) {
    run();
    printf("ok %s\n", name);
  }
}
