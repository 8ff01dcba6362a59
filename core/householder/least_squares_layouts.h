// Where least squares keeps its matrices, and which method it tries first. Pure.
#pragma once

#include "core/cost/panels.h"

namespace tilewise {

// `a` and `b` are distributions after their ops.
struct LeastSquaresCase {
  Distribution a;
  Distribution b;
  bool damped = false;
  bool refined = false;
};

// Whether A is tall and thin enough to try the seminormal equations before QR.
bool SuitsSeminormal(const LeastSquaresCase& problem);

// Up to this scaled condition number, they need no sums in twice the precision.
inline constexpr double kPlainSeminormalCondition = 8;

// The scaled condition number up to which they are as accurate as QR, and faster.
double MaxSeminormalCondition(const LeastSquaresCase& problem, ScalarType type);

// Whether refinement costs no more than the call to the service does.
bool IsCheapToRefine(const LeastSquaresCase& problem);

// M is A, or Aᴴ if A is wide, with damp·I below it if there is damping.
struct LeastSquaresLayouts {
  LeastSquaresLayouts(const PoolShape& pool, const LeastSquaresCase& problem);

  bool wide;
  Distribution m;
  Distribution top;     // B's columns, and a row for each of M's rows
  Distribution bottom;  // B's columns, and a row for each of M's columns
  Distribution square;  // a copy of R
};

// The matrices of C − A·X in twice the precision, for at most kMaxWidth columns. All but `factor`
// are rows of blocks that have C's shape.
struct DoubledTerms {
  static constexpr Index kMaxWidth = 8;

  DoubledTerms(const Distribution& a, const Distribution& c);

  Distribution factor;    // X, beside A's columns
  Distribution terms;     // each rank's own part of A·X, two blocks for each slice
  Distribution gathered;  // two more blocks and then all ranks' terms, beside C's rows
  Distribution sum;       // two blocks
};

}  // namespace tilewise
