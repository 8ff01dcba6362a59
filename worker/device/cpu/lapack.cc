#include "worker/device/cpu/lapack.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <vector>

#include "absl/strings/str_cat.h"
#include "worker/device/cpu/lapack_routines.h"

namespace tilewise {
namespace {

template <Scalar T, typename Byte>
auto& At(BasicView<Byte> view, Index row, Index col) {
  return view.template as<T>()[row + col * view.ld];
}

// A small packed matrix of zeros.
template <Scalar T>
struct Temporary {
  explicit Temporary(Shape shape)
      : values(shape.elements()), view(View::Packed(values.data(), kScalarTypeOf<T>, shape)) {}

  std::vector<T> values;
  View view;
};

template <Scalar T>
void SetIdentity(View view) {
  for (Index j = 0; j < view.cols; ++j) {
    for (Index i = 0; i < view.rows; ++i) At<T>(view, i, j) = i == j ? 1 : 0;
  }
}

// Magnitudes are ordered like their bits, with NaN last, and integer maxima vectorize.
template <typename R>
double LargestOf(const R* values, Index count) {
  using Bits = std::conditional_t<sizeof(R) == sizeof(int32_t), int32_t, int64_t>;
  Bits largest = 0;
  for (Index i = 0; i < count; ++i) {
    largest = std::max(largest, std::bit_cast<Bits>(std::abs(values[i])));
  }
  const R magnitude = std::bit_cast<R>(largest);
  return std::isnan(magnitude) ? INFINITY : magnitude;
}

Rect Tile(Shape leaf, Index tiles, Index index) {
  const Index height = leaf.rows / tiles;
  return {index * height, 0, index + 1 < tiles ? height : leaf.rows - index * height, leaf.cols};
}

class CpuLapack final : public LapackKernels {
 public:
  using LapackKernels::LapackKernels;

  void CopyTrapezoid(Trapezoid part, const Distribution& where, int rank, double factor,
                     ConstView from, View to) override {
    if (to.empty()) return;
    const auto rows_before = [&](Index row) {
      return where.rows.LocalBefore(std::min(row, where.rows.size), where.rows.PartOf(rank));
    };
    Dispatch(to.type, [&]<Scalar T>() {
      const auto scaled = [&](T value) { return static_cast<Real<T>>(factor) * value; };
      for (Index j = 0; j < to.cols; ++j) {
        const Index col = where.cols.GlobalIndex(j, where.cols.PartOf(rank));
        const Index diagonal = rows_before(col);
        const Index below = rows_before(col + 1);
        const T* const x = &At<T>(from, 0, j);
        T* const y = &At<T>(to, 0, j);
        if (part == Trapezoid::kUnitLower) {
          std::fill(y, y + diagonal, T{0});
          std::fill(y + diagonal, y + below, T{1});
          std::transform(x + below, x + to.rows, y + below, scaled);
        } else {
          std::transform(x, x + below, y, scaled);
          if (part == Trapezoid::kUpper) std::fill(y + below, y + to.rows, T{0});
        }
      }
    });
  }

  void FindLargest(ConstView from, View largest) override {
    double& result = *largest.as<double>() = 0;
    if (from.empty()) return;
    Dispatch(from.type, [&]<Scalar T>() {
      for (Index j = 0; j < from.cols; ++j) {
        result = std::max(
            result, LargestOf(from.Cols(j, 1).as<Real<T>>(), from.rows * (kIsComplex<T> ? 2 : 1)));
      }
    });
  }

  void BuildBlockFactor(ConstView tau, View gram, View block_factor) override {
    Dispatch(gram.type, [&]<Scalar T>() {
      for (Index j = 0; j < gram.cols; ++j) {
        for (Index i = 0; i < gram.rows; ++i) {
          At<T>(gram, i, j) *= At<T>(tau, i, 0);
          At<T>(block_factor, i, j) = i == j ? At<T>(tau, i, 0) : 0;
        }
      }
    });
    stream().Trsm(Side::kLeft, Uplo::kUpper, Op::kNone, Diag::kUnit, 1, gram, block_factor);
  }

  void RunCholeskyRound(const CholeskyRound& round) override {
    Dispatch(round.gram.type, [&]<Scalar T>() {
      if (round.first) SetIdentity<T>(round.factors);
      const Temporary<T> r(round.gram.shape());
      const Verdict verdict = Factor<T>(round.gram, r.view);
      At<T>(round.verdict, 0, 0) = static_cast<Real<T>>(verdict);
      if (verdict == Verdict::kRejected) return SetIdentity<T>(round.divisor);
      if (verdict == Verdict::kFinished) return Reconstruct<T>(round, r.view);
      stream().Copy(Op::kNone, r.view, round.divisor);
      Accumulate(r.view, round.factors);
    });
  }

