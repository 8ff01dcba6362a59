#include "worker/linalg/product/large_product.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "worker/device/residue_math.h"
#include "worker/linalg/product/line_sizes.h"
#include "worker/linalg/product/residue_tile.h"

namespace tilewise {
namespace {

constexpr std::string_view kNotFinite = "NaN, infinity or an overflowing norm ran natively";
constexpr std::string_view kTooWide = "a wide range of exponents ran natively";
constexpr std::string_view kTooSmall = "small products ran natively";
constexpr std::string_view kNoMemory = "products ran natively for want of memory";

// A better bound on the overlap than this would save less than it costs to find.
constexpr double kFairOverlap = 1.0 / 64;
// Each strip of a triangle wastes half of a square of this order.
constexpr Index kTriangleStrip = 1024;

bool Pays(Context& ctx, ScalarType type, ProductSizes sizes, const ResidueSystem& system) {
  return !ctx.arithmetic().only_if_faster ||
         EmulatedTimeRatio(ctx.pool().rates, type, sizes, system,
                           ctx.stream().tensor().sum_bytes()) < 1;
}

struct Factor {
  Op op;
  ConstView view;
};

// One product whose depth is at most kMaxEmulatedDepth. If the result has a diagonal, both factors
// are one matrix.
class Emulation {
 public:
  Emulation(Context& ctx, Factor a, Factor b, const Blend& result)
      : ctx_(ctx),
        kernels_(ctx.stream().tensor()),
        rows_(LineSet::RowsOf(a.op, a.view)),
        cols_(LineSet::ColumnsOf(b.op, b.view)),
        sizes_{rows_.lines, cols_.lines, rows_.length},
        result_(result) {}

  // Returns why it has left the result untouched, or nothing.
  absl::StatusOr<std::string_view> Run() {
    ASSIGN_OR_RETURN(const LineSizes rows, LineSizes::Allocate(ctx_, sizes_.m));
    ASSIGN_OR_RETURN(const LineSizes cols, LineSizes::Allocate(ctx_, sizes_.n));
    const int bits = ctx_.arithmetic().precision.bits;
    return bits > 0 ? KeepBits(bits, rows, cols) : KeepAccuracy(rows, cols);
  }

 private:
  bool lower() const { return result_.diagonal != Blend::kWhole; }

  absl::StatusOr<std::string_view> KeepBits(int bits, const LineSizes& rows,
                                            const LineSizes& cols) {
    rows.Measure(rows_);
    cols.Measure(cols_);
    ASSIGN_OR_RETURN(const LineSizes::Summary left, rows.Summarize());
    ASSIGN_OR_RETURN(const LineSizes::Summary right, cols.Summarize());
    if (!left.finite || !right.finite) return kNotFinite;
    // Lines of small integers need no more bits than they have.
    const int row_bits = std::min(bits, left.width);
    const int col_bits = std::min(bits, right.width);
    return Multiply(*SystemForBits(rows_.type, row_bits + col_bits, sizes_.k),
                    rows.Keeping(row_bits), cols.Keeping(col_bits));
  }

  // |Σ a·b| ≤ ‖a‖·‖b‖, so lines whose norms are at most √(M/2) cannot overflow.
  absl::StatusOr<std::string_view> KeepAccuracy(const LineSizes& rows, const LineSizes& cols) {
    ASSIGN_OR_RETURN(const auto uneven, TakeNorms(rows, cols));
    const double worst = std::max(uneven[0], uneven[1]);
    if (worst == residue::LineSums::kNotFinite) return kNotFinite;
    if (worst == residue::LineSums::kTooSmall) return kTooWide;
    const double* const col_norms = (lower() ? rows : cols).bounds();
    double overlap = OverlapOfUnevenLines(uneven[0], uneven[1]);
    if (overlap < kFairOverlap) {
      ASSIGN_OR_RETURN(const double gauged, GaugeOverlap(rows.bounds(), col_norms));
      overlap = std::max(overlap, gauged);
    }
    if (overlap < kLeastOverlap) return kTooWide;
    const ResidueSystem& system = *SystemForAccuracy(rows_.type, overlap);
    if (!Pays(ctx_, rows_.type, lower() ? LowerHalf(sizes_) : sizes_, system)) return kTooWide;
    const double reach = std::exp2(system.bits / 2);
    return Multiply(system, {rows.bounds(), reach}, {col_norms, reach});
  }

