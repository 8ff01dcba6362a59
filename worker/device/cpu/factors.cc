#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "worker/device/cpu/families.h"
#include "worker/device/cpu/lapack_routines.h"
#include "worker/device/factor_kernels.h"

namespace tilewise {
namespace {

template <Scalar T, typename Byte>
auto* Column(BasicView<Byte> view, Index j) {
  return view.template as<T>() + j * view.ld;
}

template <Scalar T>
double Magnitude(T value) {
  if constexpr (kIsComplex<T>) {
    return double{std::abs(value.real())} + std::abs(value.imag());
  } else {
    return std::abs(value);
  }
}

// Σ |a[i]|·x[i], as several sums so that it vectorizes.
template <Scalar T>
double WeightedSum(const T* a, const double* x, Index count) {
  constexpr Index kLanes = 8;
  std::array<double, kLanes> sums{};
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (Index lane = 0; lane < kLanes; ++lane) sums[lane] += Magnitude(a[i + lane]) * x[i + lane];
  }
  for (; i < count; ++i) sums[0] += Magnitude(a[i]) * x[i];
  return std::reduce(sums.begin(), sums.end());
}

// The matrices are parts of square ones, so their sizes fit LAPACK's 32 bits.
class CpuFactors final : public FactorKernels {
 public:
  using FactorKernels::FactorKernels;

  void FactorCholesky(View square) override {
    if (square.empty()) return;
    Dispatch(square.type, [&]<Scalar T>() {
      Check("potrf", For<T>(LAPACKE_spotrf_work, LAPACKE_dpotrf_work, LAPACKE_cpotrf_work,
                            LAPACKE_zpotrf_work)(LAPACK_COL_MAJOR, 'L', square.rows, square.as<T>(),
                                                 square.ld));
    });
  }

  // In packed strips of rows, which stay in the cache whatever the leading dimension.
  void TrsmRightLowerAdjoint(ConstView lower, View panel) override {
    constexpr Index kStripRows = 256;
    constexpr Index kLeaf = 32;
    std::vector<std::byte> storage(std::min(kStripRows, panel.rows) * panel.cols *
                                   SizeOf(panel.type));
    for (Index first = 0; first < panel.rows; first += kStripRows) {
      const View home = panel.Rows(first, std::min(kStripRows, panel.rows - first));
      const View strip = View::Packed(storage.data(), panel.type, home.shape());
      stream().Copy(Op::kNone, home, strip);
      TrsmByHalves(stream(), kLeaf, lower, strip, [&](ConstView block, View columns) {
        FactorKernels::TrsmRightLowerAdjoint(block, columns);
      });
      stream().Copy(Op::kNone, strip, home);
    }
  }

  void FactorLu(View panel, Index first, View pivots) override {
    if (panel.empty()) return;
    std::vector<lapack_int> rows(panel.cols);
    Dispatch(panel.type, [&]<Scalar T>() {
      Check("getrf", For<T>(LAPACKE_sgetrf_work, LAPACKE_dgetrf_work, LAPACKE_cgetrf_work,
                            LAPACKE_zgetrf_work)(LAPACK_COL_MAJOR, panel.rows, panel.cols,
                                                 panel.as<T>(), panel.ld, rows.data()));
    });
    // A search among NaN may name any row.
    for (Index i = 0; i < panel.cols; ++i) {
      pivots.as<double>()[i] = first + std::clamp<Index>(rows[i] - 1, i, panel.rows - 1);
    }
  }

  void SwapRows(ConstView pivots, Index first, View a) override {
    if (a.empty()) return;
    std::vector<Index> rows(pivots.rows);
    for (Index i = 0; i < pivots.rows; ++i) {
      rows[i] = static_cast<Index>(pivots.as<double>()[i]) - first;
    }
    Dispatch(a.type, [&]<Scalar T>() {
      for (Index j = 0; j < a.cols; ++j) {
        T* const column = Column<T>(a, j);
        const T* const next = Column<T>(a, std::min(j + 1, a.cols - 1));
        for (Index i = 0; i < pivots.rows; ++i) {
          __builtin_prefetch(next + rows[i], /*rw=*/1);
          std::swap(column[i], column[rows[i]]);
        }
      }
    });
  }

  void CopyRows(ConstView from, ConstView from_rows, View to, ConstView to_rows) override {
    if (from.empty() || to.empty()) return;
    const int64_t* const sources = from_rows.empty() ? nullptr : from_rows.as<int64_t>();
    const int64_t* const targets = to_rows.empty() ? nullptr : to_rows.as<int64_t>();
    const Index count = sources != nullptr ? from_rows.rows : from.rows;
    Dispatch(to.type, [&]<Scalar T>() {
      for (Index j = 0; j < to.cols; ++j) {
        const T* const source = Column<T>(from, j);
        T* const target = Column<T>(to, j);
        for (Index i = 0; i < count; ++i) {
          target[targets != nullptr ? targets[i] : i] = source[sources != nullptr ? sources[i] : i];
        }
      }
    });
  }

  void MultiplyMagnitudes(Op op, ConstView a, ConstView x, View y) override {
    stream().Fill(0, y);
    if (a.empty()) return;
    const double* const weights = x.as<double>();
    double* const sums = y.as<double>();
    Dispatch(a.type, [&]<Scalar T>() {
      for (Index j = 0; j < a.cols; ++j) {
        const T* const column = Column<T>(a, j);
        if (op == Op::kNone) {
          const double weight = weights[j];
          for (Index i = 0; i < a.rows; ++i) sums[i] += Magnitude(column[i]) * weight;
        } else {
          sums[j] = WeightedSum(column, weights, a.rows);
        }
      }
    });
  }

  void ScaleLines(ConstView rows, ConstView cols, View a) override {
    if (a.empty()) return;
    const double* const row_factors = rows.as<double>();
    Dispatch(a.type, [&]<Scalar T>() {
      using Wide = std::conditional_t<kIsComplex<T>, Coefficient, double>;
      for (Index j = 0; j < a.cols; ++j) {
        T* const column = Column<T>(a, j);
        const double factor = cols.empty() ? 1 : cols.as<double>()[j];
        for (Index i = 0; i < a.rows; ++i) {
          column[i] = static_cast<T>(static_cast<Wide>(column[i]) * row_factors[i] * factor);
        }
      }
    });
  }

  void Mirror(Op op, View square) override {
    if (square.empty()) return;
    Dispatch(square.type, [&]<Scalar T>() {
      for (Index j = 0; j < square.cols; ++j) {
        T* const column = Column<T>(square, j);
        for (Index i = 0; i < j; ++i) {
          const T source = Column<T>(square, i)[j];
          column[i] = op == Op::kAdjoint ? Conjugate(source) : source;
        }
        if (op == Op::kAdjoint) column[j] = std::real(column[j]);
      }
    });
  }

 private:
  // A bad pivot, which a positive code names, shows on the diagonal.
  void Check(const char* routine, lapack_int info) {
    if (info >= 0) return;
    stream().Fail(absl::InternalError(absl::StrCat(routine, " refused its argument ", -info)));
  }
};

}  // namespace

std::unique_ptr<FactorKernels> NewCpuFactors(Stream& stream) {
  return std::make_unique<CpuFactors>(stream);
}

}  // namespace tilewise
