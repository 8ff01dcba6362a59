#include "worker/device/cpu/spectral.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "worker/device/cpu/families.h"
#include "worker/device/cpu/lapack_routines.h"

namespace tilewise {
namespace {

class CpuSpectral final : public SpectralKernels {
 public:
  using SpectralKernels::SpectralKernels;

  bool SolveDense(View a, bool vectors, View w, View /*workspace*/) override {
    const int info = Dispatch(a.type, [&]<Scalar T>() {
      return For<T>(LAPACKE_ssyevd, LAPACKE_dsyevd, LAPACKE_cheevd, LAPACKE_zheevd)(
          LAPACK_COL_MAJOR, vectors ? 'V' : 'N', 'L', a.rows, a.as<T>(), a.ld, w.as<Real<T>>());
    });
    if (info == LAPACK_WORK_MEMORY_ERROR) {
      stream().Fail(absl::ResourceExhaustedError("LAPACK's eigensolver ran out of host memory"));
    }
    return info == 0;
  }

  void ChaseSweeps(View band, Index first, Index count, const ChaseLayout& layout, View kept,
                   View progress) override {
    cpu::ChaseSweeps(band, first, count, layout, kept, progress);
  }
  void ChaseStep(View band, Index sweep, Index step, View reflector, View kept) override {
    cpu::ChaseStep(band, sweep, step, reflector, kept);
  }
  void UndoChase(ConstView group, View y, View /*workspace*/) override { cpu::UndoChase(group, y); }

  void SolveLeaves(ConstView diagonals, Index leaves, Share share, View solved) override {
    const Index n = diagonals.rows;
    for (Index leaf = share.rank; leaf < leaves; leaf += share.ranks) {
      const Index start = PartStart(n, leaves, leaf);
      const Index order = PartStart(n, leaves, leaf + 1) - start;
      const auto result = [&](Index column) {
        return solved.as<double>() + start + column * solved.ld;
      };
      const double* const diagonal = diagonals.as<double>() + start;
      std::vector<double> beside(diagonal + diagonals.ld, diagonal + diagonals.ld + order);
      std::copy_n(diagonal, order, result(kLeafValue));
      if (LAPACKE_dstedc(LAPACK_COL_MAJOR, 'I', order, result(kLeafValue), beside.data(),
                         result(kLeafVectors), solved.ld) != 0) {
        *result(kLeafValue) = NAN;
      }
      for (Index j = 0; j < order; ++j) {
        result(kLeafFirst)[j] = result(kLeafVectors + j)[0];
        result(kLeafLast)[j] = result(kLeafVectors + j)[order - 1];
      }
    }
  }

  void RunMergePass(MergePass pass, Share share, View table) override {
    cpu::RunMergePass(pass, share, table);
  }
  void MergeVectors(ConstView table, ConstView rows, Index first, View to) override {
    cpu::MergeVectors(table, rows, first, to);
  }
  void UndoDeflation(ConstView table, ConstView from, View to) override {
    cpu::UndoDeflation(table, from, to);
  }
};

}  // namespace

std::unique_ptr<SpectralKernels> NewCpuSpectral(Stream& stream) {
  return std::make_unique<CpuSpectral>(stream);
}

}  // namespace tilewise
