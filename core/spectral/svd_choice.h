// How the SVD of the triangle from a QR factorization is found, and what that costs. Pure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/spectral/eigh_choice.h"

namespace tilewise {

enum class SvdMethod { kPolar, kDirect };

// LAPACK's one call cannot be cancelled, and at this order it takes minutes.
inline constexpr Index kMaxDirectSvdOrder = 8192;

struct TriangleProblem {
  ScalarType type = ScalarType::kFloat64;
  Index order = 0;
  bool vectors = true;
};

struct SvdStrategy {
  SvdMethod method = SvdMethod::kDirect;
  EighMethod eigh = EighMethod::kDirect;  // only for kPolar
};

// The faster one at the pool's rates, unless `method` is given.
SvdStrategy ChooseSvdStrategy(const PoolShape& pool, const TriangleProblem& problem,
                              std::optional<SvdMethod> method = std::nullopt);

// A plan's algorithm is `stem` with a suffix, from which the ranks read the strategy.
std::string Name(std::string_view stem, SvdStrategy strategy);  // "qr-svd-polar"
SvdStrategy SvdStrategyNamed(std::string_view algorithm);

// Of the singular vectors and of the work matrices.
Distribution TriangleLayout(const PoolShape& pool, Index order, SvdMethod method);

// For a usual condition number. A multiply-add counts as 2, as for a real type.
double TriangleSvdFlops(const TriangleProblem& problem, SvdStrategy strategy);
double TriangleSvdSeconds(const PoolShape& pool, const TriangleProblem& problem,
                          SvdStrategy strategy);

// With the singular vectors, but beside `factored`, which has the triangle on top.
Cost TriangleSvdCost(const PoolShape& pool, const TriangleProblem& problem, SvdStrategy strategy,
                     const Distribution& factored);
int64_t TriangleSvdHostBytes(const TriangleProblem& problem, SvdStrategy strategy);

// Of copying `from`, cut or padded with zeros.
Cost PlaceOnTopCost(const Distribution& from, const Distribution& to);

}  // namespace tilewise
