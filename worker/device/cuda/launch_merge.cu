// Divide and conquer: the leaves, and the merges of one level.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_spectral.h"

namespace tilewise::gpu {
namespace {

constexpr int kLeafThreads = 128;  // the largest order of a leaf
constexpr int kMergeThreads = 256;

// The QL iteration with implicit shifts. Each warp repeats the scalar work on a copy of its own,
// and each thread rotates one row of the vectors.
class LeafSolver {
 public:
  __device__ LeafSolver(int order, double* diagonal, double* beside, Matrix<double> vectors)
      : n_(order), d_(diagonal), e_(beside), q_(vectors) {}

  // Returns whether it converged.
  __device__ bool Run() {
    constexpr int kMostIterations = 60;
    for (int j = 0; row_ < n_ && j < n_; ++j) q_(row_, j) = row_ == j ? 1 : 0;
    for (int top = 0; top < n_; ++top) {
      for (int iteration = 0;; ++iteration) {
        int end = top;
        while (end + 1 < n_ && fabs(e_[end]) > DBL_EPSILON / 4) ++end;
        if (end == top) break;
        if (iteration == kMostIterations) return false;
        Iterate(top, end);
      }
    }
    return true;
  }

 private:
  __device__ static void Set(double& entry, double value) {
    __syncwarp();
    if (threadIdx.x % kWarp == 0) entry = value;
    __syncwarp();
  }

  // Chases a bulge from row `end` up to row `top`.
  __device__ void Iterate(int top, int end) {
    // The last entry less Wilkinson's shift. Within a cluster, the shift itself would round to
    // the first entry, and the iteration would stall.
    const double slope = (d_[top + 1] - d_[top]) / (2 * e_[top]);
    double lead =
        (d_[end] - d_[top]) + e_[top] / (slope + copysign(sqrt(slope * slope + 1), slope));
    double sine = 1;
    double cosine = 1;
    double moved = 0;  // what the last rotation took from the diagonal above it
    double carried = row_ < n_ ? q_(row_, end) : 0;
    for (int i = end - 1; i >= top; --i) {
      const double entry = row_ < n_ ? q_(row_, i) : 0;
      const double bulge = sine * e_[i];
      const double coupling = cosine * e_[i];
      const double square = bulge * bulge + lead * lead;
      // A bulge that vanishes splits the matrix.
      const bool vanished = square < 0x1p-900;
      const double reciprocal = vanished ? 0 : rsqrt(square);
      sine = bulge * reciprocal;
      cosine = vanished ? 1 : lead * reciprocal;
      const double below = d_[i + 1] - moved;
      const double mixed = (d_[i] - below) * sine + 2 * cosine * coupling;
      moved = sine * mixed;
      lead = cosine * mixed - coupling;
      Set(e_[i + 1], i + 1 == end ? 0 : square * reciprocal);
      Set(d_[i + 1], below + moved);
      if (row_ < n_) q_(row_, i + 1) = sine * entry + cosine * carried;
      carried = cosine * entry - sine * carried;
    }
    if (row_ < n_) q_(row_, top) = carried;
    Set(d_[top], d_[top] - moved);
    Set(e_[top], lead);
  }

  const int n_;
  double* const d_;
  double* const e_;
  const Matrix<double> q_;
  const int row_ = threadIdx.x;
};

__global__ void __launch_bounds__(kLeafThreads)
    LeafKernel(Matrix<const double> diagonals, Index n, Index leaves, Share share,
               Matrix<double> solved) {
  __shared__ double copies[kLeafThreads / kWarp][2][kLeafThreads];
  const Index leaf = share.rank + Index{blockIdx.x} * share.ranks;
  const Index start = PartStart(n, leaves, leaf);
  const int order = static_cast<int>(PartStart(n, leaves, leaf + 1) - start);
  auto& mine = copies[threadIdx.x / kWarp];
  for (int i = threadIdx.x % kWarp; i < order; i += kWarp) {
    mine[0][i] = diagonals(start + i, 0);
    mine[1][i] = diagonals(start + i, 1);
  }
  __syncwarp();
  const Matrix<double> vectors{&solved(start, kLeafVectors), solved.ld};
  const bool converged = LeafSolver(order, mine[0], mine[1], vectors).Run();
  __syncthreads();
  if (const int j = threadIdx.x; j < order) {
    solved(start + j, kLeafValue) = converged ? mine[0][j] : NAN;
    solved(start + j, kLeafFirst) = vectors(0, j);
    solved(start + j, kLeafLast) = vectors(order - 1, j);
  }
}

struct WarpTeam {
  template <typename Term>
  __device__ static Sums Sum(int begin, int end, Term term) {
    Sums sums;
#pragma unroll 4
    for (int i = begin + threadIdx.x % kWarp; i < end; i += kWarp) {
      const Sums terms = term(i);
      sums = {sums.a + terms.a, sums.b + terms.b, sums.c + terms.c};
    }
    return {WarpSum(sums.a), WarpSum(sums.b), WarpSum(sums.c)};
  }

