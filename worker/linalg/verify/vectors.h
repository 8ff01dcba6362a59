// Distributed probe vectors, as probe_kernels.h lays them out, and their products with matrices.
// Collective. Where a matrix is replicated, each rank uses its own copy.
#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/device/probe_kernels.h"
#include "worker/linalg/context.h"
#include "worker/linalg/factor/structure.h"
#include "worker/linalg/householder/apply_q.h"

namespace tilewise::verify {

using Vector = Scratch;
// One for each row or column of a matrix, on the host of every rank.
using Sizes = std::vector<double>;
using HostVector = std::vector<Coefficient>;

inline double Saturated(double size) { return std::fmin(size, std::numeric_limits<double>::max()); }

// A matrix, or a part of one with zeros for the rest. It owns nothing.
struct Factor {
  Factor(const Operand& a);
  // `uplo` speaks of the operand after its op.
  Factor(const Operand& a, Uplo uplo, Diagonal diagonal);

  Factor Transposed() const;
  Factor Adjoint() const;
  ScalarType type() const { return stored.type(); }
  Distribution distribution() const {
    return reading.transposed ? stored.distribution.Transposed() : stored.distribution;
  }

  ConstDistView stored;
  Reading reading;
};

// The two that add up to A.
std::vector<Factor> HermitianParts(const HermitianOperand& a);

// scale·p, where p is the same on every pool: pseudo-random, with magnitudes in [1, 2).
absl::StatusOr<Vector> Probe(Context& ctx, const Axis& axis, double scale);
// scale·p∘weights
absl::StatusOr<Vector> Probe(Context& ctx, const Axis& axis, double scale, const Sizes& weights);
// scale·(column `index` of I)
absl::StatusOr<Vector> UnitVector(Context& ctx, const Axis& axis, double scale, Index index);

// α·A·x, dealt as A's rows are.
absl::StatusOr<Vector> Times(Context& ctx, Coefficient alpha, const Factor& a, const Vector& x);
// op(Q)·x in Q's own precision, with x padded with zeros. Its bound means nothing.
absl::StatusOr<Vector> TimesQ(Context& ctx, const Reflectors& q, Op op, const Vector& x);
// sum += x, padded with zeros.
absl::Status Accumulate(Context& ctx, const absl::StatusOr<Vector>& x, const Vector& sum);

struct Worst {
  double ratio = 0;  // infinite for what is not finite
  Index index = 0;
};

// The rest wait for the device.

// A·x, for a vector that every rank has.
absl::StatusOr<HostVector> Times(Context& ctx, const Factor& a, const HostVector& x);

// The entry that is largest beside its bound, or beside its scale. Equal on all ranks.
absl::StatusOr<Worst> WorstEntry(Context& ctx, const Vector& y);
absl::StatusOr<Worst> WorstEntry(Context& ctx, const Vector& y, const Sizes& scales);

// Of A·diag(weights), or of A if there are none. Infinity stands for NaN too.
absl::StatusOr<Sizes> RowNorms(Context& ctx, const Factor& a, const Sizes& weights = {});
absl::StatusOr<double> Norm(Context& ctx, const Vector& x);

// The worst of all ranks'.
absl::StatusOr<Worst> AmongRanks(Context& ctx, Worst mine);

}  // namespace tilewise::verify
