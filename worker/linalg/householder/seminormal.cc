#include "worker/linalg/householder/seminormal.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/householder/blocking.h"
#include "core/householder/least_squares_layouts.h"
#include "core/status_macros.h"
#include "worker/device/lapack.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/householder/block_reflector.h"
#include "worker/linalg/householder/doubled_residual.h"
#include "worker/linalg/householder/local.h"
#include "worker/linalg/householder/range.h"

namespace tilewise {
namespace {

absl::StatusOr<Scratch> AllocateOnAll(Context& ctx, ScalarType type, Shape shape) {
  return ctx.Allocate(type, ctx.pool().Distribute(shape, Layout::kReplicated));
}

// product = Aᴴ·C over all ranks' rows
absl::Status Project(Context& ctx, ConstView a, ConstView c, View product) {
  RETURN_IF_ERROR(LongProduct(ctx, Op::kAdjoint, Op::kNone, a, c, product));
  return ctx.Wait(ctx.communicator().AllReduce(Group::kWorld, product));
}

// Rᴴ·R = G, which is overwritten. False if a diagonal block is rejected on any rank.
absl::StatusOr<bool> FactorGram(Context& ctx, View gram, View r) {
  Stream& stream = ctx.stream();
  const Index n = gram.cols;
  const Index leaf = LeafWidth(ctx.pool(), gram.type);
  ASSIGN_OR_RETURN(const Scratch spare, ctx.Allocate(gram.type, Shape{leaf, 3 * leaf}));
  ASSIGN_OR_RETURN(const Scratch verdicts, ctx.Allocate(gram.type, Shape{CeilDiv(n, leaf), 1}));
  stream.Fill(0, spare.local());
  for (Index first = 0; first < n; first += leaf) {
    const Index width = std::min(leaf, n - first);
    const Index end = first + width;
    const Rect block{first, first, width, width};
    const Rect beside{first, end, width, n - end};
    const auto unused = [&](Index i) { return spare.local().Sub({0, i * leaf, width, width}); };
    stream.lapack().RunCholeskyRound({.gram = gram.Sub(block),
                                      .top = unused(0),
                                      .first = true,
                                      .factors = r.Sub(block),
                                      .divisor = unused(1),
                                      .block_factor = unused(2),
                                      .verdict = verdicts.local().Rows(first / leaf, 1)});
    stream.Copy(Op::kNone, gram.Sub(beside), r.Sub(beside));
    stream.Trsm(Side::kLeft, Uplo::kUpper, Op::kAdjoint, Diag::kNonUnit, 1, r.Sub(block),
                r.Sub(beside));
    stream.RankK(Uplo::kUpper, Op::kAdjoint, Op::kNone, -1, r.Sub(beside), 1,
                 gram.Sub({end, end, n - end, n - end}));
  }
  ASSIGN_OR_RETURN(const std::vector<double> found, DownloadMagnitudes(ctx, verdicts.local()));
  double rejected = std::ranges::count(found, static_cast<double>(Verdict::kRejected));
  RETURN_IF_ERROR(ctx.MaxOverRanks(rejected));
  return rejected == 0;
}

}  // namespace

absl::StatusOr<std::optional<LeastSquaresReport>> TrySeminormal(Context& ctx,
                                                                const LeastSquaresProblem& problem,
                                                                double max_condition,
                                                                const DistView& x) {
  Stream& stream = ctx.stream();
  const ConstDistView& a = problem.a->matrix;
  const ScalarType type = a.type();
  const Index n = a.shape().cols;
  const double shift = problem.damp * problem.damp;
  ASSIGN_OR_RETURN(
      const Scratch residual,
      ctx.Allocate(type, Distribution{a.distribution.rows, x.distribution.cols.Replicated()}));
  RETURN_IF_ERROR(Copy(ctx, problem.b, residual.view()));
  ASSIGN_OR_RETURN(std::vector<double> norms, ColumnNorms(ctx, residual.view()));
  if (!SquaresInRange(norms, type)) return std::nullopt;

  // Rᴴ·R = Aᴴ·A + damp²·I
  ASSIGN_OR_RETURN(const Scratch gram, AllocateOnAll(ctx, type, {n, n}));
  ASSIGN_OR_RETURN(const Scratch r, AllocateOnAll(ctx, type, {n, n}));
  RETURN_IF_ERROR(Project(ctx, a.local, a.local, gram.local()));
  stream.Fill(shift, DiagonalOf(r.local()));
  stream.Axpby(1, Op::kNone, DiagonalOf(r.local()), 1, DiagonalOf(gram.local()));
  ASSIGN_OR_RETURN(const bool factored, FactorGram(ctx, gram.local(), r.local()));
  if (!factored) return std::nullopt;
  ASSIGN_OR_RETURN(
      const Conditioning found,
      EstimateCondition(ctx, {{r.view()}}, std::max(problem.rcond, 1 / max_condition)));
  if (found.flaw != Conditioning::Flaw::kNone || !SquaresInRange(found.column_norms, type)) {
    return std::nullopt;
  }
  if (problem.any_rank && !ProvesFullRank(found, problem.rcond)) return std::nullopt;

  // X += (Rᴴ·R)⁻¹·(Aᴴ·residual − damp²·X). Each round shrinks the error by ε·condition².
  ASSIGN_OR_RETURN(const Scratch solution, AllocateOnAll(ctx, type, x.shape()));
  ASSIGN_OR_RETURN(const Scratch step, AllocateOnAll(ctx, type, x.shape()));
  stream.Fill(0, solution.local());
  for (int round = 0; round < 2; ++round) {
    if (round == 0 || found.condition <= kPlainSeminormalCondition) {
      RETURN_IF_ERROR(Project(ctx, a.local, residual.local(), step.local()));
      stream.Axpby(-shift, Op::kNone, solution.local(), 1, step.local());
    } else {
      // The rounding of this long sum would reach X, times condition². QR has no such error.
      stream.Fill(0, step.local());
      RETURN_IF_ERROR(DoubledResidual(ctx, Op::kAdjoint, a, residual.view(), -shift,
                                      solution.view(), step.view()));
      stream.Scale(-1, step.local());
    }
    for (const Op op : {Op::kAdjoint, Op::kNone}) {
      stream.Trsm(Side::kLeft, Uplo::kUpper, op, Diag::kNonUnit, 1, r.local(), step.local());
    }
    stream.Axpby(1, Op::kNone, step.local(), 1, solution.local());
    stream.Gemm(Op::kNone, Op::kNone, -1, a.local, step.local(), 1, residual.local());
  }
  RETURN_IF_ERROR(Copy(ctx, {solution.view()}, x));
  ASSIGN_OR_RETURN(norms, ColumnNorms(ctx, residual.view()));
  return LeastSquaresReport{std::move(norms), found.condition, "seminormal"};
}

}  // namespace tilewise
