#include "worker/linalg/product/converting_gemm.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "core/expression/expression.h"
#include "core/product/conversion_choice.h"
#include "core/status_macros.h"
#include "worker/device/array_kernels.h"
#include "worker/linalg/finite.h"
#include "worker/linalg/panel_pairs.h"
#include "worker/linalg/product/gemm.h"

namespace tilewise {
namespace {

using Value = Expression::Value;

constexpr ScalarType kDouble = ScalarType::kFloat64;
// A float64 holds every whole number of so many bits.
constexpr int kExactBits = std::numeric_limits<double>::digits;

// A window of whole numbers, seen one digit at a time as float64. It starts with the whole numbers.
class Digits {
 public:
  static absl::StatusOr<Digits> Of(Context& ctx, const Operand& whole) {
    Digits digits;
    digits.whole_ = whole.matrix.local;
    ASSIGN_OR_RETURN(digits.shown_, Converted::To(ctx, kDouble, whole));
    if (whole.type() == ScalarType::kBool) return digits;
    ASSIGN_OR_RETURN(const double largest,
                     LargestFinite(ctx, digits.shown_.operand.matrix,
                                   [](Rect) { return absl::InternalError("an int64 is NaN"); }));
    digits.bits_ = largest < 1 ? 1 : std::ilogb(largest) + 1;
    return digits;
  }

  // Of the largest magnitude.
  int bits() const { return bits_; }
  const Operand& shown() const { return shown_.operand; }

  // Shows the `width` bits from `lowest` on. The top digit has the sign.
  absl::Status Show(Context& ctx, int lowest, int width) const {
    if (width >= bits_) return absl::OkStatus();
    Expression e;
    ASSIGN_OR_RETURN(Value digit,
                     e.Call("right_shift", {e.Operand(0, whole_.type), e.Integer(lowest)}));
    if (lowest + width < bits_) {
      ASSIGN_OR_RETURN(digit, e.Call("bitwise_and", {digit, e.Integer((int64_t{1} << width) - 1)}));
    }
    const Program program = e.Compile(e.Convert(digit, kDouble));
    ctx.stream().arrays().Evaluate({&program, whole_.shape(), 1, {Strided::Of(whole_)}},
                                   shown_.copy.local());
    return absl::OkStatus();
  }

 private:
  ConstView whole_;
  Converted shown_;
  int bits_ = 1;
};

// to += whole · 2^shift, in the type of `to`.
absl::Status AddShifted(Context& ctx, ConstView whole, int shift, View to) {
  Expression e;
  Value term = e.Convert(e.Operand(0, kDouble), to.type);
  if (shift > 0) {
    ASSIGN_OR_RETURN(term, e.Call("left_shift", {term, e.Integer(shift)}));
  }
  ASSIGN_OR_RETURN(const Value sum, e.Call("add", {term, e.Operand(1, to.type)}));
  const Program program = e.Compile(sum);
  ctx.stream().arrays().Evaluate({&program, to.shape(), 2, {Strided::Of(whole), Strided::Of(to)}},
                                 to);
  return ctx.stream().status();
}

// C += A·B = Σ 2^(i + j)·Aᵢ·Bⱼ, with digits so short that no sum of their products is rounded.
absl::Status AddExactly(Context& ctx, const GemmStrategy& how, const Operand& a, const Operand& b,
                        const DistView& c) {
  ASSIGN_OR_RETURN(const Digits left, Digits::Of(ctx, a));
  ASSIGN_OR_RETURN(const Digits right, Digits::Of(ctx, b));
  ASSIGN_OR_RETURN(const Scratch product, ctx.Allocate(kDouble, c.distribution));
  const int room = kExactBits - static_cast<int>(std::bit_width<uint64_t>(a.shape().cols));
  const int left_width = std::min(left.bits(), std::max(room / 2, room - right.bits()));
  const int right_width = room - left_width;
  for (int i = 0; i < left.bits(); i += left_width) {
    RETURN_IF_ERROR(left.Show(ctx, i, left_width));
    for (int j = 0; j < right.bits() && i + j < 64; j += right_width) {
      RETURN_IF_ERROR(right.Show(ctx, j, right_width));
      RETURN_IF_ERROR(Gemm(ctx, how.stationary, how.panel_width, 1, left.shown(), right.shown(), 0,
                           product.view()));
      RETURN_IF_ERROR(AddShifted(ctx, product.local(), i + j, c.local));
    }
  }
  return absl::OkStatus();
}

absl::Status AddConverted(Context& ctx, const GemmStrategy& how, Coefficient alpha,
                          const Operand& a, const Operand& b, const DistView& c) {
  ASSIGN_OR_RETURN(const Converted left, Converted::To(ctx, c.type(), a));
  ASSIGN_OR_RETURN(const Converted right, Converted::To(ctx, c.type(), b));
  return Gemm(ctx, how.stationary, how.panel_width, alpha, left.operand, right.operand, 1, c);
}

}  // namespace

absl::StatusOr<Converted> Converted::To(Context& ctx, ScalarType type, const Operand& operand) {
  Converted result{{}, operand};
  if (operand.type() == type) return result;
  ASSIGN_OR_RETURN(result.copy, ctx.Allocate(type, operand.matrix.distribution));
  ctx.stream().Convert(operand.matrix.local, result.copy.local());
  result.operand.matrix = result.copy.view();
  return result;
}

absl::Status ConvertingGemm(Context& ctx, Coefficient alpha, const Operand& a, const Operand& b,
                            const DistView& c) {
  if (alpha == 0.0 || a.shape().empty() || b.shape().empty()) return ctx.stream().status();
  const ProductTypes types{a.type(), b.type(), c.type()};
  const ConvertingStrategy strategy = ChooseConvertingGemm(
      types, a.distribution(), b.distribution(), c.distribution, ctx.pool().device);
  const ProductSizes window = strategy.window;
  const std::vector<Rect> rects = Windows(c.shape(), {window.m, window.n});
  const Index k = a.shape().cols;
  const Index turns = std::ssize(rects) * CeilDiv(k, window.k);
  for (Index turn = 0; const Rect rect : rects) {
    for (Index first = 0; first < k; first += window.k) {
      ctx.BeginPart(turn++, turns);
      const Index depth = std::min(window.k, k - first);
      const Operand left = a.Sub({rect.row, first, rect.rows, depth});
      const Operand right = b.Sub({first, rect.col, depth, rect.cols});
      RETURN_IF_ERROR(types.exact()
                          ? AddExactly(ctx, strategy.each, left, right, c.Sub(rect))
                          : AddConverted(ctx, strategy.each, alpha, left, right, c.Sub(rect)));
    }
  }
  return ctx.stream().status();
}

}  // namespace tilewise
