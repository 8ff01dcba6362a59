#include "worker/linalg/householder/least_squares.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/errors/cause.h"
#include "core/householder/blocking.h"
#include "core/householder/least_squares_layouts.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/householder/augmented_system.h"
#include "worker/linalg/householder/qr.h"
#include "worker/linalg/householder/seminormal.h"

namespace tilewise {
namespace {

// A small problem that would lose more than two digits is refined unasked.
constexpr double kRefinedCondition = 100;

DistView RowsFrom(const DistView& a, Index first) {
  return a.Sub({first, 0, a.shape().rows - first, a.shape().cols});
}

// With M = [A; damp·I] this is ordinary least squares for [B; 0]. For a wide A, M = [Aᴴ; damp·I]
// and [X; S] is the shortest solution of A·X + damp·S = B.
class Solver {
 public:
  Solver(Context& ctx, const LeastSquaresProblem& problem, bool damped)
      : ctx_(ctx),
        problem_(problem),
        a_(problem.factorization && !problem.refine ? problem.factorization->vectors : *problem.a),
        b_(problem.b),
        case_{a_.distribution(), b_.distribution(), damped, problem.refine},
        layouts_(ctx.pool(), case_) {}

  absl::StatusOr<LeastSquaresReport> WithoutUnknownsOrEquations(const DistView& x) const {
    ctx_.stream().Fill(0, x.local);
    if (b_.shape().empty()) return LeastSquaresReport{std::vector<double>(b_.shape().cols)};
    ASSIGN_OR_RETURN(const Scratch residual, ctx_.Allocate(b_.type(), layouts_.top));
    RETURN_IF_ERROR(Copy(ctx_, b_, residual.view()));
    ASSIGN_OR_RETURN(std::vector<double> norms, ColumnNorms(ctx_, residual.view()));
    return LeastSquaresReport{std::move(norms)};
  }

  absl::StatusOr<LeastSquaresReport> FactorAndSolve(const DistView& x) const {
    if (a_.op == Op::kNone && SuitsSeminormal(case_) &&
        !(problem_.any_rank && problem_.any_rank->always)) {
      double limit = MaxSeminormalCondition(case_, a_.type());
      if (IsCheapToRefine(case_)) limit = std::min(limit, kRefinedCondition);
      ASSIGN_OR_RETURN(auto quick, TrySeminormal(ctx_, problem_, limit, x));
      if (quick) return *std::move(quick);
    }
    const Index k = layouts_.m.cols.size;
    ASSIGN_OR_RETURN(const Scratch m, Stack());
    ASSIGN_OR_RETURN(const Scratch tau, ctx_.Allocate(a_.type(), Shape{k, 1}));
    ASSIGN_OR_RETURN(const Scratch t, ctx_.Allocate(a_.type(), BlockFactorsShape(ctx_.pool(), k)));
    ASSIGN_OR_RETURN(const QrMethod method, Qr(ctx_, m.view(), tau.local(), t.local()));
    ASSIGN_OR_RETURN(LeastSquaresReport report, Solve({{m.view()}, t.local()}, x));
    if (report.method.empty()) report.method = Name(method);
    return report;
  }

