// One OpenBLAS call each. Every size and leading dimension fits in 32 bits.
#pragma once

#include <string>

#include "worker/device/kernels.h"

namespace tilewise::openblas {

// Its name, version and set of kernels.
std::string Describe();

// For the whole process. Returns how many threads OpenBLAS will use.
int SetThreads(int threads);

void Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta, View c);
void Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y);
void Trmm(Triangle how, Coefficient alpha, ConstView a, View b);
void Trsm(Triangle how, Coefficient alpha, ConstView a, View b);
void RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta, View c);

}  // namespace tilewise::openblas
