// Makes each element of a matrix from the operands' elements at its position. Collective.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "worker/device/array_kernels.h"
#include "worker/linalg/context.h"

namespace tilewise {

// to = formula(operands), with rows, columns and single numbers broadcast. ChoosePass bounds the
// workspace, which is none if the operands are aligned with `to`.
absl::Status Evaluate(Context& ctx, const Formula& formula, std::span<const Operand> operands,
                      const DistView& to);

// FillRandom, with chances to cancel.
absl::Status DrawRandom(Context& ctx, uint64_t seed, RandomDistribution distribution,
                        const DistView& to);

// to = A inside the band, and 0 outside it. ChoosePass bounds the workspace.
absl::Status KeepBand(Context& ctx, Band band, const Operand& a, const DistView& to);

}  // namespace tilewise