  // `q` factors M.
  absl::StatusOr<LeastSquaresReport> Solve(const Reflectors& q, const DistView& x) const {
    ASSIGN_OR_RETURN(
        const Conditioning found,
        EstimateCondition(ctx_, UpperFactor(q), problem_.any_rank ? 0 : problem_.rcond));
    if (problem_.any_rank && found.flaw != Conditioning::Flaw::kNotFinite) {
      ASSIGN_OR_RETURN(auto solved, problem_.any_rank->solve(q, found));
      if (solved) return *std::move(solved);
    }
    RETURN_IF_ERROR(ctx_.Agree(Judge(found)));
    ASSIGN_OR_RETURN(const Scratch top, ctx_.Allocate(a_.type(), layouts_.top));
    ASSIGN_OR_RETURN(const Scratch bottom, ctx_.Allocate(a_.type(), layouts_.bottom));
    const AugmentedPair pair{top.view(), bottom.view()};
    RETURN_IF_ERROR(Load(pair));

    const bool refine = problem_.refine || (!problem_.factorization && IsCheapToRefine(case_) &&
                                            found.condition > kRefinedCondition);
    // The residual is `scale` times these rows.
    DistView residual = RowsFrom(pair.top, x.shape().rows);
    double scale = layouts_.wide ? problem_.damp : 1;
    if (!layouts_.wide && problem_.damp == 0 && !refine) {
      // Qᴴ·B = [R·X; the residual in other coordinates]
      RETURN_IF_ERROR(ApplyQ(ctx_, q, Side::kLeft, Op::kAdjoint, pair.top));
      RETURN_IF_ERROR(Copy(ctx_, {pair.top.Sub(Whole(x.shape()))}, pair.bottom));
      RETURN_IF_ERROR(Trsm(ctx_, Side::kLeft, UpperFactor(q), pair.bottom));
    } else {
      const AugmentedSystem system(ctx_, q, found.column_norms);
      RETURN_IF_ERROR(system.Solve(pair, /*top_is_zero=*/layouts_.wide));
      if (refine) RETURN_IF_ERROR(Refine(system, pair));
      if (!layouts_.wide) {
        residual = pair.top.Sub(Whole(b_.shape()));
        scale = system.alpha();
      }
    }
    RETURN_IF_ERROR(Copy(ctx_, {layouts_.wide ? pair.top.Sub(Whole(x.shape())) : pair.bottom}, x));
    ASSIGN_OR_RETURN(std::vector<double> norms, ColumnNorms(ctx_, residual));
    for (double& norm : norms) norm *= scale;
    return LeastSquaresReport{std::move(norms), found.condition};
  }

  // `q` factors A alone. With Qᴴ·B = [D₁; D₂], what is left is the damped problem for R and D₁.
  absl::StatusOr<LeastSquaresReport> ReduceAndSolve(const Reflectors& q, const DistView& x) const {
    ASSIGN_OR_RETURN(const Scratch d, ctx_.Allocate(a_.type(), layouts_.top));
    ASSIGN_OR_RETURN(const Scratch r, ctx_.Allocate(a_.type(), layouts_.square));
    RETURN_IF_ERROR(ApplyQ(ctx_, q, Side::kLeft, Op::kAdjoint, b_, d.view()));
    RETURN_IF_ERROR(ExtractR(ctx_, q.vectors, r.view()));
    const LeastSquaresProblem reduced{.a = Operand{r.view()},
                                      .b = {d.view().Sub(Whole(x.shape()))},
                                      .damp = problem_.damp,
                                      .rcond = problem_.rcond};
    ASSIGN_OR_RETURN(LeastSquaresReport report,
                     Solver(ctx_, reduced, /*damped=*/true).FactorAndSolve(x));
    ASSIGN_OR_RETURN(const std::vector<double> unreachable,
                     ColumnNorms(ctx_, RowsFrom(d.view(), x.shape().rows)));
    for (size_t j = 0; j < unreachable.size(); ++j) {
      report.residual_norms[j] = std::hypot(report.residual_norms[j], unreachable[j]);
    }
    return report;
  }

 private:
  // A copy of M.
  absl::StatusOr<Scratch> Stack() const {
    ASSIGN_OR_RETURN(Scratch m, ctx_.Allocate(a_.type(), layouts_.m));
    const Operand source = layouts_.wide ? a_.Turned() : a_;
    const DistView head = m.view().Sub(Whole(source.shape()));
    RETURN_IF_ERROR(Copy(ctx_, source, head));
    if (layouts_.wide && a_.op == Op::kTranspose) ctx_.stream().Conjugate(head.local);
    if (problem_.damp > 0) {
      const DistView tail = RowsFrom(m.view(), head.shape().rows);
      SetIdentity(ctx_, tail, problem_.damp);
    }
    return m;
  }

  absl::Status Load(const AugmentedPair& pair) const {
    ctx_.stream().Fill(0, pair.bottom.local);
    ctx_.stream().Fill(0, RowsFrom(pair.top, layouts_.wide ? 0 : b_.shape().rows).local);
    return Copy(ctx_, b_, layouts_.wide ? pair.bottom : pair.top.Sub(Whole(b_.shape())));
  }

