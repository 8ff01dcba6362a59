// The kernels that choose, move and order elements.
#include "core/indexing/sort_bytes.h"
#include "worker/device/index_kernels.h"
#include "worker/device/sycl/launch.h"

namespace tilewise::on_sycl {
namespace {

using indexing::Chosen;
using indexing::Reading;
using indexing::Selection;
using indexing::SortKey;
using indexing::Writing;

// A stable sort of each column of key(i, j), in the SortBytes at `work`. Returns the rows in their
// new order, as a packed matrix. Each pass merges pairs of runs: an element's place is its own
// count of predecessors plus the other run's, which it finds by bisection.
const Index* SortRows(SyclStream& stream, Shape shape, std::byte* work, auto key) {
  auto* const keys = reinterpret_cast<SortKey*>(work);
  auto* from = reinterpret_cast<Index*>(keys + shape.elements());
  Index* to = from + shape.elements();
  ForEach(stream, shape, [=](Index i, Index j) {
    keys[i + j * shape.rows] = key(i, j);
    from[i + j * shape.rows] = i;
  });
  for (Index run = 1; run < shape.rows; run *= 2, std::swap(from, to)) {
    ForEach(stream, shape, [=](Index i, Index j) {
      const Index column = j * shape.rows;
      const auto key_at = [&](Index place) { return keys[column + from[column + place]]; };
      const bool second = (i & run) != 0;
      const Index other = (i & -run) ^ run;
      const SortKey mine = key_at(i);
      Index before = 0;
      for (Index left = std::min(run, shape.rows - other); left > 0; left /= 2) {
        const SortKey middle = key_at(other + before + left / 2);
        if (second ? !(mine < middle) : middle < mine) before += left - left / 2;
      }
      to[column + (i & ~run) + before] = from[column + i];
    });
  }
  return from;
}

// The entries along one axis of a scatter, in an order in which those with one target are
// neighbours.
struct Entries {
  Index operator[](Index place) const { return order == nullptr ? place : order[place]; }
  // A list of points has both of its indices here.
  Index Target(Index entry) const { return down(entry) + across(entry) * down.size; }
  bool Repeats(Index place) const {
    return place > 0 && Target((*this)[place]) == Target((*this)[place - 1]);
  }
  // Of the neighbours that begin at `place`.
  Index End(Index place) const {
    for (++place; place < down.count && Repeats(place);) ++place;
    return place;
  }

  Selection down;
  Selection across = {.step = 0};
  const Index* order = nullptr;
};

// Calls emit(i, j, total) with the running totals of term(i, j) down each column, which goes on
// from `before` unless that is null. Columns are cut into pieces of `piece` rows, and `totals` has
// room for all but the last of each.
template <typename Total>
void ScanColumns(SyclStream& stream, Shape shape, Index piece, const Total* before, Total* totals,
                 auto term, auto join, auto emit) {
  const Index cuts = CeilDiv(shape.rows, piece) - 1;
  ForEach(stream, {cuts, shape.cols}, [=](Index p, Index j) {
    Total total = term(p * piece, j);
    for (Index i = p * piece + 1; i < (p + 1) * piece; ++i) total = join(total, term(i, j));
    totals[p + j * cuts] = total;
  });
  ForEach(stream, {cuts > 0 ? shape.cols : 0, 1}, [=](Index j, Index) {
    Total* const mine = totals + j * cuts;
    if (before != nullptr) mine[0] = join(before[j], mine[0]);
    for (Index p = 1; p < cuts; ++p) mine[p] = join(mine[p - 1], mine[p]);
  });
  ForEach(stream, {cuts + 1, shape.cols}, [=](Index p, Index j) {
    const Index top = p * piece;
    Total total = term(top, j);
    if (p > 0 || before != nullptr)
      total = join(p > 0 ? totals[p - 1 + j * cuts] : before[j], total);
    emit(top, j, total);
    for (Index i = top + 1; i < std::min(top + piece, shape.rows); ++i) {
      total = join(total, term(i, j));
      emit(i, j, total);
    }
  });
}

// Neither a piece nor the list of their totals is long.
Index PieceLength(Index length) {
  return std::max<Index>(256, static_cast<Index>(std::sqrt(static_cast<double>(length))));
}

class SyclIndexing final : public IndexKernels {
 public:
  explicit SyclIndexing(SyclStream& stream) : IndexKernels(stream), stream_(stream) {}

  void Enumerate(const Selection& slice, const GlobalIndices& indices, View to) override {
    ForEach(stream_, to.shape(), [=](Index i, Index) { At<int64_t>(to, i) = slice(indices(i)); });
  }

  // Without a sign, −1 is the largest number.
  void FindOutside(const Selection& list, View first) override {
    stream_.Memset(first.data, 0xFF, first.bytes());
    ForEach(stream_, {list.count, 1}, [=](Index i, Index) {
      if (list(i) < 0 || list(i) >= list.size)
        Atomic<uint64_t>(At<uint64_t>(first, 0)).fetch_min(i);
    });
  }

  void Locate(const Selection& selection, const Axis& axis, View owners, View locals) override {
    const auto dealing = indexing::Dealing::Of(axis);
    ForEach(stream_, owners.shape(), [=](Index i, Index) {
      dealing.Locate(selection(i), At<int64_t>(owners, i), At<int64_t>(locals, i));
    });
  }

