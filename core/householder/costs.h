// Bounds what QR and the products with its Q cost. Pure.
#pragma once

#include "core/cost/panels.h"

namespace tilewise {

// No cost counts the operands, τ or the block factors. `vectors` is the m×k matrix of reflectors
// after the op `stored`.
Cost QrCost(const PoolShape& pool, const Distribution& a);
Cost ApplyQCost(const PoolShape& pool, const Distribution& vectors, Side side,
                const Distribution& c, Op stored = Op::kNone);
Cost BlockFactorsCost(const PoolShape& pool, const Distribution& vectors, Op stored);

}  // namespace tilewise
