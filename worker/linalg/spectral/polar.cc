#include "worker/linalg/spectral/polar.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/householder/blocking.h"
#include "core/spectral/polar_schedule.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/random.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/cholesky.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/householder/apply_q.h"
#include "worker/linalg/householder/qr.h"
#include "worker/linalg/householder/range.h"
#include "worker/linalg/product/gemm.h"
#include "worker/linalg/product/gram.h"

namespace tilewise {
namespace {

void SetIdentity(Context& ctx, const DistView& a) {
  ctx.stream().Fill(0, a.local);
  FillDiagonal(ctx, 1, a);
}

// [√c·X; I] = [Q₁; Q₂]·R gives X·(I + c·Xᴴ·X)⁻¹ = Q₁·Q₂ᴴ/√c. The zeros of I make a band of n rows,
// and Q₂ = R⁻¹ a triangle.
absl::Status StepByQr(Context& ctx, const PolarStep& step, const DistView& x) {
  const Index n = x.shape().rows;
  const Rect top{0, 0, n, n};
  const Rect bottom{n, 0, n, n};
  const Distribution layout = ctx.pool().Distribute({2 * n, n}, Layout::kGrid);
  const double root = std::sqrt(step.c);
  ASSIGN_OR_RETURN(const Scratch q, ctx.Allocate(x.type(), layout));
  {
    ASSIGN_OR_RETURN(const Scratch stack, ctx.Allocate(x.type(), layout));
    ASSIGN_OR_RETURN(const Scratch tau, ctx.Allocate(x.type(), Shape{n, 1}));
    ASSIGN_OR_RETURN(const Scratch t, ctx.Allocate(x.type(), BlockFactorsShape(ctx.pool(), n)));
    ctx.stream().Axpby(root, Op::kNone, x.local, 0, stack.view().Sub(top).local);
    SetIdentity(ctx, stack.view().Sub(bottom));
    RETURN_IF_ERROR(Qr(ctx, stack.view(), tau.local(), t.local(), /*band=*/n).status());
    RETURN_IF_ERROR(FormQ(ctx, {{stack.view()}, t.local()}, q.view(), /*band=*/n));
  }
  const DistView product = q.view().Sub(top);
  RETURN_IF_ERROR(
      Trmm(ctx, Side::kRight, {{q.view().Sub(bottom), Op::kAdjoint}, Uplo::kLower}, product));
  const double kept = step.b / step.c;
  ctx.stream().Axpby((step.a - kept) / root, Op::kNone, product.local, kept, x.local);
  return ctx.stream().status();
}

// z = shift·I + weight·Xᴴ·X. `spare` is overwritten.
absl::Status ShiftedGram(Context& ctx, double shift, double weight, const DistView& x,
                         const DistView& z, const DistView& spare) {
  const GramStrategy gram =
      ChooseGramStrategy(x.distribution.Transposed(), z.distribution, ctx.pool().device);
  RETURN_IF_ERROR(Gram(ctx, gram.method, gram.panel_width, weight, {x, Op::kAdjoint}, {x}, z));
  SetIdentity(ctx, spare);
  ctx.stream().Axpby(shift, Op::kNone, spare.local, 1, z.local);
  return ctx.stream().status();
}

absl::Status StepByGram(Context& ctx, const PolarStep& step, const DistView& x) {
  Stream& stream = ctx.stream();
  ASSIGN_OR_RETURN(const Scratch z, ctx.Allocate(x.type(), x.distribution));
  ASSIGN_OR_RETURN(const Scratch other, ctx.Allocate(x.type(), x.distribution));
  if (step.kind == PolarStep::Kind::kProducts) {
    // X += X·((a − 1)·I + b·Xᴴ·X), whose second factor is tiny.
    RETURN_IF_ERROR(ShiftedGram(ctx, step.a - 1, step.b, x, z.view(), other.view()));
    RETURN_IF_ERROR(Gemm(ctx, 1, {x}, {z.view()}, 0, other.view()));
    stream.Axpby(1, Op::kNone, other.local(), 1, x.local);
    return stream.status();
  }
  // I + c·Xᴴ·X = L·Lᴴ
  const DistView& l = other.view();
  RETURN_IF_ERROR(ShiftedGram(ctx, 1, step.c, x, z.view(), l));
  RETURN_IF_ERROR(Cholesky(ctx, {{z.view()}}, l));
  stream.Copy(Op::kNone, x.local, z.local());
  RETURN_IF_ERROR(Trsm(ctx, Side::kRight, {{l, Op::kAdjoint}, Uplo::kUpper}, z.view()));
  RETURN_IF_ERROR(Trsm(ctx, Side::kRight, {{l}, Uplo::kLower}, z.view()));
  const double kept = step.b / step.c;
  stream.Axpby(step.a - kept, Op::kNone, z.local(), kept, x.local);
  return stream.status();
}

// H = (Rᴴ·X + Xᴴ·R)/2
absl::StatusOr<Scratch> HermitianFactor(Context& ctx, const DistView& r, const DistView& x) {
  ASSIGN_OR_RETURN(const Scratch half, ctx.Allocate(r.type(), r.distribution));
  ASSIGN_OR_RETURN(Scratch h, ctx.Allocate(r.type(), r.distribution));
  ctx.stream().Axpby(0.5, Op::kNone, x.local, 0, half.local());
  RETURN_IF_ERROR(Trmm(ctx, Side::kLeft, {{r, Op::kAdjoint}, Uplo::kLower}, half.view()));
  RETURN_IF_ERROR(Copy(ctx, {half.view(), Op::kAdjoint}, h.view()));
  ctx.stream().Axpby(1, Op::kNone, half.local(), 1, h.local());
  return h;
}

double Length(const std::vector<double>& norms) {
  return std::sqrt(std::inner_product(norms.begin(), norms.end(), norms.begin(), 0.0));
}

// Estimates the Frobenius norm of A·B − C, where C is I if it is null.
absl::StatusOr<double> ProductError(Context& ctx, const Operand& a, const DistView& b,
                                    const DistView* c) {
  const Distribution layout = ctx.pool().Distribute({b.shape().rows, kProbes}, Layout::kReplicated);
  ASSIGN_OR_RETURN(const Scratch probes, ctx.Allocate(b.type(), layout));
  ASSIGN_OR_RETURN(const Scratch image, ctx.Allocate(b.type(), layout));
  ASSIGN_OR_RETURN(const Scratch error, ctx.Allocate(b.type(), layout));
  FillRandom(ctx, /*seed=*/2, RandomDistribution::kNormal, probes.view());
  RETURN_IF_ERROR(c ? Gemm(ctx, 1, {*c}, {probes.view()}, 0, error.view())
                    : Copy(ctx, {probes.view()}, error.view()));
  RETURN_IF_ERROR(Gemm(ctx, 1, {b}, {probes.view()}, 0, image.view()));
  RETURN_IF_ERROR(Gemm(ctx, 1, a, {image.view()}, -1, error.view()));
  ASSIGN_OR_RETURN(const std::vector<double> norms, ColumnNorms(ctx, error.view()));
  return Length(norms) / std::sqrt(kProbes * (IsComplex(b.type()) ? 2 : 1));
}

// Takes R's singular values to lie in [least, most], but for those that rounding hides. Returns an
// estimate of ‖X·H − R‖.
absl::StatusOr<double> Iterate(Context& ctx, const DistView& r, double least, double most,
                               bool cholesky_only, PolarFactors& found) {
  const DistView& x = found.x.view();
  found.h = {};
  ctx.stream().Axpby(1 / most, Op::kNone, r.local, 0, x.local);
  const std::vector<PolarStep> steps = PolarSchedule(r.type(), least / most, cholesky_only);
  constexpr const char* kNames[] = {"polar steps by QR", "polar steps by Cholesky",
                                    "polar steps by products"};
  double done = 0;
  for (const PolarStep& step : steps) {
    // Each step's routines count their own progress from 0, so they share one point.
    const double progress = cholesky_only ? 1 : done / PolarFlops(steps);
    const char* const name =
        cholesky_only ? "careful polar steps" : kNames[static_cast<int>(step.kind)];
    RETURN_IF_ERROR(ctx.Stage(name, progress, progress, [&] {
      return step.kind == PolarStep::Kind::kQr ? StepByQr(ctx, step, x) : StepByGram(ctx, step, x);
    }));
    done += step.flops();
  }
  double error = 0;
  RETURN_IF_ERROR(ctx.Stage("", 1, 1, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(found.h, HermitianFactor(ctx, r, x));
    ASSIGN_OR_RETURN(error, ProductError(ctx, {x}, found.h.view(), &r));
    return absl::OkStatus();
  }));
  return error;
}

}  // namespace

