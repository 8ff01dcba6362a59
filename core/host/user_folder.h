// Where Tilewise keeps an account's files, by the XDG base directory rules.
#pragma once

#include <filesystem>
#include <optional>

namespace tilewise {

// Its folder under $`variable`, or else under $HOME/`in_home`. Absent if neither is an absolute
// path. The folder need not exist.
std::optional<std::filesystem::path> UserFolder(const char* variable, const char* in_home);

}  // namespace tilewise
