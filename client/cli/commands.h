// The commands that main.cc offers.
#pragma once

#include "client/cli/command.h"

namespace tilewise::cli {

Command ConvertCommand();

}  // namespace tilewise::cli
