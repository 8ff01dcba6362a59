// The parts of the CPU's SpectralKernels, each compiled with its own flags. See there.
#pragma once

#include "worker/device/spectral_kernels.h"

namespace tilewise::cpu {

void ChaseSweeps(View band, Index first, Index count, const ChaseLayout& layout, View kept,
                 View progress);
void ChaseStep(View band, Index sweep, Index step, View reflector, View kept);

void UndoChase(ConstView group, View y);

void RunMergePass(MergePass pass, Share share, View table);
void MergeVectors(ConstView table, ConstView rows, Index first, View to);
void UndoDeflation(ConstView table, ConstView from, View to);

}  // namespace tilewise::cpu
