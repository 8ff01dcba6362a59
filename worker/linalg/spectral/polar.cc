#include "worker/linalg/spectral/polar.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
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

// Far from those that users give their own random matrices.
constexpr uint64_t kMixingSeed = 0x9e3779b97f4a7c15;
constexpr uint64_t kProbeSeed = kMixingSeed + 1;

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
  FillRandom(ctx, kProbeSeed, RandomDistribution::kNormal, probes.view());
  RETURN_IF_ERROR(c ? Gemm(ctx, 1, {*c}, {probes.view()}, 0, error.view())
                    : Copy(ctx, {probes.view()}, error.view()));
  RETURN_IF_ERROR(Gemm(ctx, 1, {b}, {probes.view()}, 0, image.view()));
  RETURN_IF_ERROR(Gemm(ctx, 1, a, {image.view()}, -1, error.view()));
  ASSIGN_OR_RETURN(const std::vector<double> norms, ColumnNorms(ctx, error.view()));
  return Length(norms) / std::sqrt(kProbes * (IsComplex(b.type()) ? 2 : 1));
}

absl::Status TakeStep(Context& ctx, const PolarStep& step, const DistView& x) {
  return step.kind == PolarStep::Kind::kQr ? StepByQr(ctx, step, x) : StepByGram(ctx, step, x);
}

// QR without pivoting loses up to √c·ε where neighbouring columns are nearly dependent, as those of
// a smooth kernel are. X·Ω, for a random unitary Ω, has no such columns.
absl::Status TakeMixedSteps(Context& ctx, std::span<const PolarStep> steps, const DistView& x) {
  const Index n = x.shape().rows;
  ASSIGN_OR_RETURN(const Scratch vectors, ctx.Allocate(x.type(), x.distribution));
  ASSIGN_OR_RETURN(const Scratch tau, ctx.Allocate(x.type(), Shape{n, 1}));
  ASSIGN_OR_RETURN(const Scratch t, ctx.Allocate(x.type(), BlockFactorsShape(ctx.pool(), n)));
  FillRandom(ctx, kMixingSeed, RandomDistribution::kNormal, vectors.view());
  RETURN_IF_ERROR(Qr(ctx, vectors.view(), tau.local(), t.local()).status());
  const Reflectors omega{{vectors.view()}, t.local()};
  RETURN_IF_ERROR(ApplyQ(ctx, omega, Side::kRight, Op::kNone, x));
  for (const PolarStep& step : steps) RETURN_IF_ERROR(TakeStep(ctx, step, x));
  return ApplyQ(ctx, omega, Side::kRight, Op::kAdjoint, x);
}

// R's singular values are taken to lie in [least, most], but for those that rounding hides.
struct Attempt {
  double least;
  double most;
  bool cholesky_only;
};

// Returns an estimate of ‖X·H − R‖.
absl::StatusOr<double> Iterate(Context& ctx, const DistView& r, const Attempt& attempt,
                               PolarFactors& found) {
  constexpr const char* kNames[] = {"polar steps by QR", "polar steps by Cholesky",
                                    "polar steps by products"};
  const auto [least, most, cholesky_only] = attempt;
  const DistView& x = found.x.view();
  found.h = {};
  ctx.stream().Axpby(1 / most, Op::kNone, r.local, 0, x.local);
  const std::vector<PolarStep> steps = PolarSchedule(r.type(), least / most, cholesky_only);
  const auto by_qr = std::ranges::count(steps, PolarStep::Kind::kQr, &PolarStep::kind);
  for (Index done = 0; done < std::ssize(steps);) {
    // For one step, the mixing would take as long as the careful steps that it might save.
    const Index count = done == 0 && by_qr > 1 ? by_qr : 1;
    const PolarStep& step = steps[done];
    const char* const name =
        cholesky_only ? "careful polar steps" : kNames[static_cast<int>(step.kind)];
    // The routines of a step each count their progress from 0, so they share one point.
    const double progress = cholesky_only ? 1 : static_cast<double>(done) / std::ssize(steps);
    RETURN_IF_ERROR(ctx.Stage(name, progress, progress, [&] {
      return count > 1 ? TakeMixedSteps(ctx, std::span(steps).first(count), x)
                       : TakeStep(ctx, step, x);
    }));
    done += count;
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

  // The first attempt relies on QR without pivoting, and the second still on the estimates.
  const double rounding = (32 + 2 * std::sqrt(n)) * epsilon;
  double error = 0;
  for (const Attempt& attempt :
       {Attempt{least, most, false}, {least, most, true}, {hidden, frobenius, true}}) {
    ASSIGN_OR_RETURN(error, Iterate(ctx, r, attempt, found));
    if (error <= rounding * frobenius) break;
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
