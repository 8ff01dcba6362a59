// The local kernels of the Hermitian eigensolver: Stream::spectral().
//
// They follow Stream's rules for order and errors, but trust the caller's shapes. No output is
// empty unless stated. Every default runs on the host.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/spectral/chase_layout.h"
#include "core/view.h"
#include "worker/device/merge_table.h"
#include "worker/device/stream.h"

namespace tilewise {

class SpectralKernels {
 public:
  explicit SpectralKernels(Stream& stream) : stream_(stream) {}
  virtual ~SpectralKernels() = default;

  // The device's own routine, on the lower triangle of `a`, which the vectors replace if they are
  // wanted. `w` is a column of the real type. It waits, and returns whether it converged.
  virtual bool SolveDense(View a, bool vectors, View w, View workspace);
  virtual absl::StatusOr<int64_t> DenseWorkspaceBytes(View /*a*/, bool /*vectors*/, View /*w*/) {
    return 0;
  }

  // A band of width b is a packed 2b×n matrix with A(i, j) at (i − j, j). Its last b − 1 rows start
  // as zeros, and take the bulges. Its largest entries are near 1. The bits of the results depend
  // on the input alone.
  //
  // Runs whole sweeps, and stores the reflectors of this rank's groups unless `kept` is empty.
  // `progress` is workspace of one int64 for each sweep, and one more.
  virtual void ChaseSweeps(View band, Index first, Index count, const ChaseLayout& layout,
                           View kept, View progress);
  // Runs one step, which touches only the columns that its reflector acts on, and for step 0 the
  // one before. `reflector` (b×1) comes as the step's own, unless that is step 0, and leaves as the
  // next one's. The step's own is also stored in `kept`, unless that is empty.
  virtual void ChaseStep(View band, Index sweep, Index step, View reflector, View kept);
  // y = y·Qᴴ, where Q is the product of a group's reflectors. Both have as many columns.
  // `workspace` has PreparedGroupElements of the 64-bit type.
  virtual void UndoChase(ConstView group, View y, View workspace);

  // `diagonals` (n×2) holds a tridiagonal matrix with entries of at most about 1, which is cut into
  // `leaves` parts. Each leaf of the share gets its rows of `solved`: the eigenvalues in any order,
  // the first and the last row of the eigenvectors, and then those as columns. Both are float64. A
  // leaf that does not converge has NaN among its eigenvalues.
  virtual void SolveLeaves(ConstView diagonals, Index leaves, Share share, View solved);
  // Fills the pass's columns in the share's active rows of a packed MergeTable.
  virtual void RunMergePass(MergePass pass, Share share, View table);
  // to(v, c) = entry `first` + c of the vector of row v, or of row rows[v] if that float64 column
  // is not empty. Entries are counted within the row's merge. `to` has a real type.
  virtual void MergeVectors(ConstView table, ConstView rows, Index first, View to);
  // `from` has a column for each row of the table. Undoes the rotations of deflation on them, and
  // puts each in its place for the level below.
  virtual void UndoDeflation(ConstView table, ConstView from, View to);

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

}  // namespace tilewise
