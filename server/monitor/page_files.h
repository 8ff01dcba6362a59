// The files of page/, which the build puts into the program.
#pragma once

#include <map>
#include <string_view>

namespace tilewise::server {

// Their contents, by name.
const std::map<std::string_view, std::string_view>& PageFiles();

}  // namespace tilewise::server
