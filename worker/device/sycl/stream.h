// An in-order SYCL queue as a Stream. It has no CPU stream, so no kernel can run on the host.
#pragma once

#include <memory>
#include <mutex>
#include <sycl/sycl.hpp>

#include "absl/functional/function_ref.h"
#include "worker/device/kernels.h"
#include "worker/device/stream.h"

namespace tilewise::on_sycl {

// Calls `work`, and turns what it throws into a status.
absl::Status Catching(const char* what, absl::FunctionRef<void()> work);

class SyclStream final : public Stream {
 public:
  // Throws what SYCL does.
  SyclStream(const sycl::context& context, const sycl::device& device);
  ~SyclStream() override;

  sycl::queue& queue() { return queue_; }
  // Calls `submit` unless the stream has failed. It returns the last event of what it queued.
  void Submit(const char* what, absl::FunctionRef<sycl::event(sycl::queue&)> submit);
  // The end of the work queued so far. Any thread may call it.
  sycl::event last_event() const;
  // Waits, and returns whether a routine of LAPACK has met a zero pivot or has not converged since
  // the call before. That is a property of the data, so it does not fail the stream.
  bool TakeBreakdown();

  absl::Status Synchronize() override;
  std::unique_ptr<Event> Record() override;
  void Wait(const Event& event) override;
  AccuracyKernels& accuracy() override { return *accuracy_; }
  LapackKernels& lapack() override { return *lapack_; }
  ArrayKernels& arrays() override { return *arrays_; }
  FactorKernels& factors() override { return *factors_; }
  IndexKernels& indexing() override { return *indexing_; }
  SpectralKernels& spectral() override { return *spectral_; }
  CyclicKernels& cyclic() override { return *cyclic_; }
  TensorKernels& tensor() override { return *tensor_; }

 private:
  TransferKernels& transfers() override { return *transfers_; }
  ElementKernels& elements() override { return *elements_; }
  BlasKernels& blas() override { return *blas_; }

  void Try(const char* what, absl::FunctionRef<void()> work);

  bool breakdown_ = false;
  int64_t submitted_ = 0;
  sycl::event milestone_;
  mutable std::mutex last_mutex_;
  sycl::event last_;
  sycl::queue queue_;
  const std::unique_ptr<TransferKernels> transfers_;
  const std::unique_ptr<ElementKernels> elements_;
  const std::unique_ptr<BlasKernels> blas_;
  const std::unique_ptr<AccuracyKernels> accuracy_;
  const std::unique_ptr<LapackKernels> lapack_;
  const std::unique_ptr<ArrayKernels> arrays_;
  const std::unique_ptr<FactorKernels> factors_;
  const std::unique_ptr<IndexKernels> indexing_;
  const std::unique_ptr<SpectralKernels> spectral_;
  const std::unique_ptr<CyclicKernels> cyclic_;
  const std::unique_ptr<TensorKernels> tensor_;
};

// A few megabytes of device memory, outside the memory limit, that the calls of one stream use in
// turn.
class Workspace {
 public:
  explicit Workspace(SyclStream& stream) : stream_(stream) {}
  Workspace(const Workspace&) = delete;
  ~Workspace();

  // Valid until the next call. If there is no memory, the stream fails.
  std::byte* Reserve(int64_t bytes);
  View Reserve(ScalarType type, Shape shape) {
    return View::Packed(Reserve(shape.elements() * SizeOf(type)), type, shape);
  }

 private:
  SyclStream& stream_;
  std::byte* data_ = nullptr;
  int64_t bytes_ = 0;
};

// Queues a copy of a table that is too large for a kernel's arguments. `bytes` may go at once.
const std::byte* Upload(SyclStream& stream, std::span<const std::byte> bytes, Workspace& to);

// The families of kernels, one source file each.
std::unique_ptr<TransferKernels> NewTransfers(SyclStream& stream);
std::unique_ptr<ElementKernels> NewElements(SyclStream& stream);
std::unique_ptr<BlasKernels> NewBlas(SyclStream& stream);
std::unique_ptr<AccuracyKernels> NewAccuracy(SyclStream& stream);
std::unique_ptr<LapackKernels> NewLapack(SyclStream& stream);
std::unique_ptr<ArrayKernels> NewArrays(SyclStream& stream);
std::unique_ptr<FactorKernels> NewFactors(SyclStream& stream);
std::unique_ptr<IndexKernels> NewIndexing(SyclStream& stream);
std::unique_ptr<SpectralKernels> NewSpectral(SyclStream& stream);
std::unique_ptr<CyclicKernels> NewCyclic(SyclStream& stream);
std::unique_ptr<TensorKernels> NewTensor(SyclStream& stream);

}  // namespace tilewise::on_sycl
