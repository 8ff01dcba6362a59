#include "worker/linalg/spectral/svd.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/householder/blocking.h"
#include "core/spectral/layouts.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/random.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/finite.h"
#include "worker/linalg/householder/apply_q.h"
#include "worker/linalg/householder/qr.h"
#include "worker/linalg/product/gemm.h"
#include "worker/linalg/spectral/small_factor.h"

namespace tilewise {
namespace {

// A matrix that is not wide and, after Factor(), its Q and R.
class Factored {
 public:
  static absl::StatusOr<Factored> Allocate(Context& ctx, ScalarType type, Shape shape) {
    Factored factored;
    ASSIGN_OR_RETURN(factored.matrix_, ctx.Allocate(type, FactoredLayout(ctx.pool(), shape)));
    ASSIGN_OR_RETURN(factored.block_factors_,
                     ctx.Allocate(type, BlockFactorsShape(ctx.pool(), shape.cols)));
    return factored;
  }

  absl::Status Factor(Context& ctx) const {
    ASSIGN_OR_RETURN(const Scratch tau,
                     ctx.Allocate(matrix().type(), Shape{matrix().shape().cols, 1}));
    return Qr(ctx, matrix(), tau.local(), block_factors_.local()).status();
  }

  const DistView& matrix() const { return matrix_.view(); }
  Reflectors q() const { return {{matrix()}, block_factors_.local()}; }

 private:
  Scratch matrix_;
  Scratch block_factors_;
};

// Aᴴ, as far as an op can say it: that of a transpose still lacks a conjugation.
Operand Turned(const Operand& a) {
  return {a.matrix, a.op == Op::kNone ? Op::kAdjoint : Op::kNone};
}

// Says in the SVD's terms why A, or a matrix made from it, was refused.
absl::Status Explain(Context& ctx, const Operand& a, const absl::Status& status) {
  if (!Context::IsAgreed(status)) return status;
  if (absl::IsOutOfRange(status)) return ctx.Agree(SingularValueOverflow(a.type()));
  if (absl::IsInvalidArgument(status)) {
    RETURN_IF_ERROR(RequireFinite(ctx, a, "A", "the SVD needs finite entries"));
  }
  return status;
}

// A power of two that keeps the products of A with columns of modest length well within range.
absl::StatusOr<double> ProductScale(Context& ctx, const Operand& a) {
  const auto complain = [](Rect) { return absl::InvalidArgumentError("A is not finite"); };
  const absl::StatusOr<double> largest = LargestFinite(ctx, a.matrix, complain);
  if (!largest.ok()) return Explain(ctx, a, largest.status());
  const int reach =
      Dispatch(a.type(), []<Scalar T>() { return std::numeric_limits<Real<T>>::max_exponent / 2; });
  return *largest == 0 ? 1 : std::ldexp(1.0, std::clamp(-std::ilogb(*largest), -reach, reach));
}

}  // namespace

// A = Q·R and R = W·diag(s)·Vᴴ give U = Q·[W; 0]. A wide matrix is the mirror image.
absl::Status Svd(Context& ctx, HostSvd host_svd, const Operand& a, const Triplets& triplets) {
  if (a.shape().empty()) return absl::OkStatus();
  const bool wide = a.shape().rows < a.shape().cols;
  const Operand source = wide ? Turned(a) : a;
  ASSIGN_OR_RETURN(const Factored tall, Factored::Allocate(ctx, a.type(), source.shape()));
  RETURN_IF_ERROR(Copy(ctx, source, tall.matrix()));
  if (wide && a.op == Op::kTranspose) ctx.stream().Conjugate(tall.matrix().local);
  RETURN_IF_ERROR(Explain(ctx, a, tall.Factor(ctx)));
  RETURN_IF_ERROR(DecomposeSmallFactor(ctx, host_svd, tall.matrix(),
                                       wide ? Op::kAdjoint : Op::kNone, /*scale=*/1, triplets));
  return wide ? ExpandByQ(ctx, tall.q(), Side::kRight, triplets.vh)
              : ExpandByQ(ctx, tall.q(), Side::kLeft, triplets.u);
}

// Each turn factors A·Z = Y·R′ and then Aᴴ·Y = Z·R. At the end A ≈ Y·Yᴴ·A = Y·Rᴴ·Zᴴ.
absl::Status TruncatedSvd(Context& ctx, HostSvd host_svd, const Operand& a, const Sketch& sketch,
                          const Triplets& triplets) {
  const auto [m, n] = a.shape();
  ASSIGN_OR_RETURN(const double scale, ProductScale(ctx, a));
  ASSIGN_OR_RETURN(const Factored y, Factored::Allocate(ctx, a.type(), {m, sketch.width}));
  ASSIGN_OR_RETURN(const Factored z, Factored::Allocate(ctx, a.type(), {n, sketch.width}));

  // to = scale·op(A)·(the Q of `from`, or at first a random matrix)
  const auto multiply = [&](bool adjoint, bool first) -> absl::Status {
    const Factored& from = adjoint ? y : z;
    const DistView& to = (adjoint ? z : y).matrix();
    ASSIGN_OR_RETURN(const Scratch basis, ctx.Allocate(a.type(), from.matrix().distribution));
    if (first) {
      FillRandom(ctx, sketch.seed, RandomDistribution::kNormal, basis.view());
    } else {
      RETURN_IF_ERROR(FormQ(ctx, from.q(), basis.view()));
    }
    ctx.stream().Scale(scale, basis.local());
    const bool conjugate = adjoint && a.op == Op::kTranspose;
    if (conjugate) ctx.stream().Conjugate(basis.local());
    RETURN_IF_ERROR(Gemm(ctx, 1, adjoint ? Turned(a) : a, {basis.view()}, 0, to));
    if (conjugate) ctx.stream().Conjugate(to.local);
    return absl::OkStatus();
  };
  for (int turn = 0; turn <= sketch.power_iterations; ++turn) {
    RETURN_IF_ERROR(multiply(/*adjoint=*/false, /*first=*/turn == 0));
    RETURN_IF_ERROR(y.Factor(ctx));
    RETURN_IF_ERROR(multiply(/*adjoint=*/true, /*first=*/false));
    RETURN_IF_ERROR(z.Factor(ctx));
  }
  RETURN_IF_ERROR(DecomposeSmallFactor(ctx, host_svd, z.matrix(), Op::kAdjoint, scale, triplets));
  RETURN_IF_ERROR(ExpandByQ(ctx, y.q(), Side::kLeft, triplets.u));
  return ExpandByQ(ctx, z.q(), Side::kRight, triplets.vh);
}

}  // namespace tilewise
