// The eigenpairs of a tridiagonal matrix, by divide and conquer.
//
// On the way up, a level keeps only a table of O(n) numbers. Each rank then makes its own vectors
// from the top down, with no communication.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"
#include "worker/linalg/spectral/chase.h"
#include "worker/linalg/spectral/deflation.h"

namespace tilewise {

// It must not outlive its context.
class DivideAndConquer {
 public:
  // Collective. The order is at least 2, and the entries are finite. `type` sets the accuracy.
  static absl::StatusOr<DivideAndConquer> Solve(Context& ctx, ScalarType type, Tridiagonal matrix);

  // Ascending, and equal on all ranks.
  const std::vector<double>& values() const { return values_; }

  // y's rows = the eigenvectors from number `first` on. It may overwrite `spare`, which spares it
  // some workspace. Collective only in its checkpoints.
  absl::Status FormVectors(Index first, const DistView& y, View spare);

 private:
  struct Level {
    Scratch table;
    std::vector<Index> active;  // the number of such rows in each merge
  };

  DivideAndConquer(Context& ctx, ScalarType type, Index order)
      : ctx_(&ctx), type_(RealType(type)), n_(order) {}

  absl::StatusOr<Spectra> SolveLeaves(const Tridiagonal& torn, Index leaves);
  absl::StatusOr<Spectra> MergeLevel(const Spectra& below, std::span<const double> couplings,
                                     Index merges);
  // From the coefficients in `current` to those for the level below, through `other`.
  void Descend(const Level& level, View panel, View current, View other) const;
  // y's rows = the vectors of these rows of the top level. `buffers` is twice as wide as y.
  absl::Status FormChunk(ConstView rows, View panel, View buffers, View y) const;

  Context* ctx_;
  ScalarType type_;  // of the vectors
  Index n_;
  Index leaf_count_ = 0;
  Scratch leaves_;
  std::vector<Level> levels_;  // from the bottom up
  std::vector<double> values_;
  std::vector<double> rows_;  // of each value, in the top level's table
};

}  // namespace tilewise
