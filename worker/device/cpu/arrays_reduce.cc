// Every reduction is one vector loop: a column of tallies takes in a few columns of terms. A single
// long line is folded so that it too has many tallies. Terms that are computed come in blocks that
// stay in the cache.
#include "worker/device/cpu/arrays_reduce.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "worker/device/cpu/interpreter.h"
#include "worker/device/cpu/share_work.h"
#include "worker/device/cpu/vector_loops.h"
#include "worker/device/tallies.h"

namespace tilewise {
namespace {

// The most rows that are tallied at once.
constexpr Index kBatch = 2048;
constexpr Index kBlockElements = 4 * kBatch;
// Fewer tallies than this would wait for one another's additions.
constexpr Index kFoldedRows = 32;

// Each row is a line.
template <typename E>
struct Terms {
  Terms Cols(Index first, Index count) const { return {data + first * ld, ld, rows, count}; }
  Terms Row(Index row) const { return {data + row, ld, 1, cols}; }

  const E* data;
  Index ld;
  Index rows;
  Index cols;
};

template <int kCols, typename Tally, typename E>
void AddColumns(Terms<E> terms, Tally* __restrict tallies) {
  for (Index i = 0; i < terms.rows; ++i) {
    Tally tally = tallies[i];
    for (int j = 0; j < kCols; ++j) tally.Add(terms.data[i + j * terms.ld]);
    tallies[i] = tally;
  }
}

// Adds four columns of kFoldedRows, and asks for the terms at `next`.
template <typename Tally, typename E>
void AddBlock(Terms<E> block, Terms<E> next, Tally* tallies) {
  for (int j = 0; j < 4; ++j) {
    for (Index i = 0; i < kFoldedRows; i += kCacheLine / sizeof(E)) {
      PrefetchToL2(next.data + i + j * next.ld);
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
    return {terms.data + i + j * terms.ld, quarter * terms.ld, terms.rows - i, 4};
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
  Tally tally = Tally::Empty();
  for (Index j = 0; j < terms.cols; ++j) tally.Add(terms.data[row + j * terms.ld]);
  return tally;
}

// `tallies` has room for the rows, and for 2·kFoldedRows.
template <typename Tally, typename E>
void TallyRows(Terms<E> terms, Tally* tallies) {
  const Index rows = terms.rows;
  const bool folds = rows < kFoldedRows && terms.ld == rows;
  const Index folded = folds ? CeilDiv(kFoldedRows, rows) : 1;
  const Index tall = folded * rows;
  const Index taken = terms.cols / folded * folded;
  std::fill_n(tallies, tall, Tally::Empty());
  const Terms<E> whole{terms.data, folded * terms.ld, tall, taken / folded};
  WithWideVectors([whole, tallies] { AddAll(whole, tallies); });
  if (!folds) return;
  for (Index i = 0; i < rows; ++i) {
    Tally tally = TallyRow<Tally>(terms.Cols(taken, terms.cols - taken), i);
    for (Index k = i; k < tall; k += rows) tally.Merge(tallies[k]);
    tallies[i] = tally;
  }
}

template <typename Tally, typename E>
Tally TallyLine(Terms<E> line) {
  if (line.cols < 2 * kFoldedRows) return TallyRow<Tally>(line, 0);
  Tally tallies[2 * kFoldedRows];
  TallyRows(line, tallies);
  return tallies[0];
}

// Keeps the totals of a few lines, and adds blocks of their terms.
template <Measure kMeasure, typename E>
class Totals {
 public:
  explicit Totals(Index lines) : totals_(lines, Total::Empty()) {}

  // The blocks of a line come in order.
  void Add(Lines lines, ConstView block, Index first_line, Index first_term) {
    const auto* const data = reinterpret_cast<const E*>(block.data);
    if (lines == Lines::kColumns) {
      for (Index j = 0; j < block.cols; ++j) {
        const Terms<E> line{data + j * block.ld, 1, 1, block.rows};
        Merge(TallyLine<Tally>(line), line, first_term, totals_[first_line + j]);
      }
      return;
    }
    const Terms<E> terms{data, block.ld, block.rows, block.cols};
    Tally tallies[kBatch];
    TallyRows(terms, tallies);
    for (Index i = 0; i < terms.rows; ++i) {
      Merge(tallies[i], terms.Row(i), first_term, totals_[first_line + i]);
    }
  }

  // Hands over the totals, and starts again.
  void Write(const element::Results& results, Index first_line, Index lines, Index slice) {
    for (Index i = 0; i < lines; ++i) {
      results.Set(first_line + i, slice, std::exchange(totals_[i], Total::Empty()));
    }
  }

 private:
  using Total = element::TallyFor<kMeasure, E>;
  static constexpr bool kCareful = std::is_same_v<Total, element::CarefulNorm<E>>;
  static constexpr bool kSearches = FindsPosition(kMeasure) && element::kIsReal<E>;
  static constexpr Measure kBest = kMeasure == Measure::kArgMax ? Measure::kMax : Measure::kMin;
  // A faster tally of a block shows whether the block must be read again: plain squares show
  // whether they were in range, and the best term whether its position is wanted.
  using Tally = std::conditional_t<kCareful || kSearches,
                                   element::Tally<kSearches ? kBest : kMeasure, E>, Total>;

  static void Merge(Tally tally, Terms<E> line, [[maybe_unused]] Index first_term, Total& total) {
    if constexpr (kSearches) {
      const int64_t rank = Total::RankOf(tally.value);
      if (rank <= total.rank && total.position != Total::kNowhere) return;
      Index j = 0;
      while (line.data[j * line.ld] != tally.value && !element::IsNan(line.data[j * line.ld])) ++j;
      total = {rank, first_term + j};
    } else if constexpr (!kCareful) {
      total.Merge(tally);
    } else if (tally.value < 0x1p-800 || tally.value > 0x1p800) {
      total.Merge(TallyLine<Total>(line));
    } else {
      total.sums.middle += tally.value;
    }
  }

  std::vector<Total> totals_;
};

// Hands out the terms in a region: where they lie if they are stored, and otherwise in blocks.
// Terms that are `read_twice` always come in blocks.
class Blocks {
 public:
  Blocks(const Elements& terms, bool read_twice)
      : terms_(terms), input_(terms.slots[0]), read_twice_(read_twice) {
    const bool stored = terms.program->copies() && !input_.conjugate &&
                        (input_.row_step == 1 || terms.shape.rows == 1) &&
                        (input_.col_step > 0 || terms.shape.cols == 1);
    if (stored || terms.shape.empty()) return;
    interpreter_.emplace(terms, /*streamed=*/false);
    buffer_ = std::make_unique_for_overwrite<element::Wide[]>(
        std::min(kBlockElements, terms.shape.elements()));
  }

  void ForEach(Rect region, absl::FunctionRef<void(Rect, ConstView)> visit) {
    if (region.empty()) return;
    if (!interpreter_ && !read_twice_) return visit(region, InPlace(region));
    const Index rows = std::min(region.rows, kBlockElements);
    const Index cols = kBlockElements / rows;
    for (Index j = 0; j < region.cols; j += cols) {
      for (Index i = 0; i < region.rows; i += rows) {
        const Rect rect = Intersect({region.row + i, region.col + j, rows, cols}, region);
        visit(rect, interpreter_ ? Compute(rect) : InPlace(rect));
      }
    }
  }

 private:
  ConstView InPlace(Rect rect) const {
    return {input_.From(rect.row, rect.col).data, input_.type, rect.rows, rect.cols,
            input_.col_step};
  }

  ConstView Compute(Rect rect) {
    const View block = View::Packed(buffer_.get(), terms_.program->type(), rect.shape());
    interpreter_->Run(rect, block);
    return block;
  }

  const Elements& terms_;
  const Strided& input_;
  const bool read_twice_;
  std::optional<Interpreter> interpreter_;
  std::unique_ptr<element::Wide[]> buffer_;
};

template <Measure kMeasure, typename E>
void ReduceAs(LineReduction how, const Elements& terms, View to) {
  const bool by_rows = how.lines == Lines::kRows;
  const Index length = by_rows ? terms.shape.cols : terms.shape.rows;
  const Index share = CeilDiv(length, to.cols);
  const Index batch = std::min(
      to.rows, by_rows ? kBatch : std::clamp<Index>(kBlockElements / (share + 1), 1, kBatch));
  const Index tasks = CeilDiv(to.rows, batch) * to.cols;
  ShareWork(tasks, terms.shape.elements(), [&](Index begin, Index end) {
    const element::Results results(to, how);
    Totals<kMeasure, E> totals(batch);
    Blocks blocks(terms, /*read_twice=*/FindsPosition(kMeasure));
    for (Index task = begin; task < end; ++task) {
      const Index slice = task % to.cols;
      const Index line = task / to.cols * batch;
      const Index lines = std::min(batch, to.rows - line);
      const Index first = std::min(slice * share, length);
      const Index count = std::min(share, length - first);
      blocks.ForEach(by_rows ? Rect{line, first, lines, count} : Rect{first, line, count, lines},
                     [&](Rect rect, ConstView block) {
                       totals.Add(how.lines, block, (by_rows ? rect.row : rect.col) - line,
                                  by_rows ? rect.col : rect.row);
                     });
      totals.Write(results, line, lines, slice);
    }
  });
}

}  // namespace

void ReduceOnCpu(LineReduction how, const Elements& terms, View to) {
  element::DispatchTally(how.measure, terms.program->type(), [&]<Measure kMeasure, typename E>() {
    ReduceAs<kMeasure, E>(how, terms, to);
  });
}

}  // namespace tilewise
