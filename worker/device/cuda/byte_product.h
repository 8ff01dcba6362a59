// Products of planes of bytes on the integer tensor cores.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "worker/device/cuda/blas_lt.h"
#include "worker/device/cuda/stream.h"
#include "worker/device/tensor_kernels.h"

namespace tilewise {

// cuBLASLt's first choice is not always its fastest. All give the same integers, so the first calls
// with a large shape each try another kernel, and later ones use the winner.
class ByteMultiplier {
 public:
  explicit ByteMultiplier(CudaStream& stream) : stream_(stream) {}

  absl::Status Queue(const BytePlanes& a, const BytePlanes& b, bool accumulate,
                     const SumPlanes& sums);

 private:
  struct Trial {
    std::unique_ptr<Event> start;
    std::unique_ptr<Event> end;
  };
  struct Recipe {
    lt::Product product;
    std::array<lt::Layout, 3> layouts;
    std::vector<cublasLtMatmulHeuristicResult_t> kernels;
    std::vector<Trial> trials;
  };
  // m, n, k, the planes, and the bytes of one of A and of B
  using Key = std::array<Index, 6>;

  absl::StatusOr<Recipe> Prepare(const Key& key);
  static absl::Status KeepFastest(Recipe& recipe);

  CudaStream& stream_;
  Owned<void*, cudaFree> workspace_;
  lt::Handle handle_;
  std::map<Key, Recipe> recipes_;
};

}  // namespace tilewise