  // Returns the greatest unevenness of a row, and that of a column.
  absl::StatusOr<std::array<double, 2>> TakeNorms(const LineSizes& rows, const LineSizes& cols) {
    ASSIGN_OR_RETURN(const Scratch found, ctx_.Allocate(ScalarType::kFloat64, Shape{2, 1}));
    auto* const greatest = found.local().as<double>();
    std::array<double, 2> uneven{};
    ctx_.stream().Memset(greatest, 0, sizeof uneven);
    rows.TakeNorms(rows_, greatest);
    if (!lower()) cols.TakeNorms(cols_, greatest + 1);
    ctx_.stream().CopyToHost(greatest, uneven.data(), sizeof uneven);
    RETURN_IF_ERROR(ctx_.stream().Synchronize());
    if (lower()) uneven[1] = uneven[0];
    return uneven;
  }

  // A lower bound on the overlap of any row and column, from one product of bytes. The terms that
  // are not sampled count as 0.
  absl::StatusOr<double> GaugeOverlap(const double* row_norms, const double* col_norms) {
    const Index samples = residue::SampleCount(sizes_.k);
    ASSIGN_OR_RETURN(const Scratch found, ctx_.Allocate(ScalarType::kFloat32, Shape{1, 1}));
    auto* const least = reinterpret_cast<int32_t*>(found.local().data);
    ctx_.stream().Memset(least, 0x7f, sizeof *least);
    RETURN_IF_ERROR(ForEachTile(
        samples, 1,
        [&](Index i, const BytePlanes& to) {
          kernels_.Gauge(rows_.Sub(i, to.lines), row_norms + i, to);
        },
        [&](Index j, const BytePlanes& to) {
          kernels_.Gauge(cols_.Sub(j, to.lines), col_norms + j, to);
        },
        [&](Rect, const BytePlanes& left, const BytePlanes& right, const SumPlanes& sums) {
          kernels_.Multiply(left, right, /*accumulate=*/false, sums);
          kernels_.FindLeast(sums, least);
        }));
    int32_t sum = 0;
    ctx_.stream().CopyToHost(least, &sum, sizeof sum);
    RETURN_IF_ERROR(ctx_.stream().Synchronize());
    return std::min(
        1.0, sum / static_cast<double>(sizes_.k * residue::kGaugeUnit * residue::kGaugeUnit));
  }

  absl::StatusOr<std::string_view> Multiply(const ResidueSystem& system, LineScales rows,
                                            LineScales cols) {
    RETURN_IF_ERROR(ForEachTile(
        sizes_.k, std::ssize(system.planes),
        [&](Index i, const BytePlanes& to) {
          kernels_.Split(rows_.Sub(i, to.lines), rows.From(i), system, to);
        },
        [&](Index j, const BytePlanes& to) {
          kernels_.Split(cols_.Sub(j, to.lines), cols.From(j), system, to);
        },
        [&](Rect tile, const BytePlanes& left, const BytePlanes& right, const SumPlanes& sums) {
          kernels_.MultiplyAndRebuild(system, left, right, sums, rows.From(tile.row),
                                      cols.From(tile.col), result_.Sub(tile));
        }));
    Arithmetic& arithmetic = ctx_.arithmetic();
    arithmetic.ran = arithmetic.precision.name();
    arithmetic.most_moduli = std::max<int>(arithmetic.most_moduli, std::ssize(system.moduli));
    return std::string_view();
  }

  using Fill = absl::FunctionRef<void(Index first_line, const BytePlanes&)>;
  using Visit = absl::FunctionRef<void(Rect, const BytePlanes& left, const BytePlanes& right,
                                       const SumPlanes&)>;
  absl::Status ForEachTile(Index length, int planes, Fill fill_rows, Fill fill_cols, Visit visit) {
    const Index widest = lower() ? std::min(sizes_.n, kTriangleStrip) : sizes_.n;
    ASSIGN_OR_RETURN(
        const ResidueTile tile,
        ResidueTile::Allocate(ctx_, LargestEmulatedTile({sizes_.m, widest, length}), planes));
    const bool same_lines =
        lower() && (!IsComplex(rows_.type) || rows_.conjugate == cols_.conjugate);
    for (Index i = 0; i < sizes_.m; i += tile.sizes().m) {
      const BytePlanes band = tile.Left(std::min(tile.sizes().m, sizes_.m - i), length);
      const Index end = i + band.lines;
      fill_rows(i, band);
      for (Index j = 0; j < (lower() ? end : sizes_.n); j += tile.sizes().n) {
        const Index top = lower() ? std::max(i, j) : i;
        const Rect rect{top, j, end - top, std::min(tile.sizes().n, sizes_.n - j)};
        const bool in_band = same_lines && j >= i && j + rect.cols <= end;
        const BytePlanes right =
            in_band ? band.Sub(j - i, rect.cols) : tile.Right(rect.cols, length);
        if (!in_band) fill_cols(j, right);
        visit(rect, band.Sub(top - i, rect.rows), right, tile.Sums(rect.rows, rect.cols));
      }
    }
    return absl::OkStatus();
  }

