#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_elements.h"

namespace tilewise::gpu {
namespace {

template <typename E>
__global__ void FillKernel(Shape shape, E value, Matrix<E> to) {
  ForEach(shape.rows, shape.cols, [&](Index i, Index j) { to(i, j) = value; });
}

template <typename E>
struct Combiner {
  E alpha;
  E beta;
  bool conjugate;
  bool reads_output;

  __device__ void operator()(E x, E& y) const {
    const E term = Times(alpha, conjugate ? Conj(x) : x);
    if (reads_output) {
      y = term + Times(beta, y);
    } else {
      y = term;
    }
  }
};

template <typename E>
__global__ void AxpbyKernel(Shape shape, Combiner<E> combine, Matrix<const E> from, Matrix<E> to) {
  ForEach(shape.rows, shape.cols, [&](Index i, Index j) { combine(from(i, j), to(i, j)); });
}

constexpr int kEdge = 32;
constexpr int kTileWarps = 8;

// `shape` is that of `to`. A tile turns in shared memory, so that a warp both reads and writes
// along a column.
template <typename E>
__global__ void TransposeKernel(Shape shape, Combiner<E> combine, Matrix<const E> from,
                                Matrix<E> to) {
  __shared__ E tile[kEdge][kEdge + 1];  // the padding spreads a row over the banks
  const Index tiles_down = (shape.rows + kEdge - 1) / kEdge;
  const Index tiles = tiles_down * ((shape.cols + kEdge - 1) / kEdge);
  const int lane = threadIdx.x;
  for (Index number = blockIdx.x; number < tiles; number += gridDim.x) {
    const Index row = number % tiles_down * kEdge;
    const Index col = number / tiles_down * kEdge;
    for (int i = threadIdx.y; i < kEdge; i += kTileWarps) {
      if (row + i < shape.rows && col + lane < shape.cols) {
        tile[i][lane] = from(col + lane, row + i);
      }
    }
    __syncthreads();
    for (int j = threadIdx.y; j < kEdge; j += kTileWarps) {
      if (row + lane < shape.rows && col + j < shape.cols) {
        combine(tile[lane][j], to(row + lane, col + j));
      }
    }
    __syncthreads();
  }
}

// Runs travel in the kernel's 4 KB of arguments, so they need no memory that outlives the call.
struct RunBatch {
  static constexpr size_t kCapacity = 64;

  explicit RunBatch(std::span<const Run> pending) {
    for (const Run& run : pending.first(std::min(pending.size(), size_t{kCapacity}))) {
      runs[count++] = run;
      longest = std::max(longest, run.length);
    }
  }

  Run runs[kCapacity];
  int count = 0;
  Index longest = 0;
};

// blockIdx.z picks the pair of runs.
template <typename E>
__global__ void CopyRunsKernel(const __grid_constant__ RunBatch rows,
                               const __grid_constant__ RunBatch cols, bool accumulate,
                               Matrix<const E> from, Matrix<E> to) {
  const Run row = rows.runs[blockIdx.z % rows.count];
  const Run col = cols.runs[blockIdx.z / rows.count];
  ForEach(row.length, col.length, [&](Index i, Index j) {
    const E x = from(row.from + i, col.from + j);
    E& y = to(row.to + i, col.to + j);
    if (accumulate) {
      y = y + x;
    } else {
      y = x;
    }
  });
}

template <Scalar T>
void LaunchFill(cudaStream_t stream, Coefficient value, View to) {
  const Launch launch = Cover(to.shape());
  FillKernel<<<launch.grid, launch.block, 0, stream>>>(to.shape(), ToNative<T>(value),
                                                       Output<T>(to));
}

template <Scalar T>
void LaunchAxpby(cudaStream_t stream, Update update, ConstView from, View to) {
  const Combiner<Native<T>> combine{ToNative<T>(update.alpha), ToNative<T>(update.beta),
                                    update.conjugate, update.beta != 0.0};
  if (update.transpose) {
    const Index tiles = CeilDiv(to.rows, kEdge) * CeilDiv(to.cols, kEdge);
    const dim3 grid(std::min(tiles, kMaxBlocks));
    TransposeKernel<<<grid, dim3(kEdge, kTileWarps), 0, stream>>>(to.shape(), combine,
                                                                  Input<T>(from), Output<T>(to));
  } else {
    const Launch launch = Cover(to.shape());
    AxpbyKernel<<<launch.grid, launch.block, 0, stream>>>(to.shape(), combine, Input<T>(from),
                                                          Output<T>(to));
  }
}

template <Scalar T>
void LaunchCopyRuns(cudaStream_t stream, ConstView from, View to, const RunBatch& rows,
                    const RunBatch& cols, bool accumulate) {
  const Launch launch = Cover({rows.longest, cols.longest}, rows.count * cols.count);
  CopyRunsKernel<<<launch.grid, launch.block, 0, stream>>>(rows, cols, accumulate, Input<T>(from),
                                                           Output<T>(to));
}

}  // namespace

void Fill(cudaStream_t stream, Coefficient value, View to) {
  Dispatch(to.type, [&]<Scalar T>() { LaunchFill<T>(stream, value, to); });
}

void Axpby(cudaStream_t stream, Update update, ConstView from, View to) {
  Dispatch(to.type, [&]<Scalar T>() { LaunchAxpby<T>(stream, update, from, to); });
}

void CopyRuns(cudaStream_t stream, ConstView from, View to, std::span<const Run> rows,
              std::span<const Run> cols, bool accumulate) {
  for (size_t col = 0; col < cols.size(); col += RunBatch::kCapacity) {
    const RunBatch col_batch(cols.subspan(col));
    for (size_t row = 0; row < rows.size(); row += RunBatch::kCapacity) {
      const RunBatch row_batch(rows.subspan(row));
      if (row_batch.longest == 0 || col_batch.longest == 0) continue;
      Dispatch(to.type, [&]<Scalar T>() {
        LaunchCopyRuns<T>(stream, from, to, row_batch, col_batch, accumulate);
      });
    }
  }
}

}  // namespace tilewise::gpu
