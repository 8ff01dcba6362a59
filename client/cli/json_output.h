// Writes what `--json` prints.
#pragma once

#include <nlohmann/json.hpp>

#include "google/protobuf/message.h"

namespace tilewise::cli {

using Json = nlohmann::ordered_json;

// Plainer than protobuf's own JSON, for scripts. An absent field is null, a 64-bit integer is a
// number, an enum is spelled as in job files, a time is in whole seconds, and a size is a pair.
Json MessageJson(const google::protobuf::Message& message);

// As one line.
void PrintJson(const Json& value);

}  // namespace tilewise::cli