  Context& ctx_;
  TensorKernels& kernels_;
  const LineSet rows_;
  const LineSet cols_;
  const ProductSizes sizes_;
  const Blend result_;
};

bool IsLarge(const Arithmetic& arithmetic, ProductSizes sizes) {
  return arithmetic.precision.mode != Precision::Mode::kNative &&
         std::min({sizes.m, sizes.n, sizes.k}) >= arithmetic.least_size;
}

// Emulates each piece of the depth, or gives it to `native`. Returns whether all were emulated.
bool EmulatePieces(Context& ctx, Factor a, Factor b, Blend result,
                   absl::FunctionRef<void(ConstView a, ConstView b, Coefficient beta)> native) {
  const Index k = Apply(a.op, a.view.shape()).cols;
  const Index depth = CeilDiv(k, CeilDiv(k, kMaxEmulatedDepth));
  bool all = true;
  for (Index first = 0; first < k; first += depth, result.beta = 1) {
    const Index count = std::min(depth, k - first);
    const ConstView left =
        a.op == Op::kNone ? a.view.Cols(first, count) : a.view.Rows(first, count);
    const ConstView right =
        b.op == Op::kNone ? b.view.Rows(first, count) : b.view.Cols(first, count);
    const absl::StatusOr<std::string_view> obstacle =
        Emulation(ctx, {a.op, left}, {b.op, right}, result).Run();
    if (obstacle.ok() && obstacle->empty()) continue;
    if (!absl::IsResourceExhausted(obstacle.status())) ctx.stream().Fail(obstacle.status());
    ctx.arithmetic().fallback = obstacle.value_or(kNoMemory);
    native(left, right, result.beta);
    all = false;
  }
  return all;
}

}  // namespace

bool LeavesNative(Context& ctx, ScalarType type, ProductSizes sizes) {
  const Arithmetic& arithmetic = ctx.arithmetic();
  return IsLarge(arithmetic, sizes) &&
         (arithmetic.precision.changes_accuracy() ||
          (sizes.k >= kLeastEmulatedDepth && Pays(ctx, type, sizes, UsualSystem(type))));
}

void LargeProduct(Context& ctx, Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b,
                  Coefficient beta, View c) {
  Stream& stream = ctx.stream();
  Arithmetic& arithmetic = ctx.arithmetic();
  const ProductSizes sizes{c.rows, c.cols, Apply(op_a, a.shape()).cols};
  if (alpha == 0.0 || !LeavesNative(ctx, c.type, sizes)) {
    if (alpha != 0.0 && IsLarge(arithmetic, sizes) && arithmetic.fallback.empty()) {
      arithmetic.fallback = kTooSmall;
    }
    return stream.Gemm(op_a, op_b, alpha, a, b, beta, c);
  }
  if (arithmetic.precision.mode == Precision::Mode::kTf32) {
    arithmetic.ran = arithmetic.precision.name();
    return stream.Gemm(op_a, op_b, alpha, a, b, beta, c, Math::kTf32);
  }
  EmulatePieces(ctx, {op_a, a}, {op_b, b}, {alpha, beta, c, c},
                [&](ConstView left, ConstView right, Coefficient kept) {
                  stream.Gemm(op_a, op_b, alpha, left, right, kept, c);
                });
}

bool EmulateLowerProduct(Context& ctx, Op op_a, Op op_b, Coefficient alpha, ConstView a,
                         Coefficient beta, View c) {
  Arithmetic& arithmetic = ctx.arithmetic();
  if (alpha == 0.0 || arithmetic.precision.mode != Precision::Mode::kEmulated ||
      !LeavesNative(ctx, c.type, LowerHalf({c.rows, c.cols, Apply(op_a, a.shape()).cols}))) {
    return false;
  }
  const auto native = [&](ConstView left, ConstView, Coefficient kept) {
    ctx.stream().RankK(Uplo::kLower, op_a, op_b, alpha, left, kept, c);
  };
  // The step's later panels would most likely be refused too, and each refusal takes time.
  if (!EmulatePieces(ctx, {op_a, a}, {op_b, a}, {alpha, beta, c, c, 0}, native) &&
      !arithmetic.precision.changes_accuracy()) {
    arithmetic.precision = {};
  }
  return true;
}

void TreatProductsAlike(Context& ctx, ScalarType type, ProductSizes typical) {
  Arithmetic& arithmetic = ctx.arithmetic();
  if (arithmetic.precision != Precision::Emulated()) return;
  if (!Pays(ctx, type, typical, UsualSystem(type))) {
    arithmetic.precision = {};
    arithmetic.fallback = kTooSmall;
  }
  arithmetic.only_if_faster = false;
}

}  // namespace tilewise
