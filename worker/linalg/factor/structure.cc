#include "worker/linalg/factor/structure.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/errors/cause.h"
#include "core/factor/blocking.h"
#include "core/status_macros.h"
#include "worker/device/factor_kernels.h"
#include "worker/device/lapack.h"
#include "worker/device/probe_terms.h"
#include "worker/linalg/arrays/positions.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/factor/condition.h"

namespace tilewise {
namespace {

// One for each row or column of a matrix, on the host.
using Values = std::vector<Coefficient>;

// Whether the columns from `first` on have only zeros above the diagonal, or the rows have below.
absl::StatusOr<bool> OnlyZerosFrom(Context& ctx, const ConstDistView& a, Uplo side, Index first) {
  const Index n = a.shape().rows;
  const Index width = ZeroSearchWidth(ctx.pool().device);
  const bool upper = side == Uplo::kUpper;
  ASSIGN_OR_RETURN(const Scratch found,
                   ctx.Allocate(ScalarType::kFloat64, Shape{2 * CeilDiv(n - first, width), 1}));
  for (Index slot = 0; first < n; first += width) {
    const Index count = std::min(width, n - first);
    const Rect square{first, first, count, count};
    ASSIGN_OR_RETURN(const Scratch corner, ctx.Allocate(a.type(), a.distribution.Sub(square)));
    ctx.stream().arrays().KeepBand({side, upper ? 1 : -1},
                                   PositionsOf(a.distribution, square, a.rank), a.Sub(square).local,
                                   corner.local());
    const Rect beside = upper ? Rect{0, first, first, count} : Rect{first, 0, count, first};
    for (const ConstView part : {a.Sub(beside).local, ConstView(corner.local())}) {
      ctx.stream().lapack().FindLargest(part, found.local().Rows(slot++, 1));
    }
  }
  ASSIGN_OR_RETURN(const std::vector<double> sizes, DownloadMagnitudes(ctx, found.local()));
  double largest = std::ranges::max(sizes);
  RETURN_IF_ERROR(ctx.MaxOverRanks(largest));
  return largest == 0;
}

// sums += sign·(this rank's part of a row or column that is dealt along `axis`).
void AddPart(double sign, const Coefficient* part, const Axis& axis, int rank, Values& sums) {
  for (const Run& run : axis.Runs(axis.PartOf(rank))) {
    for (Index i = 0; i < run.length; ++i) sums[run.from + i] += sign * part[run.to + i];
  }
}

absl::Status SumOverRanks(Context& ctx, Values& values) {
  const std::span parts(reinterpret_cast<double*>(values.data()), 2 * values.size());
  return ctx.Wait(ctx.communicator().AllReduceHost(parts, Reduction::kSum));
}

// All of a row or a column of A.
absl::StatusOr<Values> Line(Context& ctx, const Operand& a, Rect rect) {
  const ConstDistView line = a.Sub(rect).matrix;
  const auto& [rows, cols] = line.distribution;
  Values values(line.shape().elements());
  if (line.distribution.CopyOf(line.rank) == 0) {
    ASSIGN_OR_RETURN(const Values mine, Download(ctx, line.local));
    if (!mine.empty()) AddPart(1, mine.data(), rows.size > 1 ? rows : cols, line.rank, values);
  }
  RETURN_IF_ERROR(SumOverRanks(ctx, values));
  if (a.op == Op::kAdjoint) {
    for (Coefficient& value : values) value = std::conj(value);
  }
  return values;
}

// Judges S = D⁻¹·A·D⁻¹, where D makes S's diagonal 1, so that the units of the unknowns do not
// matter. A probe only picks the row that differs most from its column. The two are then compared
// entry by entry, so the probe's own rounding cannot fail a matrix.
class HermitianCheck {
 public:
  HermitianCheck(Context& ctx, const Operand& a, std::string_view name, std::optional<double> size)
      : ctx_(ctx), a_(a), name_(name), size_(size), n_(a.shape().rows) {}

