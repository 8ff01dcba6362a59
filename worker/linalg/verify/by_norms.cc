// The tests of factorizations, and of solves through them. Their errors are bounded by the norms of
// rows or columns, so each probe is divided by those, and small ones count as much as large ones.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/probe_terms.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/move_rows.h"
#include "worker/linalg/verify/judgement.h"
#include "worker/linalg/verify/verify.h"

namespace tilewise::verify {
namespace {

Tolerance SquareTolerance(const Operand& a, double roundoff) {
  return {a.type(), roundoff, a.shape().rows};
}

Sizes Mapped(Sizes sizes, absl::FunctionRef<double(double)> function) {
  std::ranges::transform(sizes, sizes.begin(), function);
  return sizes;
}

Sizes Reciprocals(const Sizes& sizes) {
  return Mapped(sizes, [](double size) { return 1 / size; });
}

double Length(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 0.0,
                         [](double sum, double size) { return std::hypot(sum, size); });
}

// Row norms, but none so small that underflow would matter beside it.
absl::StatusOr<Sizes> RowScales(Context& ctx, const Factor& a, const Sizes& weights = {}) {
  ASSIGN_OR_RETURN(const Sizes norms, RowNorms(ctx, a, weights));
  const double least =
      SmallestNormal(a.type()) * (weights.empty() ? 1 : std::max(1.0, std::ranges::max(weights)));
  return Mapped(norms, [&](double norm) { return Saturated(std::max(norm, least)); });
}

// The square roots of the diagonal, whose products bound a positive definite matrix's entries.
absl::StatusOr<Sizes> DiagonalScales(Context& ctx, const Operand& a) {
  Factor diagonal(a, Uplo::kLower, Diagonal::kReal);
  diagonal.reading.above = diagonal.reading.below = false;
  ASSIGN_OR_RETURN(const Sizes entries, RowScales(ctx, diagonal));
  return Mapped(entries, [](double entry) { return std::sqrt(entry); });
}

// What an error of 1 in each of `count` entries adds up to on a probe.
double ProbeLength(double scale, Index count) {
  return scale * std::sqrt(static_cast<double>(std::max<Index>(1, count)));
}

absl::StatusOr<Finding> Compare(Context& ctx, const Vector& errors, const Sizes& scales,
                                double probe_length, std::string_view line) {
  ASSIGN_OR_RETURN(const Worst worst, WorstEntry(ctx, errors, scales));
  return Finding{worst.ratio / probe_length, absl::StrCat(line, " ", worst.index)};
}

// The A of A·X = B, and what rounding explains: `errors` errors of ε·rows[i]·‖cols∘x‖ in a column.
struct System {
  std::vector<Factor> parts;  // one, or two that add up to A
  Sizes rows;
  Sizes cols;  // ones if empty
  Index errors;
  bool is_root = false;  // A is the one part times its adjoint
};

// (A·X − B)ᴴ·p
absl::StatusOr<double> JudgeSystem(Context& ctx, const Tolerance& tolerance, const System& system,
                                   const Factor& b, const Factor& x) {
  const auto& [parts, rows, cols, count, is_root] = system;
  ASSIGN_OR_RETURN(Sizes scales, RowScales(ctx, x.Transposed(), cols));
  // Underflow in B or in a product, beside the smallest row.
  const double least = rows.empty() ? 0 : SmallestNormal(x.type()) / std::ranges::min(rows);
  for (double& scale : scales) scale = std::max(scale, least);
  const auto measure = [&](double scale) -> absl::StatusOr<Finding> {
    ASSIGN_OR_RETURN(const Vector p,
                     Probe(ctx, parts.front().distribution().rows, scale, Reciprocals(rows)));
    ASSIGN_OR_RETURN(Vector mixed, Times(ctx, 1, parts.front().Adjoint(), p));
    if (is_root) {
      ASSIGN_OR_RETURN(mixed, Times(ctx, 1, parts.front(), mixed));
    }
    if (parts.size() > 1) {
      RETURN_IF_ERROR(Accumulate(ctx, Times(ctx, 1, parts.back().Adjoint(), p), mixed));
    }
    ASSIGN_OR_RETURN(const Vector errors, Times(ctx, 1, x.Adjoint(), mixed));
    RETURN_IF_ERROR(Accumulate(ctx, Times(ctx, -1, b.Adjoint(), p), errors));
    return Compare(ctx, errors, scales, ProbeLength(scale, count), "column");
  };
  return Judge(ctx, tolerance, {{"A", parts.front()}, {"B", b}}, measure);
}

// ‖τ − the diagonals of the block factors‖
absl::StatusOr<double> TauError(Context& ctx, const Operand& tau, ConstView block_factors) {
  ASSIGN_OR_RETURN(
      const Scratch error,
      ctx.Allocate(tau.type(), ctx.pool().Distribute(tau.shape(), Layout::kReplicated)));
  RETURN_IF_ERROR(Copy(ctx, tau, error.view()));
  const auto [width, k] = block_factors.shape();
  for (Index first = 0; first < k; first += width) {
    const ConstView t = block_factors.Cols(first, std::min(width, k - first));
    ctx.stream().Axpby(-1, Op::kTranspose, {t.data, t.type, 1, t.cols, t.ld + 1}, 1,
                       error.local().Rows(first, t.cols));
  }
  ASSIGN_OR_RETURN(const Sizes norm, RowNorms(ctx, Operand{error.view(), Op::kTranspose}));
  return norm.front();
}

// ‖Qᴴ·Q·p − p‖, for a probe of the columns that have a reflector.
absl::StatusOr<double> UnitarityError(Context& ctx, const Reflectors& q) {
  const Axis axis = q.vectors.distribution().rows.Sub(0, q.block_factors.cols);
  ASSIGN_OR_RETURN(Vector x, Probe(ctx, axis, 1));
  for (const Op op : {Op::kNone, Op::kAdjoint}) {
    ASSIGN_OR_RETURN(x, TimesQ(ctx, q, op, x));
  }
  RETURN_IF_ERROR(Accumulate(ctx, Probe(ctx, axis, -1), x));
  return Norm(ctx, x);
}

}  // namespace

