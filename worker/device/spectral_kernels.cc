#include "worker/device/spectral_kernels.h"

namespace tilewise {

bool SpectralKernels::SolveDense(View a, bool vectors, View w, View /*workspace*/) {
  bool converged = false;
  stream_.RunOnHost({}, {&a, &w}, [&](Stream& host) {
    converged = host.spectral().SolveDense(a, vectors, w, {});
  });
  return converged;
}

void SpectralKernels::ChaseSweeps(View band, Index first, Index count, const ChaseLayout& layout,
                                  View kept, View progress) {
  stream_.RunOnHost({}, {&band, &kept, &progress}, [&](Stream& host) {
    host.spectral().ChaseSweeps(band, first, count, layout, kept, progress);
  });
}

void SpectralKernels::ChaseStep(View band, Index sweep, Index step, View reflector, View kept) {
  stream_.RunOnHost({}, {&band, &reflector, &kept}, [&](Stream& host) {
    host.spectral().ChaseStep(band, sweep, step, reflector, kept);
  });
}

void SpectralKernels::UndoChase(ConstView group, View y, View /*workspace*/) {
  stream_.RunOnHost({&group}, {&y}, [&](Stream& host) { host.spectral().UndoChase(group, y, {}); });
}

void SpectralKernels::SolveLeaves(ConstView diagonals, Index leaves, Share share, View solved) {
  stream_.RunOnHost({&diagonals}, {&solved}, [&](Stream& host) {
    host.spectral().SolveLeaves(diagonals, leaves, share, solved);
  });
}

void SpectralKernels::RunMergePass(MergePass pass, Share share, View table) {
  stream_.RunOnHost({}, {&table},
                    [&](Stream& host) { host.spectral().RunMergePass(pass, share, table); });
}

void SpectralKernels::MergeVectors(ConstView table, ConstView rows, Index first, View to) {
  stream_.RunOnHost({&table, &rows}, {&to},
                    [&](Stream& host) { host.spectral().MergeVectors(table, rows, first, to); });
}

void SpectralKernels::UndoDeflation(ConstView table, ConstView from, View to) {
  stream_.RunOnHost({&table, &from}, {&to},
                    [&](Stream& host) { host.spectral().UndoDeflation(table, from, to); });
}

}  // namespace tilewise
