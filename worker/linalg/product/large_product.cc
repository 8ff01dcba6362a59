#include "worker/linalg/product/large_product.h"

#include <algorithm>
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

// A smaller norm may have lost digits.
constexpr double kLeastNorm = 0x1p-1000;

struct Factor {
  Op op;
  ConstView view;
};

// One product whose depth is at most kMaxEmulatedDepth.
class Emulation {
 public:
  Emulation(Context& ctx, Factor a, Factor b, const Blend& result)
      : ctx_(ctx),
        kernels_(ctx.stream().tensor()),
        a_(a),
        b_(b),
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
    RETURN_IF_ERROR(rows.TakeNorms(a_.view, a_.op == Op::kNone));
    RETURN_IF_ERROR(cols.TakeNorms(b_.view, b_.op != Op::kNone));
    ASSIGN_OR_RETURN(const double overlap, LeastOverlap(rows.bounds(), cols.bounds()));
    for (const LineSizes* lines : {&rows, &cols}) {
      ASSIGN_OR_RETURN(const LineSizes::Summary norms, lines->Summarize());
      if (!norms.finite) return kNotFinite;
      if (norms.least_bound < kLeastNorm) return kTooWide;
    }
    if (overlap < kLeastOverlap) return kTooWide;
    const ResidueSystem& system = *SystemForAccuracy(rows_.type, overlap);
    if (ctx_.arithmetic().only_if_faster && !EmulationPays(rows_.type, sizes_, system))
      return kTooWide;
    const double reach = std::exp2(system.bits / 2);
    return Multiply(system, {rows.bounds(), reach}, {cols.bounds(), reach});
  }

  // An estimate of the least Σ|a|·|b| / (‖a‖·‖b‖) of any row and column, from one product of bytes.
  absl::StatusOr<double> LeastOverlap(const double* row_norms, const double* col_norms) {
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
        [&](Rect, const SumPlanes& sums) { kernels_.FindLeast(sums, least); }));
    int32_t sum = 0;
    ctx_.stream().CopyToHost(least, &sum, sizeof sum);
    RETURN_IF_ERROR(ctx_.stream().Synchronize());
    return std::min(1.0,
                    sum / static_cast<double>(samples * residue::kGaugeUnit * residue::kGaugeUnit));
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
        [&](Rect tile, const SumPlanes& sums) {
          kernels_.Rebuild(system, sums, rows.From(tile.row), cols.From(tile.col),
                           result_.Sub(tile));
        }));
    Arithmetic& arithmetic = ctx_.arithmetic();
    arithmetic.ran = arithmetic.precision.name();
    arithmetic.most_moduli = std::max<int>(arithmetic.most_moduli, std::ssize(system.moduli));
    return std::string_view();
  }

  using Fill = absl::FunctionRef<void(Index first_line, const BytePlanes&)>;
  absl::Status ForEachTile(Index length, int planes, Fill fill_rows, Fill fill_cols,
                           absl::FunctionRef<void(Rect, const SumPlanes&)> take) {
    ASSIGN_OR_RETURN(
        const ResidueTile tile,
        ResidueTile::Allocate(ctx_, LargestEmulatedTile({sizes_.m, sizes_.n, length}), planes));
    for (Index i = 0; i < sizes_.m; i += tile.sizes().m) {
      const BytePlanes left = tile.Left(std::min(tile.sizes().m, sizes_.m - i), length);
      fill_rows(i, left);
      for (Index j = 0; j < sizes_.n; j += tile.sizes().n) {
        const BytePlanes right = tile.Right(std::min(tile.sizes().n, sizes_.n - j), length);
        const SumPlanes sums = tile.Sums(left.lines, right.lines);
        fill_cols(j, right);
        kernels_.Multiply(left, right, /*accumulate=*/false, sums);
        take({i, j, left.lines, right.lines}, sums);
      }
    }
    return absl::OkStatus();
  }

  Context& ctx_;
  TensorKernels& kernels_;
  const Factor a_;
  const Factor b_;
  const LineSet rows_;
  const LineSet cols_;
  const ProductSizes sizes_;
  const Blend result_;
};

bool IsLarge(const Arithmetic& arithmetic, ProductSizes sizes) {
  return arithmetic.precision.mode != Precision::Mode::kNative &&
         std::min({sizes.m, sizes.n, sizes.k}) >= arithmetic.least_size;
}

}  // namespace

bool LeavesNative(Context& ctx, ScalarType type, ProductSizes sizes) {
  const Arithmetic& arithmetic = ctx.arithmetic();
  return IsLarge(arithmetic, sizes) &&
         (arithmetic.precision.changes_accuracy() || !arithmetic.only_if_faster ||
          EmulationPays(type, sizes, UsualSystem(type)));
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
  const Index depth = CeilDiv(sizes.k, CeilDiv(sizes.k, kMaxEmulatedDepth));
  for (Index first = 0; first < sizes.k; first += depth, beta = 1) {
    const Index count = std::min(depth, sizes.k - first);
    const ConstView left = op_a == Op::kNone ? a.Cols(first, count) : a.Rows(first, count);
    const ConstView right = op_b == Op::kNone ? b.Rows(first, count) : b.Cols(first, count);
    const absl::StatusOr<std::string_view> obstacle =
        Emulation(ctx, {op_a, left}, {op_b, right}, {alpha, beta, c, c}).Run();
    if (obstacle.ok() && obstacle->empty()) continue;
    if (!absl::IsResourceExhausted(obstacle.status())) stream.Fail(obstacle.status());
    arithmetic.fallback = obstacle.value_or(kNoMemory);
    stream.Gemm(op_a, op_b, alpha, left, right, beta, c);
  }
}

}  // namespace tilewise
