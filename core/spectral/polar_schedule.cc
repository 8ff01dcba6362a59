#include "core/spectral/polar_schedule.h"

#include <algorithm>
#include <cmath>

namespace tilewise {
namespace {

// The weights for this bound have c = 100, up to which I + c·Xᴴ·X is well conditioned.
constexpr double kLeastForCholesky = 0.048;
// Such a step multiplies small values by 19. Below this bound, QR gains more for its time.
constexpr double kMostForQr = 0.002;

// The best weights for [l, 1] (Nakatsukasa, Bai and Gygi, "Optimizing Halley's iteration for
// computing the matrix polar decomposition").
PolarStep Halley(PolarStep::Kind kind, double l) {
  const double square = l * l;
  const double d = std::cbrt(4 * (1 - square) / (square * square));
  const double root = std::sqrt(1 + d);
  const double a = root + std::sqrt(8 - 4 * d + 8 * (2 - square) / (square * root)) / 2;
  const double b = (a - 1) * (a - 1) / 4;
  return {kind, a, b, a + b - 1};
}

}  // namespace

double PolarStep::flops() const {
  switch (kind) {
    case Kind::kQr:
      return 5;
    case Kind::kCholesky:
      return 10.0 / 3;
    case Kind::kProducts:
      return 3;
  }
  __builtin_unreachable();
}

std::vector<PolarStep> PolarSchedule(ScalarType type, double least, bool cholesky_only) {
  using Kind = PolarStep::Kind;
  std::vector<PolarStep> steps;
  for (double l = least; 1 - l > 4 * Epsilon(type);) {
    // Newton and Schulz's step, from the middle of the interval, leaves 3/8 of its width squared.
    if ((1 - l) * (1 - l) < 4 * Epsilon(type)) {
      const double gain = 2 / (1 + l);
      steps.push_back({Kind::kProducts, 1.5 * gain, -0.5 * gain * gain * gain, 0});
      break;
    }
    const PolarStep& step = steps.emplace_back(
        l < kMostForQr && !cholesky_only ? Halley(Kind::kQr, l)
                                         : Halley(Kind::kCholesky, std::max(l, kLeastForCholesky)));
    l *= (step.a + step.b * l * l) / (1 + step.c * l * l);
  }
  return steps;
}

double PolarFlops(const std::vector<PolarStep>& steps) {
  double flops = 0;
  for (const PolarStep& step : steps) flops += step.flops();
  return flops;
}

}  // namespace tilewise
