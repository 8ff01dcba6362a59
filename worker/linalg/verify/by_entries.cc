// The tests of results whose every entry has its own error bound, such as |A|·|B| for a product.
#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/kernels.h"
#include "worker/linalg/verify/judgement.h"
#include "worker/linalg/verify/verify.h"

namespace tilewise::verify {
namespace {

// α times the product of the factors.
struct Term {
  Coefficient alpha;
  std::vector<Factor> factors;
};

// Terms that add up to 0, but for rounding.
using Equation = std::vector<Term>;

Equation Transposed(Equation equation) {
  for (Term& term : equation) {
    std::ranges::reverse(term.factors);
    for (Factor& factor : term.factors) factor = factor.Transposed();
  }
  return equation;
}

// The worst entry of (the sum of the terms)·x. `make` deals x along an axis.
absl::StatusOr<Worst> Evaluate(Context& ctx, const Equation& equation,
                               absl::FunctionRef<absl::StatusOr<Vector>(const Axis&)> make) {
  std::optional<Vector> sum;
  for (const auto& [alpha, factors] : equation) {
    ASSIGN_OR_RETURN(Vector x, make(factors.back().distribution().cols));
    for (const Factor& factor : std::views::reverse(factors)) {
      ASSIGN_OR_RETURN(x, Times(ctx, &factor == &factors.front() ? alpha : 1, factor, x));
    }
    if (sum) {
      RETURN_IF_ERROR(Accumulate(ctx, std::move(x), *sum));
    } else {
      sum = std::move(x);
    }
  }
  return WorstEntry(ctx, *sum);
}

// A probe adds up the bounds of a whole row, and would hide one wrong entry among them. So it only
// picks the worst row. If one entry of that row could be above the limit, each is then compared
// with its own bound, and only that can fail.
absl::StatusOr<Finding> Measure(Context& ctx, const Tolerance& tolerance, Equation equation, Op op,
                                double scale) {
  if (op != Op::kNone) equation = Transposed(std::move(equation));
  ASSIGN_OR_RETURN(const Worst line, Evaluate(ctx, equation, [&](const Axis& axis) {
                     return Probe(ctx, axis, scale);
                   }));
  const auto length = static_cast<double>(equation.front().factors.back().distribution().cols.size);
  if (line.ratio * length <= tolerance.limit * tolerance.roundoff) return Finding{line.ratio};
  if (!std::isfinite(line.ratio)) {
    return Finding{line.ratio, absl::StrCat(op == Op::kNone ? "row " : "column ", line.index)};
  }
  ASSIGN_OR_RETURN(const Worst entry, Evaluate(ctx, Transposed(equation), [&](const Axis& axis) {
                     return UnitVector(ctx, axis, scale, line.index);
                   }));
  const auto [row, col] = Apply(op, {line.index, entry.index});
  return Finding{entry.ratio, absl::StrCat("row ", row, ", column ", col)};
}

absl::Status RequireFinite(Context& ctx, std::string_view name, Coefficient value) {
  if (std::isfinite(value.real()) && std::isfinite(value.imag())) return absl::OkStatus();
  return ctx.Agree(absl::InvalidArgumentError(absl::StrCat(
      name, " is NaN or infinite, so the result cannot be verified; leave verify out")));
}

}  // namespace

absl::StatusOr<double> Product(Context& ctx, double roundoff, Coefficient alpha, const Operand& a,
                               const Operand& b, Coefficient beta, const Operand& c,
                               const Operand& result) {
  alpha = Rounded(alpha, result.type());
  beta = Rounded(beta, result.type());
  RETURN_IF_ERROR(RequireFinite(ctx, "alpha", alpha));
  RETURN_IF_ERROR(RequireFinite(ctx, "beta", beta));
  Equation equation = {{-1, {result}}};
  std::vector<Input> inputs;
  if (alpha != 0.0) {
    equation.push_back({alpha, {a, b}});
    inputs = {{"A", a}, {"B", b}};
  }
  if (beta != 0.0) {
    equation.push_back({beta, {c}});
    inputs.push_back({"C", c});
  }
  const Tolerance tolerance(result.type(), roundoff, a.shape().cols);
  return Judge(ctx, tolerance, inputs,
               [&](double scale) { return Measure(ctx, tolerance, equation, Op::kNone, scale); });
}

absl::StatusOr<double> TriangularSolution(Context& ctx, double roundoff, Side side,
                                          const TriangularOperand& a, Coefficient alpha,
                                          const Operand& b, const Operand& x) {
  alpha = Rounded(alpha, x.type());
  Equation equation = {{1, {x}}};
  std::vector<Input> inputs;
  if (alpha != 0.0) {
    const Factor triangle(a.matrix, a.uplo,
                          a.diag == Diag::kUnit ? Diagonal::kUnit : Diagonal::kStored);
    std::vector<Factor>& factors = equation.front().factors;
    factors.insert(side == Side::kLeft ? factors.begin() : factors.end(), triangle);
    equation.push_back({-alpha, {b}});
    inputs = {{"A", triangle}, {"B", b}};
  }
  const Tolerance tolerance(x.type(), roundoff, a.matrix.shape().rows);
  // Both the equations and the right-hand sides may differ widely in size.
  return Judge(ctx, tolerance, inputs, [&](double scale) -> absl::StatusOr<Finding> {
    ASSIGN_OR_RETURN(const Finding rows, Measure(ctx, tolerance, equation, Op::kNone, scale));
    ASSIGN_OR_RETURN(const Finding cols, Measure(ctx, tolerance, equation, Op::kTranspose, scale));
    return rows.ratio >= cols.ratio ? rows : cols;
  });
}

}  // namespace tilewise::verify
