#pragma once

#include <string>
#include <string_view>

// Patterns of method names, in which * stands for any text. profile/control/probe-pattern.ts
// applies the same rules on the server.
namespace fleetflame::pattern {

// Why the pattern is bad or would do harm, or "".
std::string fault(std::string_view pattern);

// `method` is a full name, such as com.shop.Cart.add.
bool matches(std::string_view pattern, std::string_view method);

// False if no method of that class can match.
bool mayMatchIn(std::string_view pattern, std::string_view className);

}  // namespace fleetflame::pattern
