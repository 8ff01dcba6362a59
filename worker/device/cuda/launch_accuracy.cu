#include "core/expression/careful_sums.h"
#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_accuracy.h"

namespace tilewise::gpu {
namespace {

constexpr int kThreads = 256;

template <Scalar T>
constexpr int kPartsOf = kIsComplex<T> ? 2 : 1;

// A matrix as real numbers: a complex one has twice the rows.
template <Scalar T>
Matrix<const Real<T>> Reals(ConstView view) {
  return {view.as<Real<T>>(), view.ld * kPartsOf<T>};
}

template <Scalar T>
Matrix<Real<T>> Reals(View view) {
  return {view.as<Real<T>>(), view.ld * kPartsOf<T>};
}

// For ForEachTask.
dim3 BlocksFor(Index tasks, int lanes) {
  return dim3(std::min(CeilDiv(tasks * lanes, kThreads), Index{kMaxBlocks}));
}

// Calls visit(task, lane) on kLanes neighbouring threads for each task.
template <int kLanes, typename Visitor>
__device__ void ForEachTask(Index tasks, Visitor visit) {
  const Index thread = Index{blockIdx.x} * kThreads + threadIdx.x;
  for (Index task = thread / kLanes; task < tasks; task += Index{gridDim.x} * kThreads / kLanes) {
    visit(task, static_cast<int>(thread % kLanes));
  }
}

struct Slices {
  Index count;
  Index length;  // of all together

  __device__ Index Start(Index slice) const {
    const Index start = slice * ((length + count - 1) / count);
    return start < length ? start : length;
  }
};

// One warp for each slice of each column.
template <typename R>
__global__ void SumSquaresKernel(Slices slices, Index cols, int parts, Matrix<const R> a,
                                 Matrix<double> sums) {
  ForEachTask<kWarp>(slices.count * cols, [&](Index task, int lane) {
    const Index slice = task % slices.count;
    const Index j = task / slices.count;
    const Index end = parts * slices.Start(slice + 1);
    SquareSums sum;
    for (Index i = parts * slices.Start(slice) + lane; i < end; i += kWarp) sum.Add(a(i, j));
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      sum.small += __shfl_xor_sync(kAllLanes, sum.small, distance);
      sum.middle += __shfl_xor_sync(kAllLanes, sum.middle, distance);
      sum.large += __shfl_xor_sync(kAllLanes, sum.large, distance);
    }
    if (lane > 0) return;
    sums(3 * slice, j) = sum.small;
    sums(3 * slice + 1, j) = sum.middle;
    sums(3 * slice + 2, j) = sum.large;
  });
}

template <typename R>
__global__ void DivideColumnsKernel(Shape shape, const double* divisors, Matrix<R> a) {
  ForEach(shape.rows, shape.cols,
          [&](Index i, Index j) { a(i, j) = static_cast<R>(a(i, j) / divisors[j]); });
}

// Each slice of each result goes to one thread, or to one warp if its terms lie along A's columns,
// so that neighbouring threads always read neighbouring elements.
template <typename R, int kParts, bool kAdjoint>
__global__ void DoubledProductKernel(Shape product, Slices slices, Matrix<const R> a,
                                     Matrix<const R> x, Matrix<R> terms) {
  constexpr int kLanes = kAdjoint ? kWarp : 1;
  ForEachTask<kLanes>(product.rows * product.cols * slices.count, [&](Index task, int lane) {
    const Index i = task % product.rows;
    const Index j = task / product.rows % product.cols;
    const Index slice = task / product.rows / product.cols;
    const Index end = slices.Start(slice + 1);
    DoubledDot<kParts> sum;
    for (Index k = slices.Start(slice) + lane; k < end; k += kLanes) {
      sum.AddProduct(kAdjoint ? &a(kParts * k, i) : &a(kParts * i, k), kAdjoint, &x(kParts * k, j));
    }
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      for (DoubledSum& part : sum.parts) {
        const double high = __shfl_xor_sync(kAllLanes, part.high, distance);
        const double low = __shfl_xor_sync(kAllLanes, part.low, distance);
        part.Add(high, low);
      }
    }
    if (lane > 0) return;
    const Index col = 2 * slice * product.cols + j;
    sum.Split(&terms(kParts * i, col), &terms(kParts * i, col + product.cols));
  });
}

template <Scalar T>
void LaunchSumSquares(cudaStream_t stream, ConstView a, View sums) {
  const Slices slices{sums.rows / 3, a.rows};
  SumSquaresKernel<<<BlocksFor(slices.count * a.cols, kWarp), kThreads, 0, stream>>>(
      slices, a.cols, kPartsOf<T>, Reals<T>(a), Output<double>(sums));
}

template <Scalar T>
void LaunchDivideColumns(cudaStream_t stream, ConstView divisors, View a) {
  const Shape shape{a.rows * kPartsOf<T>, a.cols};
  const Launch launch = Cover(shape);
  DivideColumnsKernel<<<launch.grid, launch.block, 0, stream>>>(shape, divisors.as<double>(),
                                                                Reals<T>(a));
}

template <Scalar T, bool kAdjoint>
void LaunchDoubledProduct(cudaStream_t stream, ConstView a, ConstView x, View terms) {
  const Shape product{terms.rows, x.cols};
  const Slices slices{terms.cols / (2 * x.cols), x.rows};
  const dim3 blocks = BlocksFor(product.elements() * slices.count, kAdjoint ? kWarp : 1);
  DoubledProductKernel<Real<T>, kPartsOf<T>, kAdjoint>
      <<<blocks, kThreads, 0, stream>>>(product, slices, Reals<T>(a), Reals<T>(x), Reals<T>(terms));
}

}  // namespace

void SumSquares(cudaStream_t stream, ConstView a, View sums) {
  Dispatch(a.type, [&]<Scalar T>() { LaunchSumSquares<T>(stream, a, sums); });
}

void DivideColumns(cudaStream_t stream, ConstView divisors, View a) {
  Dispatch(a.type, [&]<Scalar T>() { LaunchDivideColumns<T>(stream, divisors, a); });
}

void DoubledProduct(cudaStream_t stream, Op op, ConstView a, ConstView x, View terms) {
  Dispatch(a.type, [&]<Scalar T>() {
    op == Op::kAdjoint ? LaunchDoubledProduct<T, true>(stream, a, x, terms)
                       : LaunchDoubledProduct<T, false>(stream, a, x, terms);
  });
}

}  // namespace tilewise::gpu
