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
    stream_.Launch("the cyclic kernel", gpu::ApplyCyclic, call);
  }

  void RunProject(const PairColumns& pairs, std::span<const ConstView> vectors, View partials,
                  View products) override {
    stream_.Launch("the projection kernel", gpu::ProjectPairs, pairs, vectors, partials, products);
  }

  void RunCombine(const PairColumns& pairs, const PairWeights& weights, ConstView v,
                  View result) override {
    stream_.Launch("the combination kernel", gpu::CombinePairs, pairs, weights, v, result);
  }

  CudaStream& stream_;
};

}  // namespace

std::unique_ptr<CyclicKernels> NewCudaCyclic(CudaStream& stream) {
  return std::make_unique<CudaCyclic>(stream);
}

}  // namespace tilewise
