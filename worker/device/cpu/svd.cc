#include "worker/device/cpu/svd.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "worker/device/cpu/lapack_routines.h"

namespace tilewise {
namespace {

enum class Driver { kGesdd, kGesvd };

// Returns LAPACK's `info`, which is positive if it did not converge.
int Decompose(Driver driver, const SquareSvd& problem) {
  const int n = static_cast<int>(problem.a.rows);
  const char job = problem.u.empty() ? 'N' : 'S';
  return Dispatch(problem.a.type, [&]<Scalar T>() {
    std::vector<T> a(problem.a.as<T>(), problem.a.as<T>() + problem.a.shape().elements());
    Real<T>* const s = problem.s.as<Real<T>>();
    T* const u = problem.u.as<T>();
    T* const vh = problem.vh.as<T>();
    if (driver == Driver::kGesdd) {
      return For<T>(LAPACKE_sgesdd, LAPACKE_dgesdd, LAPACKE_cgesdd, LAPACKE_zgesdd)(
          LAPACK_COL_MAJOR, job, n, n, a.data(), n, s, u, n, vh, n);
    }
    std::vector<Real<T>> superdiagonal(n);
    return For<T>(LAPACKE_sgesvd, LAPACKE_dgesvd, LAPACKE_cgesvd, LAPACKE_zgesvd)(
        LAPACK_COL_MAJOR, job, job, n, n, a.data(), n, s, u, n, vh, n, superdiagonal.data());
  });
}

absl::Status ToStatus(int info, Shape shape) {
  if (info == 0) return absl::OkStatus();
  const std::string subject = absl::StrCat("LAPACK's SVD of the ", ToString(shape), " factor ");
  if (info == LAPACK_WORK_MEMORY_ERROR) {
    return absl::ResourceExhaustedError(absl::StrCat(subject, "ran out of host memory"));
  }
  return absl::InternalError(
      absl::StrCat(subject, info > 0 ? "did not converge" : "failed", " (info = ", info, ")"));
}

}  // namespace

absl::Status LapackSvd(const SquareSvd& problem) {
  const int info = Decompose(Driver::kGesdd, problem);
  return info > 0 ? LapackSvdByIteration(problem) : ToStatus(info, problem.a.shape());
}

absl::Status LapackSvdByIteration(const SquareSvd& problem) {
  return ToStatus(Decompose(Driver::kGesvd, problem), problem.a.shape());
}

}  // namespace tilewise
