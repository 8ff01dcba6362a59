// Every reduction is one vector loop: a column of tallies takes in a few columns of terms. A single
// long line is folded so that it too has many tallies.
#include <algorithm>

#include "worker/device/cpu/arrays.h"
#include "worker/device/cpu/share_work.h"
#include "worker/device/cpu/vector_loops.h"
#include "worker/device/tallies.h"

namespace tilewise {
namespace {

// The most lines that are tallied at once.
constexpr Index kBatch = 2048;
// Fewer tallies than this would wait for one another's additions.
constexpr Index kFoldedRows = 32;

// Each row is a line.
template <typename E>
struct Terms {
  Terms Cols(Index first, Index count) const {
    return {a + first * a_ld, b + first * b_ld, a_ld, b_ld, rows, count};
  }

  const E* a;
  const E* b;
  Index a_ld;
  Index b_ld;
  Index rows;
  Index cols;
};

template <int kCols, typename Tally, typename E>
void AddColumns(Terms<E> terms, Tally* __restrict tallies) {
  for (Index i = 0; i < terms.rows; ++i) {
    Tally tally = tallies[i];
    for (int j = 0; j < kCols; ++j) {
      tally.Add(terms.a[i + j * terms.a_ld], terms.b[i + j * terms.b_ld]);
    }
    tallies[i] = tally;
  }
}

// Adds four columns of kFoldedRows, and asks for the terms at `next`.
template <typename Tally, typename E>
void AddBlock(Terms<E> block, Terms<E> next, Tally* tallies) {
  for (int j = 0; j < 4; ++j) {
    for (Index i = 0; i < kFoldedRows; i += kCacheLine / sizeof(E)) {
      PrefetchToL2(next.a + i + j * next.a_ld);
      if constexpr (Tally::kPairs) PrefetchToL2(next.b + i + j * next.b_ld);
    }
  }
  block.rows = kFoldedRows;
  AddColumns<4>(block, tallies);
}

// Columns that are taken together lie far apart, so that memory is read as several streams.
template <typename Tally, typename E>
void AddAll(Terms<E> terms, Tally* tallies) {
  const Index quarter = terms.cols / 4;
  const Index ahead = kPrefetchBytes / sizeof(E);
  const Index cols_ahead = ahead / terms.rows;
  const Index rows_ahead = ahead % terms.rows;
  const auto four_at = [&](Index i, Index j) -> Terms<E> {
    return {terms.a + i + j * terms.a_ld,
            terms.b + i + j * terms.b_ld,
            quarter * terms.a_ld,
            quarter * terms.b_ld,
            terms.rows - i,
            4};
  };
  for (Index j = 0; j < quarter; ++j) {
    Index i = 0;
    for (; i + kFoldedRows <= terms.rows; i += kFoldedRows) {
      // After the last column come the next rows.
      const Index wraps = i + rows_ahead >= terms.rows && j + 1 < quarter ? 1 : 0;
      AddBlock(four_at(i, j), four_at(i + rows_ahead - wraps * terms.rows, j + cols_ahead + wraps),
               tallies + i);
    }
    if (i < terms.rows) AddColumns<4>(four_at(i, j), tallies + i);
  }
  for (Index j = 4 * quarter; j < terms.cols; ++j) AddColumns<1>(terms.Cols(j, 1), tallies);
}

template <typename Tally, typename E>
Tally TallyRow(Terms<E> terms, Index row) {
  Tally tally{};
  for (Index j = 0; j < terms.cols; ++j) {
    tally.Add(terms.a[row + j * terms.a_ld], terms.b[row + j * terms.b_ld]);
  }
  return tally;
}

template <typename Tally, typename E>
void TallyRows(Terms<E> terms, Tally* tallies) {
  const Index rows = terms.rows;
  const bool folds = rows < kFoldedRows && terms.a_ld == rows && terms.b_ld == rows;
  const Index folded = folds ? CeilDiv(kFoldedRows, rows) : 1;
  const Index tall = folded * rows;
  const Index taken = terms.cols / folded * folded;
  std::fill_n(tallies, tall, Tally{});
  const Terms<E> whole{terms.a, terms.b,       folded * terms.a_ld, folded * terms.b_ld,
                       tall,    taken / folded};
  WithWideVectors([whole, tallies] { AddAll(whole, tallies); });
  if (!folds) return;
  for (Index i = 0; i < rows; ++i) {
    Tally tally = TallyRow<Tally>(terms.Cols(taken, terms.cols - taken), i);
    for (Index k = i; k < tall; k += rows) tally.Merge(tallies[k]);
    tallies[i] = tally;
  }
}

template <typename E>
double CarefulRowNorm(Terms<E> terms, Index row) {
  using Tally = element::CarefulNorm<E>;
  if (terms.cols < 2 * kFoldedRows) return TallyRow<Tally>(terms, row).Result();
  Tally tallies[kFoldedRows];
  TallyRows<Tally, E>({terms.a + row, terms.b + row, terms.a_ld, terms.b_ld, 1, terms.cols},
                      tallies);
  return tallies[0].Result();
}

template <Measure kMeasure, Scalar T>
void ReduceAs(LineReduction how, ConstView a, ConstView b, View to) {
  using E = element::Of<T>;
  using Tally = element::Tally<kMeasure, E>;
  const bool by_rows = how.lines == Lines::kRows;
  const Index length = by_rows ? a.cols : a.rows;
  const Index share = CeilDiv(length, to.cols);
  const Index batches = CeilDiv(to.rows, by_rows ? kBatch : 1);
  const auto terms_of = [&](Index line, Index lines, Index slice) -> Terms<E> {
    const Index first = std::min(slice * share, length);
    const auto at = [&](ConstView view) {
      const Index offset = by_rows ? line + first * view.ld : first + line * view.ld;
      return reinterpret_cast<const E*>(view.data) + (length > 0 ? offset : 0);
    };
    return {at(a),
            at(b),
            by_rows ? a.ld : 1,
            by_rows ? b.ld : 1,
            lines,
            std::min(share, length - first)};
  };
  // Plain squares are faster, and their sum shows whether they were in range.
  const auto result_of = [](const Tally& tally, Terms<E> terms, Index row) {
    if constexpr (element::kNeedsCare<kMeasure, T>) {
      if (tally.value < 0x1p-900 || tally.value > 0x1p1000) {
        return CarefulRowNorm(terms, row);
      }
    }
    return tally.Result();
  };
  ShareWork(batches * to.cols, a.rows * a.cols, [&](Index begin, Index end) {
    const element::Results results(to, how.divisor);
    Tally tallies[kBatch];
    if (to.cols == 1 && !by_rows && length < 2 * kFoldedRows) {
      for (Index line = begin; line < end; ++line) {
        const Terms<E> terms = terms_of(line, 1, 0);
        results.Set(line, 0, result_of(TallyRow<Tally>(terms, 0), terms, 0));
      }
      return;
    }
    for (Index task = begin; task < end; ++task) {
      const Index slice = task % to.cols;
      const Index line = task / to.cols * (by_rows ? kBatch : 1);
      const Terms<E> terms = terms_of(line, by_rows ? std::min(kBatch, to.rows - line) : 1, slice);
      TallyRows(terms, tallies);
      for (Index i = 0; i < terms.rows; ++i) {
        results.Set(line + i, slice, result_of(tallies[i], terms, i));
      }
    }
  });
}

}  // namespace

void CpuArrays::Reduce(LineReduction how, ConstView a, ConstView b, View to) {
  if (to.empty()) return;
  if (how.measure != Measure::kDot) b = a;
  Dispatch(a.type, [&]<Scalar T>() {
    element::DispatchMeasure(how.measure,
                             [&]<Measure kMeasure>() { ReduceAs<kMeasure, T>(how, a, b, to); });
  });
}

}  // namespace tilewise
