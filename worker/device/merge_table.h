// One level of divide and conquer, and the mathematics on it that all devices share.
//
// A level is a set of merges, side by side. Each finds the eigenpairs of diag(pole) +
// weight·weightᵀ. It is a float64 table with a row for each eigenvalue. A merge's active rows come
// first, with their poles strictly ascending, and then its deflated ones.
#pragma once

#include <cfloat>
#include <cmath>

#include "core/expression/careful_sums.h"
#include "core/shape.h"

namespace tilewise {

// One rank's share of some tasks: those numbered rank, rank + ranks, and so on.
struct Share {
  int ranks = 1;
  int rank = 0;
};

// The columns of SolveLeaves' result. The last is followed by the rest of the leaf's vectors.
enum LeafColumn { kLeafValue, kLeafFirst, kLeafLast, kLeafVectors };

// The first row of a part, when a matrix is cut into so many.
TILEWISE_EVERYWHERE inline Index PartStart(Index order, Index parts, Index part) {
  return part * order / parts;
}

// The table's columns, in the order in which they are filled.
enum MergeColumn {
  kMergeStart,   // the merge's first row
  kMergeActive,  // how many of its rows are active
  kPole,
  kWeight,
  kFirstIn,  // the first row of the vectors that belong to the poles
  kLastIn,   // and their last
  kTarget,   // the row's place in the level below
  kLink,     // the deflated row that was rotated into this one last, or −1
  kCosine,   // of that rotation
  kSine,
  kLinked,  // 1 if some row links to this one
  // MergePass::kRoots. A root is the nearer pole plus an offset, which keeps its distance accurate.
  kOrigin,
  kOffset,
  // MergePass::kWeights
  kExactWeight,
  // MergePass::kVectors
  kScale,  // gives the root's vector the length 1
  kFirstOut,
  kLastOut,
  kMergeColumns,
};

enum class MergePass { kRoots, kWeights, kVectors };

template <typename Number>
struct MergeTable {
  TILEWISE_EVERYWHERE Number* operator[](MergeColumn column) const { return data + column * rows; }
  TILEWISE_EVERYWHERE int At(MergeColumn column, Index row) const {
    return static_cast<int>((*this)[column][row]);
  }

  Number* data;
  Index rows;
};

// Three sums that are taken together.
struct Sums {
  double a = 0;
  double b = 0;
  double c = 0;
};

// The work on one active row. A `Team` shares a loop among its members, which all get the result:
// Sum(begin, end, term) adds up Sums, and Product(begin, end, factor) multiplies numbers.
template <typename Team>
class MergeRow {
 public:
  TILEWISE_EVERYWHERE MergeRow(MergeTable<double> table, Index row)
      : table_{table.data + table.At(kMergeStart, row), table.rows},
        count_(table.At(kMergeActive, row)),
        j_(static_cast<int>(row) - table.At(kMergeStart, row)) {}

  // Does nothing for a deflated row.
  TILEWISE_EVERYWHERE void Run(MergePass pass) const {
    if (j_ >= count_) return;
    if (pass == MergePass::kRoots) FindRoot();
    if (pass == MergePass::kWeights) RecomputeWeight();
    if (pass == MergePass::kVectors) MeasureVector();
  }

 private:
  // Past so many steps of interpolation, bisection ends the search in a bounded number more.
  static constexpr int kInterpolations = 64;
  static constexpr int kMostSteps = 160;

  // Σ z²/(d − λ), its derivative, and Σ z², over some poles.
  TILEWISE_EVERYWHERE Sums Terms(int begin, int end, double origin, double offset) const {
    const double* const pole = table_[kPole];
    const double* const weight = table_[kWeight];
    return Team::Sum(begin, end, [=](int i) {
      const double ratio = weight[i] / ((pole[i] - origin) - offset);
      return Sums{weight[i] * ratio, ratio * ratio, weight[i] * weight[i]};
    });
  }

