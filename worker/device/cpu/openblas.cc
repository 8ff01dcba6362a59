#include "worker/device/cpu/openblas.h"

#include <cblas.h>

#include <tuple>

namespace tilewise::openblas {
namespace {

// The routine for T among its s, d, c and z forms.
template <Scalar T, typename... Routines>
auto For(Routines... routines) {
  return std::get<static_cast<int>(kScalarTypeOf<T>)>(std::tuple(routines...));
}

// CBLAS takes real coefficients by value and complex ones by address.
template <Scalar T>
auto Argument(const T& value) {
  if constexpr (kIsComplex<T>) {
    return &value;
  } else {
    return value;
  }
}

CBLAS_TRANSPOSE Flag(Op op) {
  return op == Op::kNone ? CblasNoTrans : op == Op::kTranspose ? CblasTrans : CblasConjTrans;
}
CBLAS_SIDE Flag(Side side) { return side == Side::kLeft ? CblasLeft : CblasRight; }
CBLAS_UPLO Flag(Uplo uplo) { return uplo == Uplo::kUpper ? CblasUpper : CblasLower; }
CBLAS_DIAG Flag(Diag diag) { return diag == Diag::kUnit ? CblasUnit : CblasNonUnit; }

template <typename... Routines>
void Triangular(Triangle how, Coefficient alpha, ConstView a, View b, Routines... routines) {
  Dispatch(b.type, [&]<Scalar T>() {
    For<T>(routines...)(CblasColMajor, Flag(how.side), Flag(how.uplo), Flag(how.op), Flag(how.diag),
                        b.rows, b.cols, Argument(Narrow<T>(alpha)), a.as<T>(), LeadingDimension(a),
                        b.as<T>(), LeadingDimension(b));
  });
}

}  // namespace

std::string Describe() {
  // The name and the version come before the build's options.
  const std::string config = openblas_get_config();
  return config.substr(0, config.find(' ', config.find(' ') + 1)) + " (" + openblas_get_corename() +
         " kernels)";
}

int SetThreads(int threads) {
  openblas_set_num_threads(threads);
  return openblas_get_num_threads();
}

void Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta, View c) {
  Dispatch(c.type, [&]<Scalar T>() {
    For<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm)(
        CblasColMajor, Flag(op_a), Flag(op_b), c.rows, c.cols, Apply(op_a, a.shape()).cols,
        Argument(Narrow<T>(alpha)), a.as<T>(), LeadingDimension(a), b.as<T>(), LeadingDimension(b),
        Argument(Narrow<T>(beta)), c.as<T>(), LeadingDimension(c));
  });
}

void Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y) {
  Dispatch(y.type, [&]<Scalar T>() {
    For<T>(cblas_sgemv, cblas_dgemv, cblas_cgemv, cblas_zgemv)(
        CblasColMajor, Flag(op), a.rows, a.cols, Argument(Narrow<T>(alpha)), a.as<T>(),
        LeadingDimension(a), x.as<T>(), Increment(x), Argument(Narrow<T>(beta)), y.as<T>(),
        Increment(y));
  });
}

void Trmm(Triangle how, Coefficient alpha, ConstView a, View b) {
  Triangular(how, alpha, a, b, cblas_strmm, cblas_dtrmm, cblas_ctrmm, cblas_ztrmm);
}

void Trsm(Triangle how, Coefficient alpha, ConstView a, View b) {
  Triangular(how, alpha, a, b, cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm);
}

void RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta, View c) {
  Dispatch(c.type, [&]<Scalar T>() {
    const auto call = [&](auto routine, auto a_factor, auto c_factor) {
      routine(CblasColMajor, Flag(uplo), Flag(op_a), c.rows, Apply(op_a, a.shape()).cols, a_factor,
              a.as<T>(), LeadingDimension(a), c_factor, c.as<T>(), LeadingDimension(c));
    };
    if (op_a == Op::kAdjoint || op_b == Op::kAdjoint) {
      call(For<T>(cblas_ssyrk, cblas_dsyrk, cblas_cherk, cblas_zherk), Narrow<Real<T>>(alpha),
           Narrow<Real<T>>(beta));
    } else {
      call(For<T>(cblas_ssyrk, cblas_dsyrk, cblas_csyrk, cblas_zsyrk), Argument(Narrow<T>(alpha)),
           Argument(Narrow<T>(beta)));
    }
  });
}

}  // namespace tilewise::openblas