absl::StatusOr<double> GeneralSolution(Context& ctx, double roundoff, const Operand& a,
                                       const Scaling& scaling, const Operand& b, const Operand& x) {
  // The scaled matrix has a norm of about 1, so the errors of all rows share one bound. A probe
  // makes a few times the norm of them.
  constexpr Index kErrors = 16;
  return JudgeSystem(ctx, SquareTolerance(a, roundoff),
                     {{a}, Reciprocals(scaling.rows), Reciprocals(scaling.cols), kErrors}, b, x);
}

absl::StatusOr<double> DefiniteSolution(Context& ctx, double roundoff, const HermitianOperand& a,
                                        const Operand& b, const Operand& x) {
  ASSIGN_OR_RETURN(const Sizes roots, DiagonalScales(ctx, a.matrix));
  return JudgeSystem(ctx, SquareTolerance(a.matrix, roundoff),
                     {HermitianParts(a), roots, roots, b.shape().rows}, b, x);
}

absl::StatusOr<double> FactoredSolution(Context& ctx, double roundoff, const Operand& l,
                                        const Operand& b, const Operand& x) {
  ASSIGN_OR_RETURN(const Sizes roots, RowScales(ctx, l));
  return JudgeSystem(ctx, SquareTolerance(l, roundoff),
                     {{l}, roots, roots, b.shape().rows, /*is_root=*/true}, b, x);
}

