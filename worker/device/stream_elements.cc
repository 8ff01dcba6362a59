// The checks and trivial cases of the element-wise kernels.
#include "absl/strings/str_format.h"
#include "worker/device/kernels.h"
#include "worker/device/stream.h"

namespace tilewise {
namespace {

absl::Status CheckRuns(const char* axis, std::span<const Run> runs, Index from, Index to) {
  for (const Run& run : runs) {
    if (run.from < 0 || run.to < 0 || run.length < 0 || run.from > from - run.length ||
        run.to > to - run.length) {
      return absl::InternalError(
          absl::StrFormat("copy: a run of %d %s from %d of %d to %d of %d is out of range",
                          run.length, axis, run.from, from, run.to, to));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void Stream::Fill(Coefficient value, View to) {
  if (to.empty() || !status().ok()) return;
  elements().Fill(Rounded(value, to.type), to);
}

void Stream::Copy(Op op, ConstView from, View to) { Axpby(1, op, from, 0, to); }

void Stream::Axpby(Coefficient alpha, Op op, ConstView from, Coefficient beta, View to) {
  if (!Admit("axpby", from.type, Apply(op, from.shape()), to)) return;
  alpha = Rounded(alpha, to.type);
  beta = Rounded(beta, to.type);
  if (alpha == 0.0) return Scale(beta, to);
  if (alpha == 1.0 && beta == 0.0 && op == Op::kNone) {
    if (from.data == to.data) return;
    if (from.packed() && to.packed()) return Copy(from.data, to.data, to.bytes());
  }
  elements().Axpby(alpha, Simplest(op, to.type), from, beta, to);
}

void Stream::Scale(Coefficient beta, View view) {
  if (Rounded(beta, view.type) == 0.0) return Fill(0, view);
  Axpby(beta, Op::kNone, view, 0, view);
}

void Stream::Conjugate(View view) {
  if (IsComplex(view.type) && !view.empty() && status().ok()) elements().Conjugate(view);
}

void Stream::Convert(ConstView from, View to) {
  if (from.type == to.type) return Copy(Op::kNone, from, to);
  if (Admit("convert", to.type, from.shape(), to)) elements().Convert(from, to);
}

void Stream::CopyRuns(ConstView from, View to, std::span<const Run> rows, std::span<const Run> cols,
                      bool accumulate) {
  if (rows.empty() || cols.empty()) return;
  Fail(CheckRuns("rows", rows, from.rows, to.rows));
  Fail(CheckRuns("columns", cols, from.cols, to.cols));
  if (!Admit("copy", from.type, to.shape(), to) || from.empty()) return;
  if (rows.size() == 1 && cols.size() == 1) {
    const Run& row = rows.front();
    const Run& col = cols.front();
    return Axpby(1, Op::kNone, from.Sub({row.from, col.from, row.length, col.length}),
                 accumulate ? 1 : 0, to.Sub({row.to, col.to, row.length, col.length}));
  }
  elements().CopyRuns(from, to, rows, cols, accumulate);
}

}  // namespace tilewise