  template <typename Factor>
  __device__ static double Product(int begin, int end, Factor factor) {
    double product = 1;
#pragma unroll 4
    for (int i = begin + threadIdx.x % kWarp; i < end; i += kWarp) product *= factor(i);
    return AcrossWarp(product, [](double x, double y) { return x * y; });
  }
};

// A warp for each row.
__global__ void __launch_bounds__(kMergeThreads)
    MergeKernel(MergePass pass, Share share, MergeTable<double> table) {
  const Index row =
      share.rank + (Index{blockIdx.x} * kMergeThreads + threadIdx.x) / kWarp * share.ranks;
  if (row < table.rows) MergeRow<WarpTeam>(table, row).Run(pass);
}

// A thread keeps its row's root in registers for so many entries.
constexpr Index kEntriesAtOnce = 16;

template <typename R>
__global__ void VectorsKernel(MergeTable<const double> table, const double* rows, Index first,
                              Shape shape, Matrix<R> to) {
  ForEach(shape.rows, (shape.cols + kEntriesAtOnce - 1) / kEntriesAtOnce, [&](Index v, Index run) {
    const Index row = rows ? static_cast<Index>(rows[v]) : v;
    const Index start = table.At(kMergeStart, row);
    const Index end = start + table.At(kMergeActive, row);
    const double origin = table[kOrigin][row];
    const double offset = table[kOffset][row];
    const double scale = table[kScale][row];
    for (Index c = run * kEntriesAtOnce; c < min(shape.cols, (run + 1) * kEntriesAtOnce); ++c) {
      const Index entry = start + first + c;
      double value = row == entry ? 1 : 0;
      if (row < end && entry < end) {
        value = table[kExactWeight][entry] * scale / ((table[kPole][entry] - origin) - offset);
      }
      to(v, c) = static_cast<R>(value);
    }
  });
}

// The rotations form chains, each of which starts at a row that none links to.
template <typename R>
__global__ void DeflationKernel(MergeTable<const double> table, Shape shape, Matrix<const R> from,
                                Matrix<R> to) {
  ForEach(shape.rows, shape.cols, [&](Index v, Index row) {
    if (table.At(kLinked, row) != 0) return;
    double carried = from(v, row);
    for (Index link; (link = table.At(kLink, row)) >= 0; row = link) {
      const double cosine = table[kCosine][row];
      const double sine = table[kSine][row];
      const double deflated = from(v, link);
      to(v, table.At(kTarget, row)) = static_cast<R>(sine * deflated + cosine * carried);
      carried = cosine * deflated - sine * carried;
    }
    to(v, table.At(kTarget, row)) = static_cast<R>(carried);
  });
}

void WithRealType(ScalarType type, auto work) {
  type == ScalarType::kFloat32 ? work(float{}) : work(double{});
}

}  // namespace

void SolveLeaves(cudaStream_t stream, ConstView diagonals, Index leaves, Share share, View solved) {
  LeafKernel<<<CeilDiv(leaves - share.rank, share.ranks), kLeafThreads, 0, stream>>>(
      Input<double>(diagonals), diagonals.rows, leaves, share, Output<double>(solved));
}

void RunMergePass(cudaStream_t stream, MergePass pass, Share share, View table) {
  const Index rows = CeilDiv(table.rows - share.rank, share.ranks);
  MergeKernel<<<CeilDiv(rows * kWarp, kMergeThreads), kMergeThreads, 0, stream>>>(
      pass, share, {table.as<double>(), table.rows});
}

void MergeVectors(cudaStream_t stream, ConstView table, ConstView rows, Index first, View to) {
  const Launch launch = Cover({to.rows, CeilDiv(to.cols, kEntriesAtOnce)});
  WithRealType(to.type, [&]<typename R>(R) {
    VectorsKernel<R><<<launch.grid, launch.block, 0, stream>>>(
        {table.as<double>(), table.rows}, rows.empty() ? nullptr : rows.as<double>(), first,
        to.shape(), Output<R>(to));
  });
}

void UndoDeflation(cudaStream_t stream, ConstView table, ConstView from, View to) {
  const Launch launch = Cover(to.shape());
  WithRealType(to.type, [&]<typename R>(R) {
    DeflationKernel<R><<<launch.grid, launch.block, 0, stream>>>(
        {table.as<double>(), table.rows}, to.shape(), Input<R>(from), Output<R>(to));
  });
}

}  // namespace tilewise::gpu
