// Both products are a multiple of v plus S·p + Y·q. One pass over S and Y gives Sᵀv and Yᵀv, small
// matrices turn those into p and q, and a second pass adds everything up.
#include <cmath>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/status_macros.h"
#include "worker/linalg/cyclic/lbfgs.h"
#include "worker/linalg/cyclic/projection.h"

namespace tilewise {
namespace {

// `weigh` gets the m×2 matrix [Sᵀv, Yᵀv], and leaves its weights there.
absl::Status ApplyCompactForm(Context& ctx, const History& history, const Operand& v,
                              const DistView& result,
                              absl::FunctionRef<absl::StatusOr<PairWeights>(View)> weigh) {
  ASSIGN_OR_RETURN(const PlacedOperand mine, PlaceVector(ctx, history, v));
  ASSIGN_OR_RETURN(Projection projection,
                   Projection::Create(ctx, history, {history.sizes().slots, 2}));
  projection.Add(history.pairs(), {mine.local});
  RETURN_IF_ERROR(projection.Reduce());
  ASSIGN_OR_RETURN(const PairWeights weights, weigh(projection.products()));
  return ComputeInto(ctx, result, history.distribution(), [&](View local) {
    ctx.stream().cyclic().Combine(history.pairs(), weights, mine.local, history.Flat(local));
    return ctx.stream().status();
  });
}

double ScaleOf(const History& history, std::optional<double> gamma) {
  return gamma.value_or(history.state().sy / history.state().yy);
}

// Solves M·x = b in place, by Cholesky. Row i of M's lower triangle is m[i·n …]. False unless M is
// positive definite in floating point.
bool SolvePositiveDefinite(std::vector<double>& m, std::vector<double>& b) {
  const Index n = std::ssize(b);
  for (Index i = 0; i < n; ++i) {
    double* const row = &m[i * n];
    for (Index j = 0; j <= i; ++j) {
      for (Index k = 0; k < j; ++k) row[j] -= row[k] * m[j * n + k];
      if (j < i) row[j] /= m[j * n + j];
    }
    if (!(row[i] > 0 && std::isfinite(row[i]))) return false;
    row[i] = std::sqrt(row[i]);
    for (Index k = 0; k < i; ++k) b[i] -= row[k] * b[k];
    b[i] /= row[i];
  }
  for (Index i = n - 1; i >= 0; --i) {
    b[i] /= m[i * n + i];
    for (Index k = 0; k < i; ++k) b[k] -= m[i * n + k] * b[i];
  }
  return true;
}

// With σ = 1/γ and L the strict lower triangle of SᵀY, H⁻¹·v = σ·v − σ·S·p − Y·q, where
//   (σ·SᵀS + L·D⁻¹·Lᵀ)·p = σ·Sᵀv + L·D⁻¹·Yᵀv  and  q = D⁻¹·(Lᵀp − Yᵀv).
// Turns `products` from [Sᵀv, Yᵀv] into [−σ·p, −q].
absl::Status SolveMiddleSystem(const Ring& ring, double sigma, const std::vector<double>& sy,
                               const std::vector<double>& ss, std::vector<double>& products) {
  const Index n = ring.size();
  std::vector<Index> slot(n);
  for (Index i = 0; i < n; ++i) slot[i] = ring.Slot(i);
  const auto at = [&](const std::vector<double>& gram, Index i, Index j) {
    return gram[slot[i] + slot[j] * ring.slots];
  };
  const auto sv = [&](Index i) -> double& { return products[slot[i]]; };
  const auto yv = [&](Index i) -> double& { return products[slot[i] + ring.slots]; };

  std::vector<double> scaled(n * n);  // L·D^(−1/2), by rows
  std::vector<double> matrix(n * n);
  std::vector<double> p(n);
  for (Index i = 0; i < n; ++i) {
    p[i] = sigma * sv(i);
    for (Index k = 0; k < i; ++k) {
      scaled[i * n + k] = at(sy, i, k) / std::sqrt(at(sy, k, k));
      p[i] += at(sy, i, k) / at(sy, k, k) * yv(k);
    }
    for (Index j = 0; j <= i; ++j) {
      double sum = sigma * at(ss, j, i);
      for (Index k = 0; k < j; ++k) sum += scaled[i * n + k] * scaled[j * n + k];
      matrix[i * n + j] = sum;
    }
  }
  if (!SolvePositiveDefinite(matrix, p)) {
    return absl::FailedPreconditionError(
        "the pairs are so nearly dependent that the Hessian approximation is singular to working "
        "precision; push newer pairs, or start a new history");
  }
  for (Index k = 0; k < n; ++k) {
    for (Index i = k + 1; i < n; ++i) yv(k) -= at(sy, i, k) * p[i];
    yv(k) /= at(sy, k, k);
    sv(k) = -sigma * p[k];
  }
  return absl::OkStatus();
}

}  // namespace

// With R = triu(SᵀY) and D its diagonal: t = R⁻¹·Sᵀv, z = γ·(v − Y·t), H·v = z + S·R⁻ᵀ·(D·t − Yᵀz).
// Yᵀz = γ·(Yᵀv − YᵀY·t), so z is never formed.
absl::Status ApplyInverseHessian(Context& ctx, const History& history, std::optional<double> gamma,
                                 const Operand& v, const DistView& result) {
  return ApplyCompactForm(ctx, history, v, result, [&](View products) {
    using enum CyclicRoutine;
    CyclicKernels& cyclic = ctx.stream().cyclic();
    const Ring ring = history.ring();
    const double scale = ScaleOf(history, gamma);
    const View t = products.Cols(0, 1);
    const View u = products.Cols(1, 1);
    const auto update = [&](View out, CyclicCall call) {
      call.ring = ring;
      call.y = call.result = out;
      cyclic.Apply(call);
    };
    update(t, {.routine = kTrsv, .a = history.sy(), .x = t});
    update(u, {.routine = kHemv, .alpha = scale, .a = history.yy(), .x = t, .beta = -scale});
    update(u, {.routine = kDmv, .a = history.curvatures(), .x = t, .beta = 1});
    update(u, {.routine = kTrsv, .adjoint = true, .a = history.sy(), .x = u});
    return PairWeights{.v_factor = scale, .s_weights = u, .y_weights = t, .y_factor = -scale};
  });
}

absl::Status ApplyHessian(Context& ctx, const History& history, std::optional<double> gamma,
                          const Operand& v, const DistView& result) {
  const double sigma = 1 / ScaleOf(history, gamma);
  const auto weigh = [&](View products) -> absl::StatusOr<PairWeights> {
    ASSIGN_OR_RETURN(const std::vector<double> sy, FetchDoubles(ctx, history.sy()));
    ASSIGN_OR_RETURN(const std::vector<double> ss, FetchDoubles(ctx, history.ss()));
    ASSIGN_OR_RETURN(std::vector<double> values, FetchDoubles(ctx, products));
    RETURN_IF_ERROR(ctx.Agree(SolveMiddleSystem(history.ring(), sigma, sy, ss, values)));
    RETURN_IF_ERROR(StoreDoubles(ctx, values, products));
    return PairWeights{sigma, products.Cols(0, 1), products.Cols(1, 1)};
  };
  return ApplyCompactForm(ctx, history, v, result, weigh);
}

}  // namespace tilewise
