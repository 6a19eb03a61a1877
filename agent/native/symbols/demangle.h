#pragma once

#include <string>

namespace fleetflame {

// "_ZNK2ns4TypeIiE3runEi" is "ns::Type::run": no parameters, template arguments or return type,
// which in HotSpot run to hundreds of characters.
std::string readableName(const std::string& symbol);

}  // namespace fleetflame