absl::StatusOr<double> LuFactorization(Context& ctx, double roundoff, const Operand& a,
                                       const LuFactors& factors) {
  if (a.shape().empty()) return 0.0;
  const auto [m, n] = a.shape();
  const Index k = std::min(m, n);
  const Factor lower(factors.lu.Sub({0, 0, m, k}), Uplo::kLower, Diagonal::kUnit);
  const Factor upper(factors.lu.Sub({0, 0, k, n}), Uplo::kUpper, Diagonal::kStored);
  ASSIGN_OR_RETURN(const Sizes norms, RowScales(ctx, Factor(a).Transposed()));
  const auto measure = [&](double scale) -> absl::StatusOr<Finding> {
    ASSIGN_OR_RETURN(const Vector p, Probe(ctx, a.distribution().cols, scale, Reciprocals(norms)));
    ASSIGN_OR_RETURN(const Vector errors, Times(ctx, -1, a, p));
    RETURN_IF_ERROR(MoveRows(ctx, {.from = factors.order}, errors.view()));
    ASSIGN_OR_RETURN(const Vector image, Times(ctx, 1, upper, p));
    RETURN_IF_ERROR(Accumulate(ctx, Times(ctx, 1, lower, image), errors));
    ASSIGN_OR_RETURN(const Worst worst, WorstEntry(ctx, errors));
    return Finding{worst.ratio, absl::StrCat("row ", factors.order[worst.index])};
  };
  return Judge(ctx, {a.type(), roundoff, k}, {{"A", a}}, measure);
}

absl::StatusOr<double> CholeskyFactor(Context& ctx, double roundoff, const HermitianOperand& a,
                                      const Operand& l) {
  const Index n = l.shape().rows;
  const std::vector<Factor> parts = HermitianParts(a);
  ASSIGN_OR_RETURN(const Sizes roots, DiagonalScales(ctx, a.matrix));
  const auto measure = [&](double scale) -> absl::StatusOr<Finding> {
    ASSIGN_OR_RETURN(const Vector p, Probe(ctx, l.distribution().rows, scale, Reciprocals(roots)));
    ASSIGN_OR_RETURN(Vector errors, Times(ctx, 1, Factor(l).Adjoint(), p));
    ASSIGN_OR_RETURN(errors, Times(ctx, 1, l, errors));
    for (const Factor& part : parts) {
      RETURN_IF_ERROR(Accumulate(ctx, Times(ctx, -1, part, p), errors));
    }
    return Compare(ctx, errors, roots, ProbeLength(scale, n), "row");
  };
  return Judge(ctx, SquareTolerance(l, roundoff), {{"A", parts.front()}}, measure);
}