  void FactorTiles(View leaf, View stack) override {
    const Index n = leaf.cols;
    Dispatch(leaf.type, [&]<Scalar T>() {
      std::vector<T> tau(n);
      std::vector<T> work(n * n);
      for (Index index = 0; index < stack.rows / n; ++index) {
        const View tile = leaf.Sub(Tile(leaf.shape(), stack.rows / n, index));
        Temporary<T> q(tile.shape());  // whose leading dimension fits in 32 bits
        stream().Copy(Op::kNone, tile, q.view);
        Check("geqrf", For<T>(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work, LAPACKE_cgeqrf_work,
                              LAPACKE_zgeqrf_work)(LAPACK_COL_MAJOR, tile.rows, n, q.values.data(),
                                                   tile.rows, tau.data(), work.data(), n * n));
        CopyTrapezoid(Trapezoid::kUpper, {{n}, {n}}, 0, 1, q.view.Rows(0, n),
                      stack.Rows(index * n, n));
        Check("orgqr",
              For<T>(LAPACKE_sorgqr_work, LAPACKE_dorgqr_work, LAPACKE_cungqr_work,
                     LAPACKE_zungqr_work)(LAPACK_COL_MAJOR, tile.rows, n, n, q.values.data(),
                                          tile.rows, tau.data(), work.data(), n * n));
        stream().Copy(Op::kNone, q.view, tile);
      }
    });
  }

  void MultiplyTiles(ConstView stack, View leaf) override {
    const Index n = leaf.cols;
    Dispatch(leaf.type, [&]<Scalar T>() {
      for (Index index = 0; index < stack.rows / n; ++index) {
        const View tile = leaf.Sub(Tile(leaf.shape(), stack.rows / n, index));
        const Temporary<T> q(tile.shape());
        stream().Copy(Op::kNone, tile, q.view);
        stream().Gemm(Op::kNone, Op::kNone, 1, q.view, stack.Rows(index * n, n), 0, tile);
      }
    });
  }

 private:
  void Check(const char* routine, int info) {
    if (info != 0) stream().Fail(absl::InternalError(absl::StrCat(routine, " returned ", info)));
  }

  void Accumulate(ConstView r, View factors) {
    stream().Trmm(Side::kLeft, Uplo::kUpper, Op::kNone, Diag::kNonUnit, 1, r, factors);
  }

  // G = Rᴴ·R
  template <Scalar T>
  Verdict Factor(ConstView gram, View r) {
    const Index n = gram.cols;
    const CholeskyLimits limits(gram.type);
    const Temporary<T> inverse(gram.shape());  // of R with its columns scaled
    for (Index j = 0; j < n; ++j) {
      const Real<T> square = std::real(At<T>(gram, j, j));
      if (!(square >= limits.min_square && square <= limits.max_square)) return Verdict::kRejected;
      At<T>(inverse.view, j, j) = std::sqrt(square);
    }
    CopyTrapezoid(Trapezoid::kUpper, {{n}, {n}}, 0, 1, gram, r);
    if (For<T>(LAPACKE_spotrf_work, LAPACKE_dpotrf_work, LAPACKE_cpotrf_work, LAPACKE_zpotrf_work)(
            LAPACK_COL_MAJOR, 'U', n, r.as<T>(), n) != 0) {
      return Verdict::kRejected;
    }
    TrsmRightUpper(r, inverse.view);
    Verdict verdict = Verdict::kFinished;
    for (Index j = 0; j < n; ++j) {
      double amplification = 0;
      for (Index i = 0; i <= j; ++i) amplification += std::norm(At<T>(inverse.view, i, j));
      if (!(amplification <= limits.max_amplification)) return Verdict::kRejected;
      if (amplification > limits.finished_amplification) verdict = Verdict::kImproved;
    }
    return verdict;
  }

  // top − S·R = V₁·U, where each sign in S makes its pivot grow. Then T = −U·(S·R)⁻¹·V₁⁻ᴴ.
  template <Scalar T>
  void Reconstruct(const CholeskyRound& round, View r) {
    const Index n = r.cols;
    const Temporary<T> storage(r.shape());
    const View lu = storage.view;
    stream().Copy(Op::kNone, round.top, lu);
    for (Index k = 0; k < n; ++k) {
      const Real<T> sign = std::real(At<T>(lu, k, k)) < 0 ? 1 : -1;
      for (Index j = k; j < n; ++j) At<T>(lu, k, j) -= At<T>(r, k, j) *= sign;
      T* const v = &At<T>(lu, 0, k);
      for (Index i = k + 1; i < n; ++i) v[i] /= v[k];
      for (Index j = k + 1; j < n; ++j) {
        T* const column = &At<T>(lu, 0, j);
        const T u = column[k];
        for (Index i = k + 1; i < n; ++i) column[i] -= v[i] * u;
      }
    }
    CopyTrapezoid(Trapezoid::kUpper, {{n}, {n}}, 0, 1, lu, round.divisor);
    stream().Copy(Op::kNone, round.divisor, round.block_factor);
    TrsmRightUpper(r, round.block_factor);
    stream().Trsm(Side::kRight, Uplo::kLower, Op::kAdjoint, Diag::kUnit, -1, lu,
                  round.block_factor);
    Accumulate(r, round.factors);
    CopyTrapezoid(Trapezoid::kUpperOnly, {{n}, {n}}, 0, 1, round.factors, lu);
    stream().Copy(Op::kNone, lu, round.factors);
  }
};

}  // namespace

std::unique_ptr<LapackKernels> NewCpuLapack(Stream& stream) {
  return std::make_unique<CpuLapack>(stream);
}

}  // namespace tilewise
