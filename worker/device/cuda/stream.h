// A stream of CUDA or HIP as a Stream.
#pragma once

#include <memory>

#include "worker/device/accuracy_kernels.h"
#include "worker/device/cuda/gpu.h"
#include "worker/device/kernels.h"
#include "worker/device/stream.h"

namespace tilewise {

class CudaStream final : public Stream {
 public:
  // An urgent stream's kernels get the multiprocessors that come free first, so that they overlap
  // a long kernel on another stream.
  enum class Priority { kNormal, kUrgent };

  // `gpu` outlives the stream.
  static absl::StatusOr<std::unique_ptr<CudaStream>> Create(Gpu& gpu, Priority priority);
  ~CudaStream() override;

  Gpu& gpu() const { return gpu_; }
  // Also selects the GPU for the calling thread.
  cudaStream_t Use() const;
  void Check(const char* call, cudaError_t code) { Fail(CudaStatus(call, code)); }
  // Calls launch(stream, arguments...) unless the stream has failed, and checks it.
  void Launch(const char* name, auto launch, const auto&... arguments) {
    if (!status().ok()) return;
    launch(Use(), arguments...);
    Check(name, cudaGetLastError());
  }

  absl::Status Synchronize() override;
  std::unique_ptr<Event> Record() override;
  void Wait(const Event& event) override;
  CyclicKernels& cyclic() override { return *cyclic_; }
  AccuracyKernels& accuracy() override { return *accuracy_; }
  LapackKernels& lapack() override { return *lapack_; }
  ArrayKernels& arrays() override { return *arrays_; }
  FactorKernels& factors() override { return *factors_; }
  IndexKernels& indexing() override { return *indexing_; }
  SpectralKernels& spectral() override { return *spectral_; }
  TensorKernels& tensor() override { return tensor_ ? *tensor_ : Stream::tensor(); }

 private:
  CudaStream(Gpu& gpu, cudaStream_t handle);

  TransferKernels& transfers() override { return *transfers_; }
  ElementKernels& elements() override { return *elements_; }
  BlasKernels& blas() override { return *blas_; }

  Gpu& gpu_;
  const Owned<cudaStream_t, cudaStreamDestroy> handle_;
  const std::unique_ptr<TransferKernels> transfers_;
  const std::unique_ptr<ElementKernels> elements_;
  const std::unique_ptr<AccuracyKernels> accuracy_;
  const std::unique_ptr<LapackKernels> lapack_;
  const std::unique_ptr<CyclicKernels> cyclic_;
  const std::unique_ptr<BlasKernels> blas_;
  const std::unique_ptr<ArrayKernels> arrays_;
  const std::unique_ptr<FactorKernels> factors_;
  const std::unique_ptr<IndexKernels> indexing_;
  const std::unique_ptr<SpectralKernels> spectral_;
  const std::unique_ptr<TensorKernels> tensor_;
};

}  // namespace tilewise
