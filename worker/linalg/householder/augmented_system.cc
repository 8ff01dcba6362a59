#include "worker/linalg/householder/augmented_system.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/householder/doubled_residual.h"

namespace tilewise {
namespace {

// Each correction gains about −log₁₀(ε·condition) digits, so few problems need more than three.
constexpr int kMaxCorrections = 20;

}  // namespace

TriangularOperand UpperFactor(const Reflectors& factorization) {
  const Index n = factorization.vectors.shape().cols;
  return {factorization.vectors.Sub({0, 0, n, n}), Uplo::kUpper};
}

AugmentedSystem::AugmentedSystem(Context& ctx, const Reflectors& factorization,
                                 std::span<const double> column_norms)
    : ctx_(ctx), q_(factorization) {
  const auto [least, most] = std::ranges::minmax(column_norms);
  const int limit = Dispatch(
      q_.vectors.type(), []<Scalar T>() { return -std::numeric_limits<Real<T>>::min_exponent; });
  alpha_ = std::ldexp(1, std::clamp((std::ilogb(least) + std::ilogb(most)) / 2, -limit, limit));
}

absl::Status AugmentedSystem::Solve(const AugmentedPair& pair, bool top_is_zero) const {
  const auto& [f, g] = pair;
  Stream& stream = ctx_.stream();
  const TriangularOperand r = UpperFactor(q_);

  // H = R⁻ᴴ·G
  RETURN_IF_ERROR(TrsmAdjoint(ctx_, Side::kLeft, r, g));

  // [D₁; D₂] = Qᴴ·F
  if (!top_is_zero) RETURN_IF_ERROR(ApplyQ(ctx_, q_, Side::kLeft, Op::kAdjoint, f));
  ASSIGN_OR_RETURN(const Scratch d1, ctx_.Allocate(g.type(), g.distribution));
  const DistView head = f.Sub(Whole(g.shape()));
  RETURN_IF_ERROR(Copy(ctx_, {head}, d1.view()));

  // Y = Q·[H; D₂/α]
  stream.Scale(1 / alpha_, f.local);
  RETURN_IF_ERROR(Copy(ctx_, {g}, head));
  RETURN_IF_ERROR(ApplyQ(ctx_, q_, Side::kLeft, Op::kNone, f));

  // W = R⁻¹·(D₁ − α·H)
  stream.Axpby(1, Op::kNone, d1.local(), -alpha_, g.local);
  return Trsm(ctx_, Side::kLeft, r, g);
}

absl::Status AugmentedSystem::Refine(const ConstDistView& m,
                                     absl::FunctionRef<absl::Status(const AugmentedPair&)> load,
                                     Answer answer, const AugmentedPair& solution) const {
  const auto& [y, w] = solution;
  ASSIGN_OR_RETURN(const Scratch top, ctx_.Allocate(y.type(), y.distribution));
  ASSIGN_OR_RETURN(const Scratch bottom, ctx_.Allocate(w.type(), w.distribution));
  const AugmentedPair change{top.view(), bottom.view()};
  const auto watched = answer == Answer::kY ? &AugmentedPair::top : &AugmentedPair::bottom;

  // The size of each column's last correction, and 0 once the column is done.
  std::vector<double> last(y.shape().cols, std::numeric_limits<double>::infinity());
  for (int round = 0; round < kMaxCorrections; ++round) {
    RETURN_IF_ERROR(load(change));
    RETURN_IF_ERROR(DoubledResidual(ctx_, Op::kNone, m, w, alpha_, y, change.top));
    RETURN_IF_ERROR(DoubledResidual(ctx_, Op::kAdjoint, m, y, 0, w, change.bottom));
    RETURN_IF_ERROR(Solve(change, /*top_is_zero=*/false));
    ASSIGN_OR_RETURN(const std::vector<double> steps, ColumnNorms(ctx_, change.*watched));
    ASSIGN_OR_RETURN(const std::vector<double> sizes, ColumnNorms(ctx_, solution.*watched));

    // A correction that does not shrink, or is NaN, is dropped.
    for (const auto part : {&AugmentedPair::top, &AugmentedPair::bottom}) {
      const Index rows = (change.*part).shape().rows;
      for (Index first = 0, end = 0; first < std::ssize(last); first = ++end) {
        while (end < std::ssize(last) && !(steps[end] < last[end])) ++end;
        ctx_.stream().Fill(0, (change.*part).Sub({0, first, rows, end - first}).local);
      }
      ctx_.stream().Axpby(1, Op::kNone, (change.*part).local, 1, (solution.*part).local);
    }
    double unfinished = 0;
    for (size_t j = 0; j < last.size(); ++j) {
      const bool improving = steps[j] > Epsilon(y.type()) * sizes[j] && steps[j] < last[j] / 2;
      last[j] = improving ? steps[j] : 0;
      unfinished += improving ? 1 : 0;
    }
    RETURN_IF_ERROR(ctx_.MaxOverRanks(unfinished));
    if (unfinished == 0) break;
  }
  return ctx_.stream().status();
}

}  // namespace tilewise
