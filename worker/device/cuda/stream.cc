#include "worker/device/cuda/stream.h"

#include <utility>

#include "core/status_macros.h"
#include "worker/device/array_kernels.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cyclic.h"
#include "worker/device/factor_kernels.h"
#include "worker/device/index_kernels.h"
#include "worker/device/lapack.h"
#include "worker/device/spectral_kernels.h"
#include "worker/device/tensor_kernels.h"

namespace tilewise {
namespace {

class CudaEvent final : public Event {
 public:
  CudaEvent(Gpu& gpu, absl::StatusOr<OwnedEvent> event) : gpu_(gpu), event_(std::move(event)) {}
  ~CudaEvent() override {
    if (event_.ok()) gpu_.ReturnEvent(*std::move(event_));
  }

  absl::StatusOr<cudaEvent_t> Use() const {
    RETURN_IF_ERROR(event_.status());
    gpu_.Select();
    return event_->get();
  }

  absl::StatusOr<bool> Reached() const override {
    ASSIGN_OR_RETURN(cudaEvent_t event, Use());
    const cudaError_t code = cudaEventQuery(event);
    if (code == cudaErrorNotReady) return false;
    RETURN_IF_ERROR(CudaStatus("cudaEventQuery", code));
    return true;
  }

  absl::Status Synchronize() const override {
    ASSIGN_OR_RETURN(cudaEvent_t event, Use());
    return CudaStatus("cudaEventSynchronize", cudaEventSynchronize(event));
  }

  absl::StatusOr<double> SecondsSince(const Event& start) const override {
    RETURN_IF_ERROR(start.Synchronize());
    RETURN_IF_ERROR(Synchronize());
    cudaEvent_t first = static_cast<const CudaEvent&>(start).event_->get();
    float milliseconds = 0;
    RETURN_IF_ERROR(CudaStatus("cudaEventElapsedTime",
                               cudaEventElapsedTime(&milliseconds, first, event_->get())));
    return milliseconds / 1e3;
  }

 private:
  Gpu& gpu_;
  absl::StatusOr<OwnedEvent> event_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CudaStream>> CudaStream::Create(Gpu& gpu, Priority priority) {
  gpu.Select();
  int normal = 0;
  int urgent = 0;
  RETURN_IF_ERROR(CudaStatus("cudaDeviceGetStreamPriorityRange",
                             cudaDeviceGetStreamPriorityRange(&normal, &urgent)));
  cudaStream_t handle = nullptr;
  RETURN_IF_ERROR(
      CudaStatus("cudaStreamCreate",
                 cudaStreamCreateWithPriority(&handle, cudaStreamNonBlocking,
                                              priority == Priority::kUrgent ? urgent : normal)));
  return std::unique_ptr<CudaStream>(new CudaStream(gpu, handle));
}

CudaStream::CudaStream(Gpu& gpu, cudaStream_t handle)
    : gpu_(gpu),
      handle_(handle),
      transfers_(NewCudaTransfers(*this)),
      elements_(NewCudaElements(*this)),
      accuracy_(NewCudaAccuracy(*this)),
      lapack_(NewCudaLapack(*this)),
      cyclic_(NewCudaCyclic(*this)),
      blas_(NewCudaBlas(*this)),
      arrays_(NewCudaArrays(*this)),
      factors_(NewCudaFactors(*this)),
      indexing_(NewCudaIndexing(*this)),
      spectral_(NewCudaSpectral(*this)),
      tensor_(NewCudaTensor(*this)) {}

CudaStream::~CudaStream() { Synchronize().IgnoreError(); }

cudaStream_t CudaStream::Use() const {
  gpu_.Select();
  return handle_.get();
}

// CUDA spins here, so the host resumes within microseconds; an idle rank waits elsewhere.
absl::Status CudaStream::Synchronize() {
  Check("a GPU kernel or copy", cudaStreamSynchronize(Use()));
  return status();
}

std::unique_ptr<Event> CudaStream::Record() {
  cudaStream_t stream = Use();
  absl::StatusOr<OwnedEvent> event = gpu_.TakeEvent();
  if (event.ok()) {
    absl::Status recorded = CudaStatus("cudaEventRecord", cudaEventRecord(event->get(), stream));
    if (!recorded.ok()) event = std::move(recorded);
  }
  Fail(event.status());
  return std::make_unique<CudaEvent>(gpu_, std::move(event));
}

void CudaStream::Wait(const Event& event) {
  const absl::StatusOr<cudaEvent_t> handle = static_cast<const CudaEvent&>(event).Use();
  if (!handle.ok()) return Fail(handle.status());
  Check("cudaStreamWaitEvent", cudaStreamWaitEvent(Use(), *handle, cudaEventWaitDefault));
}

}  // namespace tilewise