  absl::StatusOr<Uplo> Run() {
    ASSIGN_OR_RETURN(const bool plain, IsPlainlyHermitian());
    if (plain) return Uplo::kLower;
    RETURN_IF_ERROR(ReadDiagonal());
    ASSIGN_OR_RETURN(const bool bare_lower, OnlyZeros(ctx_, a_, Uplo::kUpper));
    if (bare_lower) return Uplo::kLower;
    ASSIGN_OR_RETURN(const bool bare_upper, OnlyZeros(ctx_, a_, Uplo::kLower));
    if (bare_upper) return Uplo::kUpper;

    ASSIGN_OR_RETURN(const std::vector<double> gaps, ProbeRows());
    const auto worst = std::ranges::max_element(gaps);
    double largest = *worst;
    RETURN_IF_ERROR(ctx_.MaxOverRanks(largest));
    if (largest <= tolerance_ / 4) return Uplo::kLower;
    if (std::isinf(largest)) {
      RETURN_IF_ERROR(RequireFinite(ctx_, a_, name_, absl::StrCat("it must be finite; ", kAdvice)));
    }
    auto row = static_cast<double>(worst - gaps.begin());
    RETURN_IF_ERROR(ctx_.MaxOverRanks(row));
    RETURN_IF_ERROR(CompareWithColumn(static_cast<Index>(row)));
    return Uplo::kLower;
  }

 private:
  static constexpr std::string_view kAdvice =
      "to read one triangle alone, give triangle as \"lower\" or \"upper\"";

  // One pass settles the usual case on a single rank: no entry, and so no row, is near its limit.
  absl::StatusOr<bool> IsPlainlyHermitian() const {
    if (!HeldWhole(a_.distribution())) return false;
    ASSIGN_OR_RETURN(const Scratch found, ctx_.Allocate(ScalarType::kFloat64, Shape{1, 1}));
    ctx_.stream().factors().BoundAsymmetry(a_.matrix.local, found.local());
    ASSIGN_OR_RETURN(std::vector<double> bound, DownloadMagnitudes(ctx_, found.local()));
    RETURN_IF_ERROR(ctx_.MaxOverRanks(bound));
    return bound.front() * std::sqrt(2.0 * static_cast<double>(n_)) <= tolerance_;
  }

  // A pivot that is not positive and finite is left to the factorization, which names it.
  absl::Status ReadDiagonal() {
    ASSIGN_OR_RETURN(const Values diagonal, DownloadDiagonal(ctx_, a_.matrix));
    for (const Coefficient entry : diagonal) {
      const double size =
          std::max(size_.value_or(std::abs(entry.real())), verify::SmallestNormal(a_.type()));
      if (entry.imag() != 0 && !(std::abs(entry.imag()) <= tolerance_ * size)) {
        return Refuse(absl::StrFormat("entry %d (counting from 0) of its diagonal is %s",
                                      roots_.size(),
                                      Text(a_.op == Op::kAdjoint ? std::conj(entry) : entry)));
      }
      roots_.push_back((size_ || entry != 0.0) && std::isfinite(size) ? std::sqrt(size) : 1);
    }
    return absl::OkStatus();
  }

  // |(S − Sᴴ)·p|, with infinity for NaN. Two products with BLAS, where A lies.
  absl::StatusOr<std::vector<double>> ProbeRows() const {
    const ConstDistView& a = a_.matrix;
    Values sums(n_);
    if (!a.local.empty() && a.distribution.CopyOf(a.rank) == 0) {
      // Both vectors hold this rank's rows, and then its columns.
      const auto [m, n] = a.local.shape();
      std::vector<double> probe;
      probe.reserve(m + n);
      for (const Axis& axis : {a.distribution.rows, a.distribution.cols}) {
        for (const tilewise::Run& run : axis.Runs(axis.PartOf(a.rank))) {
          for (Index i = run.from; i < run.from + run.length; ++i) {
            probe.push_back(verify::ProbeEntry(i) / roots_[i]);
          }
        }
      }
      ASSIGN_OR_RETURN(const Scratch x, ctx_.Allocate(a.type(), Shape{m + n, 1}));
      ASSIGN_OR_RETURN(const Scratch y, ctx_.Allocate(a.type(), Shape{m + n, 1}));
      RETURN_IF_ERROR(Upload(ctx_, probe, x.local()));
      ctx_.stream().Gemv(Op::kNone, 1, a.local, x.local().Rows(m, n), 0, y.local().Rows(0, m));
      ctx_.stream().Gemv(Op::kAdjoint, 1, a.local, x.local().Rows(0, m), 0, y.local().Rows(m, n));
      ASSIGN_OR_RETURN(const Values products, Download(ctx_, y.local()));
      AddPart(1, products.data(), a.distribution.rows, a.rank, sums);
      AddPart(-1, products.data() + m, a.distribution.cols, a.rank, sums);
    }
    RETURN_IF_ERROR(SumOverRanks(ctx_, sums));
    std::vector<double> gaps(n_);
    for (Index i = 0; i < n_; ++i) gaps[i] = std::fmin(std::abs(sums[i]) / roots_[i], INFINITY);
    return gaps;
  }