  void Gather(const Strided& from, const Chosen& chosen, View to) override {
    ForEach(stream_, to.shape(), [=](Index i, Index j) {
      const Index row = chosen.rows(i);
      const Index col = chosen.cols(chosen.pointwise ? i : j);
      WithElement(to.type, [&]<typename E>(E) { At<E>(to, i, j) = Reading<E>(from)(row, col); });
    });
  }

  // The item of the first entry with some target does the work of all that have it.
  void Scatter(const Strided& values, const Chosen& chosen, bool accumulate, View to,
               View work) override {
    auto group = [&, room = work.data](Entries entries, bool listed) mutable {
      if (!listed || work.empty()) return entries;
      entries.order = SortRows(stream_, {entries.down.count, 1}, room, [=](Index i, Index) {
        return SortKey{static_cast<uint64_t>(entries.Target(i)), 0};
      });
      room += indexing::SortBytes(entries.down.count);
      return entries;
    };
    const Entries rows = chosen.pointwise ? group({chosen.rows, chosen.cols}, true)
                                          : group({chosen.rows}, chosen.rows.list != nullptr);
    const Entries cols = chosen.pointwise ? Entries{Selection::All(1)}
                                          : group({chosen.cols}, chosen.cols.list != nullptr);
    ForEach(stream_, chosen.shape(), [=](Index top, Index left) {
      if (rows.Repeats(top) || cols.Repeats(left)) return;
      const Index bottom = rows.End(top);
      const Index right = cols.End(left);
      const Index row = chosen.rows(rows[top]);
      const Index col = chosen.cols(chosen.pointwise ? rows[top] : cols[left]);
      WithElement(to.type, [&]<typename E>(E) {
        const auto source = Reading<E>(values);
        E value = accumulate ? At<E>(to, row, col) : source(rows[bottom - 1], cols[right - 1]);
        for (Index j = left; accumulate && j < right; ++j) {
          for (Index i = top; i < bottom; ++i)
            value = indexing::Plus(value, source(rows[i], cols[j]));
        }
        At<E>(to, row, col) = value;
      });
    });
  }

  void FindNonzero(ConstView from, Index first, View positions, View count, View work) override {
    const auto counts = [=](Index i, Index) {
      return WithElement(from.type, [&]<typename E>(E) -> int64_t {
        return element::Convert<Bool>(At<E>(from, i));
      });
    };
    ScanColumns<int64_t>(stream_, from.shape(), PieceLength(from.rows), nullptr, work.as<int64_t>(),
                         counts, std::plus<>(), [=](Index i, Index, int64_t found) {
                           if (counts(i, 0) != 0) At<int64_t>(positions, found - 1) = first + i;
                           if (i + 1 == from.rows) At<int64_t>(count, 0) = found;
                         });
  }

  void Sort(const indexing::Sorting& how, const Strided& from, View values, View positions,
            View work) override {
    const Shape shape = indexing::ShapeOf(values.empty() ? positions : values, how.lines);
    const Index* const order = SortRows(stream_, shape, work.data, [=](Index i, Index j) {
      return WithElement(from.type, [&]<typename E>(E) {
        return indexing::KeyOf(Reading<E>(from, how.lines)(i, j), how.descending);
      });
    });
    ForEach(stream_, shape, [=](Index i, Index j) {
      const Index source = order[i + j * shape.rows];
      if (!positions.empty()) Writing<int64_t>(positions, how.lines).at(i, j) = how.first + source;
      if (values.empty()) return;
      WithElement(from.type, [&]<typename E>(E) {
        Writing<E>(values, how.lines).at(i, j) = Reading<E>(from, how.lines)(source, j);
      });
    });
  }

  void Search(const indexing::Searching& how, const Strided& sorted, Index length,
              const Strided& values, View to) override {
    ForEach(stream_, to.shape(), [=](Index i, Index j) {
      At<int64_t>(to, i, j) = WithElement(values.type, [&]<typename E>(E) {
        return indexing::PlaceAmong(how, Reading<E>(sorted), length, Reading<E>(values)(i, j));
      });
    });
  }

  void Scan(const indexing::Scanning& how, const Strided& from, ConstView before, View to,
            View work) override {
    const Shape shape = indexing::ShapeOf(to, how.lines);
    // The product of a piece may overflow where no running product does.
    const Index piece = how.product && IsFloating(to.type) ? shape.rows : PieceLength(shape.rows);
    WithElement(from.type, [&]<typename E>(E) {
      using Total = decltype(indexing::Term(E{}));
      const auto terms = Reading<E>(from, how.lines);
      const auto totals = Writing<Total>(to, how.lines);
      ScanColumns<Total>(
          stream_, shape, piece, before.empty() ? nullptr : &At<Total>(before, 0),
          reinterpret_cast<Total*>(work.data),
          [=](Index i, Index j) { return indexing::Term(terms(i, j)); },
          [=](Total a, Total b) { return how.product ? a * b : a + b; },
          [=](Index i, Index j, Total total) { totals.at(i, j) = total; });
    });
  }

 private:
  SyclStream& stream_;
};

}  // namespace

std::unique_ptr<IndexKernels> NewIndexing(SyclStream& stream) {
  return std::make_unique<SyclIndexing>(stream);
}

}  // namespace tilewise::on_sycl
