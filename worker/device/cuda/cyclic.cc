#include "worker/device/cyclic.h"

#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_cyclic.h"

namespace tilewise {
namespace {

class CudaCyclic final : public CyclicKernels {
 public:
  explicit CudaCyclic(CudaStream& stream) : CyclicKernels(stream), stream_(stream) {}

 private:
  void RunApply(const CyclicCall& call) override {
    gpu::ApplyCyclic(stream_.Use(), call);
    stream_.Check("the cyclic kernel", cudaGetLastError());
  }

  void RunProject(const PairColumns& pairs, std::span<const ConstView> vectors, View partials,
                  View products) override {
    gpu::ProjectPairs(stream_.Use(), pairs, vectors, partials, products);
    stream_.Check("the projection kernel", cudaGetLastError());
  }

  void RunCombine(const PairColumns& pairs, const PairWeights& weights, ConstView v,
                  View result) override {
    gpu::CombinePairs(stream_.Use(), pairs, weights, v, result);
    stream_.Check("the combination kernel", cudaGetLastError());
  }

  CudaStream& stream_;
};

}  // namespace

std::unique_ptr<CyclicKernels> NewCudaCyclic(CudaStream& stream) {
  return std::make_unique<CudaCyclic>(stream);
}

}  // namespace tilewise
