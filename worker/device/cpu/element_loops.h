// A vector loop for each instruction of a Program.
#pragma once

#include <cstddef>

#include "core/expression/program.h"
#include "core/shape.h"

namespace tilewise {

// Each argument has `count` elements that follow one another. `to` may be an argument of its type.
using ElementLoop = void (*)(Index count, const std::byte* a, const std::byte* b,
                             const std::byte* condition, std::byte* to);

ElementLoop LoopOf(const Instruction& instruction);

}  // namespace tilewise
