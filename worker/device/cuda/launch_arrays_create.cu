#include "core/expression/element_math.h"
#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_arrays.h"
#include "worker/device/random_numbers.h"

namespace tilewise::gpu {
namespace {

template <typename R, typename E>
__global__ void RandomKernel(Shape shape, uint64_t seed, RandomDistribution distribution,
                             Positions positions, Matrix<E> to) {
  constexpr bool kReal = std::is_same_v<R, E>;
  ForEach(shape.rows, shape.cols, [&](Index i, Index j) {
    const uint64_t row = positions.rows(i);
    const uint64_t col = positions.cols(j);
    const auto bits = random_numbers::Philox(seed, {kReal ? row / 2 : row, col});
    const auto pair = distribution == RandomDistribution::kNormal
                          ? random_numbers::Normal(bits)
                          : random_numbers::Uniform<R>(bits);
    if constexpr (kReal) {
      to(i, j) = static_cast<R>(row % 2 == 0 ? pair.first : pair.second);
    } else {
      to(i, j) = {static_cast<R>(pair.first), static_cast<R>(pair.second)};
    }
  });
}

template <Scalar T>
void LaunchRandom(cudaStream_t stream, uint64_t seed, RandomDistribution distribution,
                  const Positions& positions, View to) {
  const Launch launch = Cover(to.shape());
  RandomKernel<Real<T>><<<launch.grid, launch.block, 0, stream>>>(to.shape(), seed, distribution,
                                                                  positions, Output<T>(to));
}

template <typename E>
__global__ void KeepBandKernel(Shape shape, Band band, Positions positions, Matrix<const E> from,
                               Matrix<E> to) {
  ForEach(shape.rows, shape.cols, [&](Index i, Index j) {
    const Index diagonal = positions.cols(j) - positions.rows(i);
    const bool kept = band.side == Uplo::kUpper ? diagonal >= band.offset : diagonal <= band.offset;
    to(i, j) = kept ? from(i, j) : E{};
  });
}

template <typename E>
void LaunchKeepBand(cudaStream_t stream, Band band, const Positions& positions, ConstView from,
                    View to) {
  const Launch launch = Cover(to.shape());
  KeepBandKernel<E><<<launch.grid, launch.block, 0, stream>>>(
      to.shape(), band, positions, {reinterpret_cast<const E*>(from.data), from.ld},
      {reinterpret_cast<E*>(to.data), to.ld});
}

}  // namespace

void KeepBand(cudaStream_t stream, Band band, const Positions& positions, ConstView from, View to) {
  DispatchStored(to.type, [&]<Stored T>() {
    LaunchKeepBand<element::Of<T>>(stream, band, positions, from, to);
  });
}

void Random(cudaStream_t stream, uint64_t seed, RandomDistribution distribution,
            const Positions& positions, View to) {
  Dispatch(to.type,
           [&]<Scalar T>() { LaunchRandom<T>(stream, seed, distribution, positions, to); });
}

}  // namespace tilewise::gpu
