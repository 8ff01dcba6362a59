#include "worker/linalg/finite.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"
#include "worker/device/lapack.h"

namespace tilewise {
namespace {

absl::StatusOr<double> LargestHere(Context& ctx, ConstView view) {
  ASSIGN_OR_RETURN(const Scratch result, ctx.Allocate(ScalarType::kFloat64, Shape{1, 1}));
  double largest = 0;
  ctx.stream().lapack().FindLargest(view, result.local());
  ctx.stream().CopyToHost(result.local().data, &largest, sizeof largest);
  RETURN_IF_ERROR(ctx.stream().Synchronize());
  return largest;
}

// The row and column of this rank's first entry that is not finite, by bisection.
absl::StatusOr<Rect> FindNonFinite(Context& ctx, const ConstDistView& a) {
  Rect rect = Whole(a.local.shape());
  while (rect.rows > 1 || rect.cols > 1) {
    const bool by_cols = rect.cols > 1;
    Index& first = by_cols ? rect.col : rect.row;
    Index& count = by_cols ? rect.cols : rect.rows;
    const Index whole = count;
    count /= 2;
    ASSIGN_OR_RETURN(const double largest, LargestHere(ctx, a.local.Sub(rect)));
    if (std::isfinite(largest)) {
      first += count;
      count = whole - count;
    }
  }
  const auto& [rows, cols] = a.distribution;
  return Rect{rows.GlobalIndex(rect.row, rows.PartOf(a.rank)),
              cols.GlobalIndex(rect.col, cols.PartOf(a.rank)), 1, 1};
}

}  // namespace

absl::StatusOr<double> LargestFinite(Context& ctx, const ConstDistView& a,
                                     absl::FunctionRef<absl::Status(Rect)> complain) {
  ASSIGN_OR_RETURN(const double mine, LargestHere(ctx, a.local));
  double largest = mine;
  RETURN_IF_ERROR(ctx.MaxOverRanks(largest));
  if (std::isfinite(largest)) return largest;
  if (std::isfinite(mine)) return ctx.Agree(absl::OkStatus());
  ASSIGN_OR_RETURN(const Rect entry, FindNonFinite(ctx, a));
  return ctx.Agree(complain(entry));
}

absl::StatusOr<double> LargestFinite(Context& ctx, const Operand& a, std::string_view name,
                                     std::string_view advice) {
  return LargestFinite(ctx, a.matrix, [&](Rect entry) {
    if (a.op != Op::kNone) std::swap(entry.row, entry.col);
    return NotFiniteError(name, entry, advice);
  });
}

absl::Status NotFiniteError(std::string_view name, Rect entry, std::string_view advice) {
  return LinearAlgebraError(
      absl::StrFormat("%s has NaN or infinity at row %d, column %d (counting from 0); %s", name,
                      entry.row, entry.col, advice));
}

}  // namespace tilewise