  // No entry of S may be off by more than the tolerance, nor the whole row beside its norm.
  absl::Status CompareWithColumn(Index i) const {
    ASSIGN_OR_RETURN(const Values row, Line(ctx_, a_, {i, 0, 1, n_}));
    ASSIGN_OR_RETURN(const Values column, Line(ctx_, a_, {0, i, n_, 1}));
    std::vector<double> gaps(n_);
    double all_gaps = 0;
    double norm = 0;
    for (Index j = 0; j < n_; ++j) {
      if (j != i) gaps[j] = std::abs(row[j] - std::conj(column[j])) / roots_[i] / roots_[j];
      all_gaps = std::hypot(all_gaps, gaps[j]);
      norm = std::hypot(norm, std::abs(row[j]) / roots_[i] / roots_[j]);
    }
    const Index j = std::ranges::max_element(gaps) - gaps.begin();
    if (gaps[j] <= tolerance_ && all_gaps <= tolerance_ * std::max(1.0, norm)) {
      return absl::OkStatus();
    }
    return Refuse(
        absl::StrFormat("it has %s at row %d, column %d (counting from 0) but %s at row "
                        "%d, column %d",
                        Text(row[j]), i, j, Text(column[j]), j, i));
  }

  std::string Text(Coefficient value) const {
    const int digits = RealType(a_.type()) == ScalarType::kFloat32 ? 7 : 15;
    return IsComplex(a_.type())
               ? absl::StrFormat("%.*g%+.*gi", digits, value.real(), digits, value.imag())
               : absl::StrFormat("%.*g", digits, value.real());
  }

  absl::Status Refuse(std::string_view evidence) const {
    return ctx_.Agree(LinearAlgebraError(
        absl::StrFormat("%s is not %s: %s; %s", name_,
                        IsComplex(a_.type()) ? "Hermitian" : "symmetric", evidence, kAdvice)));
  }

  Context& ctx_;
  const Operand a_;
  const std::string_view name_;
  const std::optional<double> size_;
  const Index n_;
  // Half of the digits, because a computed inverse is symmetric only to ε times its condition.
  const double tolerance_ = std::sqrt(Epsilon(a_.type()));
  std::vector<double> roots_;  // D
};

}  // namespace

absl::StatusOr<bool> OnlyZeros(Context& ctx, const Operand& a, Uplo side) {
  const Index n = a.shape().rows;
  if (n < 2) return true;
  const Uplo stored = (side == Uplo::kUpper) == (a.op == Op::kNone) ? Uplo::kUpper : Uplo::kLower;
  // The longest line nearly always has an entry, if the side has any.
  ASSIGN_OR_RETURN(const bool in_last_line, OnlyZerosFrom(ctx, a.matrix, stored, n - 1));
  return in_last_line ? OnlyZerosFrom(ctx, a.matrix, stored, 0) : false;
}

absl::StatusOr<HermitianOperand> AsHermitian(Context& ctx, const Operand& a, std::string_view name,
                                             std::optional<double> size) {
  if (a.shape().empty()) return HermitianOperand{a};
  ASSIGN_OR_RETURN(const Uplo uplo, HermitianCheck(ctx, a, name, size).Run());
  return HermitianOperand{a, uplo, name};
}

}  // namespace tilewise