  absl::Status Refine(const AugmentedSystem& system, const AugmentedPair& pair) const {
    Scratch copy;
    ConstDistView m = a_.matrix;
    if (a_.op != Op::kNone || !Aligned(m.distribution, layouts_.m) || layouts_.wide) {
      ASSIGN_OR_RETURN(copy, Stack());
      m = copy.view();
    }
    using Answer = AugmentedSystem::Answer;
    return system.Refine(
        m, [&](const AugmentedPair& sides) { return Load(sides); },
        layouts_.wide ? Answer::kY : Answer::kW, pair);
  }

  absl::Status Judge(const Conditioning& found) const {
    const char* const line = layouts_.wide ? "row" : "column";
    std::string evidence;
    switch (found.flaw) {
      case Conditioning::Flaw::kNone:
        return absl::OkStatus();
      case Conditioning::Flaw::kNotFinite:
        return LinearAlgebraError(absl::StrFormat(
            "column %d (counting from 0) of the factorization's R holds NaN or infinity",
            found.column));
      case Conditioning::Flaw::kZeroPivot:
        evidence = "R has 0 on its diagonal there";
        break;
      case Conditioning::Flaw::kIllConditioned:
        evidence = DescribeCondition(found.condition, problem_.rcond);
        break;
    }
    const std::string cause =
        found.column == 0 ? "is zero" : absl::StrFormat("depends on the %ss before it", line);
    return LinearAlgebraError(absl::StrFormat(
        "A is rank-deficient or numerically singular: %s %d (counting from 0) %s (%s); drop that "
        "%s, ask for the minimum-norm solution, or raise damp from %g",
        line, found.column, cause, evidence, line, problem_.damp));
  }

  Context& ctx_;
  const LeastSquaresProblem& problem_;
  // Only its distribution is used if it is the factorization's vectors.
  const Operand a_;
  const Operand b_;
  const LeastSquaresCase case_;
  const LeastSquaresLayouts layouts_;
};

absl::StatusOr<LeastSquaresReport> SolveUnchecked(Context& ctx, const LeastSquaresProblem& problem,
                                                  const DistView& x) {
  const bool damped = problem.damp > 0;
  // Refinement needs the factorization of the whole damped matrix.
  const bool reuse = problem.factorization && !(damped && problem.refine);
  const Solver solver(ctx, problem, damped && !reuse);
  if (x.shape().rows == 0 || problem.b.shape().rows == 0) {
    return solver.WithoutUnknownsOrEquations(x);
  }
  if (!reuse) return solver.FactorAndSolve(x);
  return damped ? solver.ReduceAndSolve(*problem.factorization, x)
                : solver.Solve(*problem.factorization, x);
}

}  // namespace

bool ProvesFullRank(const Conditioning& found, double rcond) {
  if (found.flaw != Conditioning::Flaw::kNone) return false;
  const auto [least, most] = std::ranges::minmax(found.column_norms);
  return least / most / (kMostUnderestimate * kMostUnderestimate * found.condition) > rcond;
}

absl::StatusOr<LeastSquaresReport> SolveLeastSquares(Context& ctx,
                                                     const LeastSquaresProblem& problem,
                                                     const DistView& x) {
  constexpr std::string_view kAdvice = "least squares needs finite entries";
  RETURN_IF_ERROR(RequireFinite(ctx, problem.b, "B", kAdvice));
  // Otherwise QR looks at A as it is, or A is not used.
  if (problem.factorization ? problem.refine : x.shape().rows > problem.b.shape().rows) {
    RETURN_IF_ERROR(RequireFinite(ctx, *problem.a, "A", kAdvice));
  }
  ASSIGN_OR_RETURN(LeastSquaresReport report, SolveUnchecked(ctx, problem, x));
  RETURN_IF_ERROR(RequireFinite(ctx, {x}, "the solution",
                                problem.factorization
                                    ? "it overflows, or the factorization is not finite"
                                    : "it overflows, so scale A up or B down"));
  return report;
}

}  // namespace tilewise
