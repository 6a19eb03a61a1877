#include "symbols/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "base/text.h"

namespace fleetflame {
namespace {

constexpr std::string_view kOperator = "operator";

// Leaves out everything in round or angle brackets, and whatever comes before the name.
std::string withoutBrackets(std::string_view full) {
  std::string name;
  int nesting = 0;
  for (size_t i = 0; i < full.size(); i++) {
    const char letter = full[i];
    const bool startsWord = i == 0 || full[i - 1] == ':' || full[i - 1] == ' ';
    if (nesting == 0 && startsWord && startsWith(full.substr(i), kOperator)) {
      return name.append(full.substr(i, full.find('(', i + kOperator.size() + 1) - i));
    }
    if (letter == '(' || letter == '<') {
      nesting++;
    } else if (letter == ')' || letter == '>') {
      nesting--;
    } else if (nesting == 0 && startsWith(full.substr(i), " const") && full[i - 1] == ')') {
      i += 5;
    } else if (nesting == 0 && letter == ' ') {
      name.clear();
    } else if (nesting == 0 && !(letter == ':' && name.empty())) {
      name += letter;
    }
  }
  return name;
}

}  // namespace

std::string readableName(const std::string& symbol) {
  // The compiler's copies of a function, such as .part.0 and .cold, are that function.
  std::string plain = symbol.substr(0, symbol.find_first_of(".@", 1));
  if (!startsWith(plain, "_Z")) return plain;
  const std::unique_ptr<char, void (*)(void*)> full(
      abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr), free);
  const std::string name = full ? withoutBrackets(full.get()) : "";
  return name.empty() ? plain : name;
}

}  // namespace fleetflame
