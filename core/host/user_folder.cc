#include "core/host/user_folder.h"

#include <cstdlib>
#include <utility>

namespace tilewise {

std::optional<std::filesystem::path> UserFolder(const char* variable, const char* in_home) {
  for (const auto& [name, below] : {std::pair{variable, ""}, {"HOME", in_home}}) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value == '/') return std::filesystem::path(value) / below / "tilewise";
  }
  return std::nullopt;
}

}  // namespace tilewise
