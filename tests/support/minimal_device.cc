#include "tests/support/minimal_device.h"

#include <unistd.h>

#include <string>
#include <utility>

#include "worker/device/accuracy_kernels.h"
#include "worker/device/cpu/device.h"
#include "worker/device/cyclic.h"
#include "worker/device/factor_kernels.h"
#include "worker/device/index_kernels.h"
#include "worker/device/kernels.h"
#include "worker/device/lapack.h"
#include "worker/device/probe_kernels.h"
#include "worker/device/spectral_kernels.h"

namespace tilewise {
namespace {

// All the required kernels but those of ArrayKernels. A real back end launches its own.
class RequiredKernels final : public TransferKernels,
                              public ElementKernels,
                              public BlasKernels,
                              public LapackKernels,
                              public FactorKernels,
                              public AccuracyKernels,
                              public verify::ProbeKernels {
 public:
  RequiredKernels(Stream& owner, Stream& cpu, double flaw)
      : TransferKernels(owner),
        ElementKernels(owner),
        BlasKernels(owner),
        LapackKernels(owner),
        FactorKernels(owner),
        AccuracyKernels(owner),
        ProbeKernels(owner),
        cpu_(cpu),
        flaw_(flaw) {}

  void CopyBytes(const void* from, void* to, int64_t bytes) override { cpu_.Copy(from, to, bytes); }

  void Fill(Coefficient value, View to) override { cpu_.Fill(value, to); }
  void Axpby(Coefficient alpha, Op op, ConstView from, Coefficient beta, View to) override {
    cpu_.Axpby(alpha, op, from, beta, to);
  }

  void Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta,
            View c) override {
    cpu_.Gemm(op_a, op_b, alpha * (1 + flaw_), a, b, beta, c);
  }
  void Trmm(Triangle how, Coefficient alpha, ConstView a, View b) override {
    cpu_.Trmm(how.side, how.uplo, how.op, how.diag, alpha, a, b);
  }
  void Trsm(Triangle how, Coefficient alpha, ConstView a, View b) override {
    cpu_.Trsm(how.side, how.uplo, how.op, how.diag, alpha, a, b);
  }

  void CopyTrapezoid(Trapezoid part, const Distribution& where, int rank, double factor,
                     ConstView from, View to) override {
    cpu_.lapack().CopyTrapezoid(part, where, rank, factor, from, to);
  }
  void FindLargest(ConstView from, View largest) override {
    cpu_.lapack().FindLargest(from, largest);
  }

  void SwapRows(ConstView pivots, Index first, View a) override {
    cpu_.factors().SwapRows(pivots, first, a);
  }
  void MultiplyMagnitudes(Op op, ConstView a, ConstView x, View y) override {
    cpu_.factors().MultiplyMagnitudes(op, a, x, y);
  }
  void ScaleLines(ConstView rows, ConstView cols, View a) override {
    cpu_.factors().ScaleLines(rows, cols, a);
  }

  void SumSquares(ConstView a, View sums) override { cpu_.accuracy().SumSquares(a, sums); }
  void DoubledProduct(Op op, ConstView a, ConstView x, View terms) override {
    cpu_.accuracy().DoubledProduct(op, a, x, terms);
  }

  ProbeKernels& probes() override { return *this; }
  void AddProduct(Coefficient alpha, const verify::Piece& a, ConstView x, View y) override {
    cpu_.accuracy().probes().AddProduct(alpha, a, x, y);
  }
  void AddRowSquares(const verify::Piece& a, ConstView x, View y) override {
    cpu_.accuracy().probes().AddRowSquares(a, x, y);
  }

 private:
  Stream& cpu_;
  const double flaw_;
};

class MinimalStream final : public Stream {
 public:
  explicit MinimalStream(double flaw) : Stream(NewCpuStream()), kernels_(*this, *cpu_, flaw) {}

  absl::Status Synchronize() override {
    Fail(cpu_->Synchronize());
    return status();
  }
  std::unique_ptr<Event> Record() override { return cpu_->Record(); }
  void Wait(const Event& event) override { cpu_->Wait(event); }

  AccuracyKernels& accuracy() override { return kernels_; }
  LapackKernels& lapack() override { return kernels_; }
  ArrayKernels& arrays() override { return cpu_->arrays(); }
  FactorKernels& factors() override { return kernels_; }
  IndexKernels& indexing() override { return indexing_; }
  SpectralKernels& spectral() override { return spectral_; }
  CyclicKernels& cyclic() override { return cyclic_; }

 private:
  TransferKernels& transfers() override { return kernels_; }
  ElementKernels& elements() override { return kernels_; }
  BlasKernels& blas() override { return kernels_; }

  const std::unique_ptr<Stream> cpu_ = NewCpuStream();
  RequiredKernels kernels_;
  IndexKernels indexing_{*this};
  SpectralKernels spectral_{*this};
  CyclicKernels cyclic_{*this};
};

class MinimalDevice final : public Device {
 public:
  MinimalDevice(std::unique_ptr<Device> cpu, double flaw)
      : cpu_(std::move(cpu)), flaw_(flaw), info_(cpu_->info()) {
    info_.kind = "minimal";
    info_.id = std::to_string(getpid());
    info_.profile = {.own_memory = true, .exact_products = false};
  }

  const DeviceInfo& info() const override { return info_; }
  Stream& stream() override { return stream_; }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<MinimalStream>(flaw_);
  }
  absl::StatusOr<Buffer> Allocate(int64_t bytes, Stream&) override { return cpu_->Allocate(bytes); }
  MemoryUsage memory() const override { return cpu_->memory(); }
  void ResetPeak() override { cpu_->ResetPeak(); }
  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override {
    return cpu_->AllocatePinned(bytes);
  }
  void KeepPinned(int64_t bytes) override { cpu_->KeepPinned(bytes); }
  absl::StatusOr<Buffer> RegisterHost(void* host, int64_t bytes) override {
    return cpu_->RegisterHost(host, bytes);
  }

 private:
  const std::unique_ptr<Device> cpu_;
  const double flaw_;
  DeviceInfo info_;
  MinimalStream stream_{flaw_};
};

}  // namespace

std::unique_ptr<Device> NewMinimalDevice(std::unique_ptr<Device> cpu, double flaw) {
  return std::make_unique<MinimalDevice>(std::move(cpu), flaw);
}

}  // namespace tilewise
