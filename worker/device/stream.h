// An in-order queue of work on a device.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "core/view.h"

namespace tilewise {

class AccuracyKernels;
class ArrayKernels;
class BlasKernels;
class CyclicKernels;
class ElementKernels;
class FactorKernels;
class IndexKernels;
class LapackKernels;
class SpectralKernels;
class TensorKernels;
class TransferKernels;

// Whether a device that has TensorFloat-32 may multiply float32 and complex64 in it.
enum class Math { kFull, kTf32 };

// A point in a stream. Cheap and thread-safe. It may be dropped at any time, and may outlive its
// stream but not its device.
class Event {
 public:
  virtual ~Event() = default;

  // Whether the stream has passed the point. Never blocks.
  virtual absl::StatusOr<bool> Reached() const = 0;
  // Blocks the host until it has.
  virtual absl::Status Synchronize() const = 0;
  // Blocks the host until both events are reached. `start` is from any stream of the same device.
  virtual absl::StatusOr<double> SecondsSince(const Event& start) const = 0;
};

// Calls queue their work and may return before it runs; a CPU stream runs it at once. The first
// error, including mismatched shapes or types, is kept for good, and later kernels do nothing.
// A call whose output is empty does nothing. Views are in device memory unless named `host`, and an
// output overlaps no input unless stated. One thread at a time uses a stream, but any thread may
// call status(). A stream must not outlive its device.
class Stream {
 public:
  // `host` is a CPU stream, on which some default kernels work. A back end that overrides all of
  // those needs none.
  explicit Stream(std::unique_ptr<Stream> host = nullptr) : host_(std::move(host)) {}
  virtual ~Stream() = default;

  // The first error known so far. Never blocks.
  absl::Status status() const;
  // Blocks the host until all queued work has run, and returns status().
  virtual absl::Status Synchronize() = 0;
  // Marks the end of the work queued so far. Never null.
  virtual std::unique_ptr<Event> Record() = 0;
  // Makes later work wait for the event, without blocking the host.
  virtual void Wait(const Event& event) = 0;
  // Keeps `error` unless it is OK or there is an earlier one.
  void Fail(absl::Status error);

  // Host memory may be pageable and unaligned, and stays in use until the stream passes the copy.
  // A copy of pageable memory may block the host until then. Pinned memory will do for device
  // memory.
  void CopyToDevice(const void* host, void* to, int64_t bytes);
  void CopyToHost(const void* from, void* host, int64_t bytes);
  void Copy(const void* from, void* to, int64_t bytes);
  void CopyToDevice(ConstView host, View to);
  void CopyToHost(ConstView from, View host);
  void Memset(void* to, uint8_t value, int64_t bytes);

  void Fill(Coefficient value, View to);
  // to = op(from)
  void Copy(Op op, ConstView from, View to);
  // to = α·op(from) + β·to. α = 0 never reads `from` and β = 0 never reads `to`. A real α or β
  // scales real and imaginary parts separately, so an infinity does not turn into NaN. With
  // Op::kNone, `from` and `to` may be the same view.
  void Axpby(Coefficient alpha, Op op, ConstView from, Coefficient beta, View to);
  // view = β·view. β = 0 clears NaN.
  void Scale(Coefficient beta, View view);
  void Conjugate(View view);
  // to = from, between any two types. Complex to real drops the imaginary part.
  void Convert(ConstView from, View to);
  // to[r.to + i, c.to + j] = from[r.from + i, c.from + j] for each run r in `rows` and c in `cols`,
  // or += if `accumulate`. The runs do not overlap in `to`. The spans may go once the call returns.
  void CopyRuns(ConstView from, View to, std::span<const Run> rows, std::span<const Run> cols,
                bool accumulate = false);

  // C = α·op(A)·op(B) + β·C. β = 0 never reads C; α = 0 or k = 0 never reads A or B.
  void Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta, View c,
            Math math = Math::kFull);
  // y = α·op(A)·x + β·y, by Gemm's rules. x and y are each one column, or one row (strided).
  void Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y);
  // B = α·op(A)·B or α·B·op(A). Reads only the `uplo` triangle of A, and nothing when α = 0.
  void Trmm(Side side, Uplo uplo, Op op, Diag diag, Coefficient alpha, ConstView a, View b);
  // B = α·op(A)⁻¹·B or α·B·op(A)⁻¹, likewise.
  void Trsm(Side side, Uplo uplo, Op op, Diag diag, Coefficient alpha, ConstView a, View b);
  // The `uplo` triangle of C = α·op_a(A)·op_b(A) + β·C, by Gemm's rules; the other is not touched.
  // Exactly one op is kNone. If the other is kAdjoint (herk), α and β are real and so is C's
  // diagonal; if it is kTranspose, this is syrk.
  void RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta, View c);

  // See accuracy_kernels.h.
  virtual AccuracyKernels& accuracy() = 0;
  // See lapack.h.
  virtual LapackKernels& lapack() = 0;
  // See array_kernels.h.
  virtual ArrayKernels& arrays() = 0;
  // See factor_kernels.h.
  virtual FactorKernels& factors() = 0;
  // See index_kernels.h.
  virtual IndexKernels& indexing() = 0;
  // See spectral_kernels.h.
  virtual SpectralKernels& spectral() = 0;
  // See tensor_kernels.h. Only for a device whose profile has `exact_products`.
  virtual TensorKernels& tensor();
  // The kernels on a ring of slots; see cyclic.h.
  virtual CyclicKernels& cyclic() = 0;

  // For default kernels: waits for this stream, points the views at copies in host memory, calls
  // `work` with the CPU stream, and copies the outputs back.
  void RunOnHost(std::initializer_list<ConstView*> inputs, std::initializer_list<View*> outputs,
                 absl::FunctionRef<void(Stream&)> work);

 protected:
  // A backend's kernel families; see kernels.h.
  virtual TransferKernels& transfers() = 0;
  virtual ElementKernels& elements() = 0;
  virtual BlasKernels& blas() = 0;

 private:
  // Fails the stream unless `view` has the type and the shape.
  bool Matches(const char* kernel, ScalarType type, Shape expected, ConstView view);
  // Whether a kernel should run: the output matches and is not empty, and there is no error.
  bool Admit(const char* kernel, ScalarType type, Shape expected, ConstView output);
  bool AdmitTriangular(const char* kernel, Side side, Coefficient alpha, ConstView a, View b);
  void Transfer(ConstView from, View to);

  const std::unique_ptr<Stream> host_;
  mutable std::mutex mutex_;
  absl::Status status_;
};

}  // namespace tilewise