  // The root of f(λ) = 1 + Σ z²/(d − λ) above pole j. It lies at the distance x from its nearer
  // pole, in the direction `sign`. Each step matches the poles on either side by one term each
  // (Li, "Solving secular equations stably and efficiently").
  TILEWISE_EVERYWHERE void FindRoot() const {
    const double* const pole = table_[kPole];
    const bool last = j_ == count_ - 1;
    // The last root is at most Σ z² above its pole.
    const double gap = last ? 4 * Terms(0, count_, pole[j_], 1).c : pole[j_ + 1] - pole[j_];
    double origin = pole[j_];
    double sign = 1;
    double x = gap / 2;
    double low = 0;
    double high = x;
    for (int step = 0; step < kMostSteps; ++step) {
      const Sums below = Terms(0, j_ + 1, origin, sign * x);
      const Sums above = Terms(j_ + 1, count_, origin, sign * x);
      const double f = 1 + below.a + above.a;
      if (fabs(f) <= DBL_EPSILON * (1 - below.a + above.a)) break;
      if (step == 0 && f < 0 && !last) {
        origin = pole[j_ + 1];
        sign = -1;
      }
      (sign * f < 0 ? low : high) = x;
      // sign·f ≈ level − near/x + far/(gap − x)
      const double near_slope = sign > 0 ? below.b : above.b;
      const double far_slope = sign > 0 ? above.b : below.b;
      const double near = x * x * near_slope;
      const double far = (gap - x) * (gap - x) * far_slope;
      const double level = sign * f + x * near_slope - (gap - x) * far_slope;
      const double half = (level * gap + near + far) / 2;
      const double radical = sqrt(fabs(half * half - level * near * gap));
      double next = half > 0 ? near * gap / (half + radical) : (half - radical) / level;
      if (fabs(next - x) <= 2 * DBL_EPSILON * x || high - low <= 2 * DBL_EPSILON * high) break;
      if (step >= kInterpolations || !(next > low && next < high)) {
        next = low > 0 ? sqrt(low) * sqrt(high) : high / 16;
      }
      x = next;
    }
    table_[kOrigin][j_] = origin;
    table_[kOffset][j_] = sign * x;
  }

  // The weight for which the computed roots are exact, by Löwner's formula. Without it, the vectors
  // of close roots are not orthogonal (Gu and Eisenstat).
  TILEWISE_EVERYWHERE void RecomputeWeight() const {
    const double* const pole = table_[kPole];
    const double* const origin = table_[kOrigin];
    const double* const offset = table_[kOffset];
    const double mine = pole[j_];
    const auto ratio = [=](int i) { return ((origin[i] - mine) + offset[i]) / (pole[i] - mine); };
    const double square = ((origin[j_] - mine) + offset[j_]) * Team::Product(0, j_, ratio) *
                          Team::Product(j_ + 1, count_, ratio);
    table_[kExactWeight][j_] = copysign(sqrt(square), table_[kWeight][j_]);
  }

  TILEWISE_EVERYWHERE void MeasureVector() const {
    const double* const pole = table_[kPole];
    const double* const weight = table_[kExactWeight];
    const double* const first = table_[kFirstIn];
    const double* const last = table_[kLastIn];
    const double origin = table_[kOrigin][j_];
    const double offset = table_[kOffset][j_];
    const Sums sums = Team::Sum(0, count_, [=](int i) {
      const double entry = weight[i] / ((pole[i] - origin) - offset);
      return Sums{entry * entry, entry * first[i], entry * last[i]};
    });
    const double scale = 1 / sqrt(sums.a);
    table_[kScale][j_] = scale;
    table_[kFirstOut][j_] = scale * sums.b;
    table_[kLastOut][j_] = scale * sums.c;
  }

  const MergeTable<double> table_;  // from the merge's first row on
  const int count_;
  const int j_;
};

}  // namespace tilewise