absl::StatusOr<PolarFactors> Polar(Context& ctx, const DistView& r) {
  const auto n = static_cast<double>(r.shape().rows);
  const double epsilon = Epsilon(r.type());
  PolarFactors found;
  ASSIGN_OR_RETURN(found.scale, ScaleTowardsOne(ctx, r, /*reach=*/0.99));
  ctx.stream().Scale(found.scale, r.local);
  ASSIGN_OR_RETURN(found.x, ctx.Allocate(r.type(), r.distribution));
  ASSIGN_OR_RETURN(const std::vector<double> norms, ColumnNorms(ctx, r));
  const auto [shortest, longest] = std::ranges::minmax(norms);
  if (longest == 0) {
    SetIdentity(ctx, found.x.view());
    ASSIGN_OR_RETURN(found.h, HermitianFactor(ctx, r, found.x.view()));
    return found;
  }

  // With S = R/norms by columns, σ(R) lies between σ(S)·shortest and σ(S)·longest.
  const double frobenius = Length(norms);
  const double hidden = epsilon * longest;
  double least = hidden;
  double most = frobenius;
  RETURN_IF_ERROR(ctx.Stage("", 0, 0, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Conditioning s, EstimateCondition(ctx, {{r}}, /*rcond=*/0));
    if (s.flaw != Conditioning::Flaw::kNone) return absl::OkStatus();
    most = std::clamp(kMostUnderestimate * s.norm * longest, longest, std::max(longest, most));
    least = std::max(least, s.norm / s.condition / kMostUnderestimate * shortest);
    return absl::OkStatus();
  }));

  // The estimates could mislead, and QR without pivoting is not proved stable here. Then the slow
  // way needs neither.
  const double rounding = (32 + 2 * std::sqrt(n)) * epsilon;
  ASSIGN_OR_RETURN(double error, Iterate(ctx, r, least, most, /*cholesky_only=*/false, found));
  if (!(error <= rounding * frobenius)) {
    ASSIGN_OR_RETURN(error, Iterate(ctx, r, hidden, frobenius, /*cholesky_only=*/true, found));
  }
  if (!(error <= 30 * rounding * frobenius)) {
    return ctx.Agree(absl::InternalError(absl::StrFormat(
        "the polar decomposition has a relative error of %.2g; run it again, and suspect the "
        "pool's hardware",
        error / frobenius)));
  }
  RETURN_IF_ERROR(ctx.Stage("", 1, 1, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(error,
                     ProductError(ctx, {found.x.view(), Op::kAdjoint}, found.x.view(), nullptr));
    return absl::OkStatus();
  }));
  found.unitary = error <= rounding * std::sqrt(n) / 4;
  return found;
}

}  // namespace tilewise
