#include "worker/linalg/spectral/minimum_norm.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/spectral/layouts.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/product/gemm.h"

namespace tilewise {
namespace {

DistView Rows(const DistView& a, Index first, Index end) {
  return a.Sub({first, 0, end - first, a.shape().cols});
}

}  // namespace

MinimumNorm::MinimumNorm(Context& ctx, const SvdSolver& solver, LeastSquaresProblem& problem,
                         bool wants_values, const DistView& x)
    : ctx_(ctx),
      solver_(solver),
      problem_(problem),
      x_(x),
      rank_(std::min(problem.b.shape().rows, x.shape().rows)) {
  problem.any_rank = {
      [this](const Reflectors& q, const Conditioning& found) { return Inspect(q, found); },
      wants_values};
}

// At full rank QR solves the problem, since it is also accurate for columns of unlike sizes.
absl::StatusOr<std::optional<LeastSquaresReport>> MinimumNorm::Inspect(const Reflectors& q,
                                                                       const Conditioning& found) {
  const bool proved = ProvesFullRank(found, problem_.rcond);
  if (proved && !problem_.any_rank->always) return std::nullopt;
  ASSIGN_OR_RETURN(const TriangleSvd svd,
                   DecomposeTriangle(ctx_, solver_, q.vectors, /*vectors=*/!proved));
  values_ = svd.s;
  if (proved) return std::nullopt;
  const double cut_off = problem_.rcond * values_.front();
  rank_ = std::ranges::count_if(values_, [&](double value) { return value > cut_off; });
  if (rank_ == std::ssize(values_) && found.flaw == Conditioning::Flaw::kNone) return std::nullopt;
  ASSIGN_OR_RETURN(LeastSquaresReport report, Solve(q, svd));
  return report;
}

// With R or Rᴴ = U·diag(s)·Vᴴ, and V⁺ for V's first columns over their values:
//   tall:  D = Qᴴ·B,  C = Uᴴ·D[:k],  X = V⁺·C[:rank]
//   wide:  D = B,     C = Uᴴ·D,      X = Q·[V⁺·C[:rank]; 0]
// The other rows of C and D are the residual, in other coordinates.
absl::StatusOr<LeastSquaresReport> MinimumNorm::Solve(const Reflectors& q,
                                                      const TriangleSvd& svd) const {
  const auto [m, count] = problem_.b.shape();
  const Index k = std::ssize(svd.s);
  const bool wide = m < x_.shape().rows;
  const DistView& u = (wide ? svd.v : svd.u).view();
  const DistView& v = (wide ? svd.u : svd.v).view();
  ASSIGN_OR_RETURN(const Scratch d,
                   ctx_.Allocate(x_.type(), FactoredLayout(ctx_.pool(), {m, count})));
  ASSIGN_OR_RETURN(const Scratch c,
                   ctx_.Allocate(x_.type(), FactoredLayout(ctx_.pool(), {k, count})));
  RETURN_IF_ERROR(Copy(ctx_, problem_.b, d.view()));
  if (!wide) RETURN_IF_ERROR(ApplyQ(ctx_, q, Side::kLeft, Op::kAdjoint, d.view()));
  const DistView head = Rows(d.view(), 0, k);
  RETURN_IF_ERROR(Gemm(ctx_, 1, {u, Op::kAdjoint}, {head}, 0, c.view()));
  RETURN_IF_ERROR(Copy(ctx_, {c.view()}, head));
  ctx_.stream().Fill(0, Rows(d.view(), 0, rank_).local);
  ASSIGN_OR_RETURN(std::vector<double> norms, ColumnNorms(ctx_, d.view()));

  // The whole product, with zeros, has the cost that was planned whatever the rank.
  ctx_.stream().Fill(0, Rows(c.view(), rank_, k).local);
  ctx_.stream().Fill(0, x_.local);
  RETURN_IF_ERROR(DivideColumns(ctx_, svd.s, v.Sub({0, 0, k, rank_})));
  RETURN_IF_ERROR(Gemm(ctx_, 1, {v}, {c.view()}, 0, Rows(x_, 0, k)));
  if (wide) RETURN_IF_ERROR(ExpandByQ(ctx_, q, Side::kLeft, x_));
  return LeastSquaresReport{std::move(norms), rank_ > 0 ? svd.s[0] / svd.s[rank_ - 1] : 1,
                            "qr-svd"};
}

}  // namespace tilewise
