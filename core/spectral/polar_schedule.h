// The steps that take a matrix to the unitary factor of its polar decomposition. Pure.
#pragma once

#include <vector>

#include "core/scalar.h"

namespace tilewise {

// Replaces each singular value x of X with x·(a + b·x²)/(1 + c·x²).
struct PolarStep {
  enum class Kind {
    kQr,        // for any c
    kCholesky,  // for a small c
    kProducts,  // for c = 0
  };

  // In units of n³, with a multiply-add as 2.
  double flops() const;

  Kind kind;
  double a;
  double b;
  double c;
};

// Steps that take all of [least, 1] to 1, within the type's ε. With `cholesky_only` there are up to
// three times as many, whose stability does not depend on the order of X's columns.
std::vector<PolarStep> PolarSchedule(ScalarType type, double least, bool cholesky_only = false);

double PolarFlops(const std::vector<PolarStep>& steps);

}  // namespace tilewise