absl::StatusOr<double> QrFactors(Context& ctx, double roundoff, const Operand& a,
                                 const Reflectors& q, const Operand& tau, const Operand& r) {
  if (a.shape().empty()) return 0.0;
  const Factor top(q.vectors.Sub(Whole(r.shape())), Uplo::kUpper, Diagonal::kStored);
  ASSIGN_OR_RETURN(const Sizes norms, RowScales(ctx, Factor(r).Transposed()));
  const auto measure = [&](double scale) -> absl::StatusOr<Finding> {
    constexpr std::string_view kPlaces[] = {"τ", "Qᴴ·Q − I", "the R above the reflectors",
                                            "A − Q·R"};
    const auto [k, n] = r.shape();
    Sizes ratios(std::size(kPlaces));
    ASSIGN_OR_RETURN(ratios[0], TauError(ctx, tau, q.block_factors));
    ASSIGN_OR_RETURN(ratios[1], UnitarityError(ctx, q));
    ratios[1] /= ProbeLength(1, k);

    ASSIGN_OR_RETURN(const Vector p, Probe(ctx, r.distribution().cols, scale, Reciprocals(norms)));
    ASSIGN_OR_RETURN(const Vector rp, Times(ctx, 1, r, p));
    const auto distance = [&](const Factor& matrix, const absl::StatusOr<Vector>& expected,
                              double& ratio) -> absl::Status {
      RETURN_IF_ERROR(expected.status());
      RETURN_IF_ERROR(Accumulate(ctx, Times(ctx, -1, matrix, p), *expected));
      ASSIGN_OR_RETURN(ratio, Norm(ctx, *expected));
      ratio /= ProbeLength(scale, n);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(distance(a, TimesQ(ctx, q, Op::kNone, rp), ratios[3]));
    RETURN_IF_ERROR(distance(top, Times(ctx, 1, r, p), ratios[2]));
    const auto mine = std::ranges::max_element(ratios);
    ASSIGN_OR_RETURN(const Worst worst, AmongRanks(ctx, {*mine, mine - ratios.begin()}));
    return Finding{worst.ratio, std::string(kPlaces[worst.index])};
  };
  return Judge(ctx, QrTolerance(ctx, a.type(), roundoff, a.shape()), {{"A", a}}, measure);
}

// The gradient is Aᴴ·(A·X − B) + damp²·X. Where A is absent, A = Q·R and Aᴴ·A = Rᴴ·R.
absl::StatusOr<double> LeastSquaresSolution(Context& ctx, double roundoff,
                                            const LeastSquaresProblem& problem,
                                            std::span<const double> residual_norms,
                                            const Operand& x) {
  const Factor b = problem.b;
  const double damp = problem.damp;
  const Index n = x.shape().rows;
  const bool wide = problem.b.shape().rows < n;
  const Factor a = problem.a ? *problem.a
                             : Factor(problem.factorization->vectors.Sub({0, 0, n, n}),
                                      Uplo::kUpper, Diagonal::kStored);
  Tolerance tolerance = QrTolerance(ctx, x.type(), roundoff, {problem.b.shape().rows, n});
  if (problem.any_rank) {
    tolerance.limit += problem.rcond / roundoff;  // for the singular values that count as 0
  } else if (wide && damp == 0) {
    ASSIGN_OR_RETURN(const Sizes rows, RowScales(ctx, a));
    return JudgeSystem(ctx, tolerance, {{a}, rows, {}, std::ssize(rows)}, b, x);
  }

  ASSIGN_OR_RETURN(Sizes norms, RowScales(ctx, a.Transposed()));
  // The QR of a wide matrix's adjoint, like the SVD, lets an error in one column come from all the
  // others.
  if (wide || problem.any_rank) norms.assign(n, Length(norms));
  norms = Mapped(norms, [&](double norm) { return Saturated(std::hypot(norm, damp)); });
  ASSIGN_OR_RETURN(Sizes scales, RowScales(ctx, Factor(x).Transposed(), norms));
  ASSIGN_OR_RETURN(const Sizes sides, RowScales(ctx, b.Transposed()));
  for (size_t j = 0; j < scales.size(); ++j) {
    // There, X is solved for as part of one vector with (B − A·X)/damp.
    scales[j] += sides[j] + (wide && damp > 0 ? norms.front() * (residual_norms[j] / damp) : 0);
  }
  const auto measure = [&](double scale) -> absl::StatusOr<Finding> {
    const Axis axis = a.distribution().cols;
    ASSIGN_OR_RETURN(Vector image, Probe(ctx, axis, scale, Reciprocals(norms)));
    ASSIGN_OR_RETURN(image, Times(ctx, 1, a, image));
    ASSIGN_OR_RETURN(Vector errors, Times(ctx, 1, a.Adjoint(), image));
    const Sizes shifts = Mapped(norms, [&](double norm) { return damp * (damp / norm); });
    RETURN_IF_ERROR(Accumulate(ctx, Probe(ctx, axis, scale, shifts), errors));
    ASSIGN_OR_RETURN(errors, Times(ctx, 1, Factor(x).Adjoint(), errors));
    if (!problem.a) {
      ASSIGN_OR_RETURN(image, TimesQ(ctx, *problem.factorization, Op::kNone, image));
    }
    RETURN_IF_ERROR(Accumulate(ctx, Times(ctx, -1, b.Adjoint(), image), errors));
    return Compare(ctx, errors, scales, ProbeLength(scale, n), "column");
  };
  return Judge(ctx, tolerance, {{problem.a ? "A" : "R", a}, {"B", b}}, measure);
}

}  // namespace tilewise::verify
