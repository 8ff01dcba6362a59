// leaf·U⁻¹ in one pass over the leaf. With U = D·U₁, it solves y·U₁ = row and stores y·D⁻¹.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_lapack.h"

namespace tilewise::gpu {
namespace {

constexpr int kThreads = 128;
// So many lanes share as many rows, each keeping every kTeam-th column in registers. An entry of U
// that is read from shared memory, which is the bottleneck, then serves all those rows.
constexpr int kTeam = 4;
constexpr int kTeams = kWarp / kTeam;
constexpr Index kMaxGrid = 2048;

template <typename E>
__global__ void __launch_bounds__(kThreads, 3)
    DivideKernel(Index rows, int n, Matrix<const E> upper, Matrix<E> leaf) {
  constexpr int kN = kLeaf<E>;
  constexpr int kOwned = kN / kTeam;
  __shared__ E reciprocals[kN];
  // U₁ above its diagonal and zeros elsewhere, by row and then by team member.
  __shared__ __align__(16) E unit[kN][kN + 16 / sizeof(E)];
  {
    const int i = threadIdx.x % kN;
    const E reciprocal = i < n ? Reciprocal(upper(i, i)) : E{};
    if (threadIdx.x < kN) reciprocals[i] = reciprocal;
#pragma unroll 16
    for (int j = threadIdx.x / kN; j < kN; j += kThreads / kN) {
      unit[i][j % kTeam * kOwned + j / kTeam] = i < j && j < n ? reciprocal * upper(i, j) : E{};
    }
  }
  __syncthreads();

  const int team = threadIdx.x % kTeams;
  const int member = threadIdx.x % kWarp / kTeams;
  for (Index first = Index{blockIdx.x} * kThreads + threadIdx.x / kWarp * kWarp; first < rows;
       first += Index{gridDim.x} * kThreads) {
    E y[kTeam][kOwned] = {};
    const int height = min(rows - first, Index{kWarp});
    const auto for_mine = [&](auto visit) {
      E* column = &leaf(first + team, member);
#pragma unroll
      for (int c = 0; c < kOwned; ++c, column += kTeam * leaf.ld) {
        // Keeps the compiler from holding every column's address in registers.
        Obscure(column);
        const int j = member + c * kTeam;
#pragma unroll
        for (int r = 0; r < kTeam; ++r) {
          if (j < n && team + r * kTeams < height) visit(y[r][c], column[r * kTeams], j);
        }
      }
    };
    for_mine([](E& value, const E& stored, int) { value = stored; });
#pragma unroll
    for (int k = 0; k < kN - 1; ++k) {
      if (k % 16 == 0 && k >= n) break;
      E solved[kTeam];
#pragma unroll
      for (int r = 0; r < kTeam; ++r)
        solved[r] = FromLane(y[r][k / kTeam], team + k % kTeam * kTeams);
#pragma unroll
      for (int c = (k + 1) / kTeam; c < kOwned; ++c) {
        const E entry = unit[k][member * kOwned + c];
#pragma unroll
        for (int r = 0; r < kTeam; ++r) y[r][c] = y[r][c] - solved[r] * entry;
      }
    }
    for_mine([&](const E& value, E& stored, int j) { stored = value * reciprocals[j]; });
  }
}

}  // namespace

void TrsmRightUpper(cudaStream_t stream, ConstView upper, View leaf) {
  Dispatch(leaf.type, [&]<Scalar T>() {
    DivideKernel<<<std::min(CeilDiv(leaf.rows, kThreads), kMaxGrid), kThreads, 0, stream>>>(
        leaf.rows, static_cast<int>(leaf.cols), Input<T>(upper), Output<T>(leaf));
  });
}

}  // namespace tilewise::gpu
