#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_probes.h"
#include "worker/device/probe_terms.h"

namespace tilewise::gpu {
namespace {

using verify::kPartsIn;

constexpr int kThreads = 256;
// So many loads of each thread are in flight together.
constexpr int kBatch = 4;
// Rows are cut into slices until the card is full a few times over, but not into shorter ones.
constexpr Index kEnoughThreads = Index{1} << 20;
constexpr Index kMinTermsPerThread = 64;

__global__ void FillProbeKernel(Index rows, GlobalIndices indices, double scale, Matrix<double> x) {
  ForEach(rows, 1, [&](Index i, Index) {
    x(i, 0) = scale * verify::ProbeEntry(indices(i));
    x(i, 1) = 0;
    x(i, 2) = fabs(x(i, 0));
  });
}

// Each slice of each row goes to one thread, or to one warp if the row is a stored column, so that
// neighbouring threads always read neighbouring elements.
template <bool kTransposed, typename Entries, typename Sum>
__global__ void __launch_bounds__(kThreads)
    SumRowsKernel(Shape shape, Index slice, Index tasks, Entries a, Sum sum, Matrix<double> y) {
  constexpr int kLanes = kTransposed ? kWarp : 1;
  const Index thread = Index{blockIdx.x} * kThreads + threadIdx.x;
  const int lane = static_cast<int>(thread % kLanes);
#pragma unroll 1
  for (Index task = thread / kLanes; task < tasks; task += Index{gridDim.x} * kThreads / kLanes) {
    const Index i = task % shape.rows;
    const Index begin = task / shape.rows * slice;
    const Index end = min(begin + slice, shape.cols);
    typename Sum::State state;
    const verify::Crossing crossing = a.CrossingOf(i);
    Index k = begin + lane;
#pragma unroll 1
    for (; k + (kBatch - 1) * kLanes < end; k += kBatch * kLanes) {
      verify::Entry batch[kBatch];
#pragma unroll
      for (int b = 0; b < kBatch; ++b) batch[b] = a.Load(i, k + b * kLanes);
#pragma unroll
      for (int b = 0; b < kBatch; ++b) {
        sum.Add(a.Read(batch[b], crossing, k + b * kLanes), k + b * kLanes, state);
      }
    }
#pragma unroll 1
    for (; k < end; k += kLanes) sum.Add(a.Read(a.Load(i, k), crossing, k), k, state);

    const verify::Share share = sum.Finish(state);
#pragma unroll
    for (int j = 0; j < verify::kVectorColumns; ++j) {
      const double total = kTransposed ? WarpSum(share.columns[j]) : share.columns[j];
      if (lane == 0 && total != 0) atomicAdd(&y(i, j), total);
    }
  }
}

template <Scalar T, bool kTransposed, typename Sum>
void SumRows(cudaStream_t stream, const verify::Piece& a, Sum sum, View y) {
  constexpr Index kLanes = kTransposed ? kWarp : 1;
  constexpr Index kStep = kMinTermsPerThread * kLanes;
  const Shape shape = Apply(kTransposed ? Op::kTranspose : Op::kNone, a.stored.shape());
  const Index most_slices = CeilDiv(kEnoughThreads, shape.rows * kLanes);
  const Index slice = kStep * CeilDiv(shape.cols, kStep * most_slices);
  const Index tasks = shape.rows * CeilDiv(shape.cols, slice);
  const dim3 blocks(std::min(CeilDiv(tasks * kLanes, kThreads), Index{kMaxBlocks}));
  const verify::Entries<Real<T>, kPartsIn<T>, kTransposed> entries(a);
  SumRowsKernel<kTransposed>
      <<<blocks, kThreads, 0, stream>>>(shape, slice, tasks, entries, sum, Output<double>(y));
}

template <Scalar T, typename Sum>
void SumRows(cudaStream_t stream, const verify::Piece& a, Sum sum, View y) {
  a.reading.transposed ? SumRows<T, true>(stream, a, sum, y) : SumRows<T, false>(stream, a, sum, y);
}

// Raises worst[0] to the largest ratio, or worst[1] to the last row that has it. Numbers that are
// not negative are ordered like their bits.
__global__ void RaiseWorstKernel(int part, Index rows, Matrix<const double> y, double* worst) {
  double mine = 0;
  ForEach(rows, 1, [&](Index i, Index) {
    const double ratio = verify::RatioToBound({y(i, 0), y(i, 1)}, y(i, 2));
    mine = fmax(mine, part == 0 ? ratio : ratio == worst[0] ? static_cast<double>(i) : 0.0);
  });
  mine = WarpMax(mine);
  if ((threadIdx.x + threadIdx.y * blockDim.x) % kWarp != 0 || mine <= worst[part]) return;
  atomicMax(reinterpret_cast<long long*>(worst + part), __double_as_longlong(mine));
}

}  // namespace

void FillProbe(cudaStream_t stream, GlobalIndices indices, double scale, View x) {
  const Launch launch = Cover({x.rows, 1});
  FillProbeKernel<<<launch.grid, launch.block, 0, stream>>>(x.rows, indices, scale,
                                                            Output<double>(x));
}

void AddProbeProduct(cudaStream_t stream, Coefficient alpha, const verify::Piece& a, ConstView x,
                     View y) {
  Dispatch(a.stored.type, [&]<Scalar T>() {
    SumRows<T>(stream, a, verify::ProductSum<kPartsIn<T>>(alpha, a.stored.type, x), y);
  });
}

void AddRowSquares(cudaStream_t stream, const verify::Piece& a, ConstView x, View y) {
  Dispatch(a.stored.type,
           [&]<Scalar T>() { SumRows<T>(stream, a, verify::SquareSum<kPartsIn<T>>(x), y); });
}

void FindWorstRatio(cudaStream_t stream, ConstView y, View worst) {
  const Launch launch = Cover({y.rows, 1});
  for (const int part : {0, 1}) {
    RaiseWorstKernel<<<launch.grid, launch.block, 0, stream>>>(part, y.rows, Input<double>(y),
                                                               worst.as<double>());
  }
}

}  // namespace tilewise::gpu
