// All calls of oneMKL: the BLAS family, and what mkl.h declares.
#include "worker/device/sycl/mkl.h"

#include <mkl_service.h>

#include <oneapi/mkl/blas.hpp>
#include <oneapi/mkl/lapack.hpp>

#include "absl/strings/str_format.h"
#include "core/status_macros.h"

namespace tilewise::on_sycl {
namespace {

namespace mkl = oneapi::mkl;
namespace blas = mkl::blas::column_major;
namespace lapack = mkl::lapack;

// Otherwise a variable of the environment could lower the precision.
constexpr auto kFullPrecision = mkl::blas::compute_mode::standard;

mkl::transpose Flag(Op op) {
  using enum mkl::transpose;
  return op == Op::kNone ? nontrans : op == Op::kTranspose ? trans : conjtrans;
}
mkl::side Flag(Side side) { return side == Side::kLeft ? mkl::side::left : mkl::side::right; }
mkl::uplo Flag(Uplo uplo) { return uplo == Uplo::kUpper ? mkl::uplo::upper : mkl::uplo::lower; }
mkl::diag Flag(Diag diag) { return diag == Diag::kUnit ? mkl::diag::unit : mkl::diag::nonunit; }
mkl::job Job(bool vectors) { return vectors ? mkl::job::vec : mkl::job::novec; }

// Submits routine.operator()<T>(queue).
void Call(SyclStream& stream, const char* name, ScalarType type, auto routine) {
  stream.Submit(name, [&](sycl::queue& queue) {
    return Dispatch(type, [&]<Scalar T>() { return routine.template operator()<T>(queue); });
  });
}

class MklBlas final : public BlasKernels {
 public:
  explicit MklBlas(SyclStream& stream) : BlasKernels(stream), stream_(stream) {}

  void Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta,
            View c) override {
    Call(stream_, "gemm", c.type, [&]<Scalar T>(sycl::queue& queue) {
      return blas::gemm(queue, Flag(op_a), Flag(op_b), c.rows, c.cols, Apply(op_a, a.shape()).cols,
                        Narrow<T>(alpha), a.as<T>(), LeadingDimension(a), b.as<T>(),
                        LeadingDimension(b), Narrow<T>(beta), c.as<T>(), LeadingDimension(c),
                        kFullPrecision);
    });
  }

  void Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y) override {
    Call(stream_, "gemv", y.type, [&]<Scalar T>(sycl::queue& queue) {
      return blas::gemv(queue, Flag(op), a.rows, a.cols, Narrow<T>(alpha), a.as<T>(),
                        LeadingDimension(a), x.as<T>(), Increment(x), Narrow<T>(beta), y.as<T>(),
                        Increment(y));
    });
  }

  void Trmm(Triangle how, Coefficient alpha, ConstView a, View b) override {
    Call(stream_, "trmm", b.type, [&]<Scalar T>(sycl::queue& queue) {
      return blas::trmm(queue, Flag(how.side), Flag(how.uplo), Flag(how.op), Flag(how.diag), b.rows,
                        b.cols, Narrow<T>(alpha), a.as<T>(), LeadingDimension(a), b.as<T>(),
                        LeadingDimension(b), kFullPrecision);
    });
  }

  void Trsm(Triangle how, Coefficient alpha, ConstView a, View b) override {
    Call(stream_, "trsm", b.type, [&]<Scalar T>(sycl::queue& queue) {
      return blas::trsm(queue, Flag(how.side), Flag(how.uplo), Flag(how.op), Flag(how.diag), b.rows,
                        b.cols, Narrow<T>(alpha), a.as<T>(), LeadingDimension(a), b.as<T>(),
                        LeadingDimension(b), kFullPrecision);
    });
  }

  void RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta,
             View c) override {
    const Index k = Apply(op_a, a.shape()).cols;
    const Index lda = LeadingDimension(a);
    Call(stream_, "a rank-k update", c.type, [&]<Scalar T>(sycl::queue& queue) {
      if constexpr (kIsComplex<T>) {
        if (op_a == Op::kAdjoint || op_b == Op::kAdjoint) {
          return blas::herk(queue, Flag(uplo), Flag(op_a), c.rows, k, Narrow<Real<T>>(alpha),
                            a.as<T>(), lda, Narrow<Real<T>>(beta), c.as<T>(), LeadingDimension(c),
                            kFullPrecision);
        }
      }
      // Not syrk: on a processor its complex forms call cblas_?syrk, and in a rank that is
      // OpenBLAS's, whose integers have 32 bits. The other routines here call names of MKL's own.
      return blas::gemmt(queue, Flag(uplo), Flag(op_a), Flag(op_b), c.rows, k, Narrow<T>(alpha),
                         a.as<T>(), lda, a.as<T>(), lda, Narrow<T>(beta), c.as<T>(),
                         LeadingDimension(c), kFullPrecision);
    });
  }

 private:
  SyclStream& stream_;
};

}  // namespace

std::unique_ptr<BlasKernels> NewBlas(SyclStream& stream) {
  return std::make_unique<MklBlas>(stream);
}

std::string MklVersion() {
  MKLVersion version{};
  mkl_get_version(&version);
  return absl::StrFormat("oneMKL %d.%d.%d", version.MajorVersion, version.UpdateVersion,
                         version.PatchVersion);
}

void FactorLu(SyclStream& stream, View a, View rows, Workspace& workspace) {
  const Index ld = LeadingDimension(a);
  Call(stream, "getrf", a.type, [&]<Scalar T>(sycl::queue& queue) {
    const Index length = lapack::getrf_scratchpad_size<T>(queue, a.rows, a.cols, ld);
    const View scratchpad = workspace.Reserve(a.type, {length, 1});
    if (!stream.status().ok()) return stream.last_event();
    return lapack::getrf(queue, a.rows, a.cols, a.as<T>(), ld, rows.as<int64_t>(),
                         scratchpad.as<T>(), length);
  });
}

absl::StatusOr<int64_t> EigenWorkspaceBytes(SyclStream& stream, View a, bool vectors) {
  Index length = 0;
  RETURN_IF_ERROR(Catching("syevd's size", [&] {
    length = Dispatch(a.type, [&]<Scalar T>() {
      const auto lower = mkl::uplo::lower;
      if constexpr (kIsComplex<T>) {
        return lapack::heevd_scratchpad_size<T>(stream.queue(), Job(vectors), lower, a.rows, a.ld);
      } else {
        return lapack::syevd_scratchpad_size<T>(stream.queue(), Job(vectors), lower, a.rows, a.ld);
      }
    });
  }));
  return length * SizeOf(a.type);
}

void SolveEigenproblem(SyclStream& stream, View a, bool vectors, View w, View workspace) {
  const Index length = workspace.bytes() / SizeOf(a.type);
  Call(stream, "syevd", a.type, [&]<Scalar T>(sycl::queue& queue) {
    if constexpr (kIsComplex<T>) {
      return lapack::heevd(queue, Job(vectors), mkl::uplo::lower, a.rows, a.as<T>(), a.ld,
                           w.as<Real<T>>(), workspace.as<T>(), length);
    } else {
      return lapack::syevd(queue, Job(vectors), mkl::uplo::lower, a.rows, a.as<T>(), a.ld,
                           w.as<T>(), workspace.as<T>(), length);
    }
  });
}

}  // namespace tilewise::on_sycl
