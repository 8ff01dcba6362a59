// The cyclic kernels on the host.
#pragma once

#include "worker/device/cpu/cyclic_pairs.h"

namespace tilewise {

class CpuCyclic final : public CyclicKernels {
 public:
  using CyclicKernels::CyclicKernels;

 private:
  void RunApply(const CyclicCall& call) override;
  void RunProject(const PairColumns& pairs, std::span<const ConstView> vectors, View partials,
                  View products) override {
    ProjectPairs(pairs, vectors, partials, products);
  }
  void RunCombine(const PairColumns& pairs, const PairWeights& weights, ConstView v,
                  View result) override {
    CombinePairs(pairs, weights, v, result);
  }
};

}  // namespace tilewise
