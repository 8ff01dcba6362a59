// Makes each element of a matrix from the operands' elements at its position. Collective.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "worker/linalg/arrays/pass.h"

namespace tilewise {

// ChoosePass bounds the workspace, which is none if the operands are aligned with `to`.
absl::Status Evaluate(Context& ctx, const Computed& computed, const DistView& to);

// FillRandom, with chances to cancel.
absl::Status DrawRandom(Context& ctx, uint64_t seed, RandomDistribution distribution,
                        const DistView& to);

// to = A inside the band, and 0 outside it. ChoosePass bounds the workspace.
absl::Status KeepBand(Context& ctx, Band band, const Operand& a, const DistView& to);

}  // namespace tilewise
