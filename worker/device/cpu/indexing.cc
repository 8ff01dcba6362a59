// IndexKernels on the CPU.
#include <algorithm>

#include "worker/device/cpu/families.h"
#include "worker/device/cpu/indexing_gather.h"
#include "worker/device/cpu/indexing_sort.h"
#include "worker/device/cpu/share_work.h"
#include "worker/device/index_kernels.h"
#include "worker/device/index_math.h"

namespace tilewise {
namespace indexing {
namespace {

template <typename E>
void ScatterColumns(Array<const E> values, const Chosen& chosen, Array<E> to, auto update) {
  const Selection rows = chosen.rows;
  const Selection cols = chosen.cols;
  const Shape shape = chosen.shape();
  if (chosen.pointwise) {
    for (Index i = 0; i < shape.rows; ++i) update(to.at(rows(i), cols(i)), values(i));
    return;
  }
  // Columns that may repeat stay in one thread, and so in their order.
  const bool distinct = cols.list == nullptr && cols.step != 0;
  ShareWork(shape.cols, distinct ? shape.elements() : 0, [=](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      E* const column = &to.at(0, cols(j));
      for (Index i = 0; i < shape.rows; ++i) update(column[rows(i)], values(i, j));
    }
  });
}

// `from` and `to` have the lines as their columns.
template <typename E, typename Total>
void ScanLines(Shape shape, Array<const E> from, const Total* before, Array<Total> to, auto join) {
  // Lines that lie side by side in memory advance together.
  const Index together = to.down == 1 ? 1 : 1024;
  ShareWork(shape.cols, shape.elements(), [=](Index begin, Index end) {
    for (Index first = begin; first < end; first += together) {
      const Index last = std::min(end, first + together);
      for (Index j = first; j < last; ++j) {
        to.at(0, j) = before ? join(before[j], Term(from(0, j))) : Term(from(0, j));
      }
      if (together == 1) {
        Total total = to.at(0, first);
        for (Index i = 1; i < shape.rows; ++i) {
          to.at(i, first) = total = join(total, Term(from(i, first)));
        }
        continue;
      }
      for (Index i = 1; i < shape.rows; ++i) {
        for (Index j = first; j < last; ++j) to.at(i, j) = join(to.at(i - 1, j), Term(from(i, j)));
      }
    }
  });
}

class CpuIndexing final : public IndexKernels {
 public:
  using IndexKernels::IndexKernels;

  void Enumerate(const Selection& slice, const GlobalIndices& indices, View to) override {
    ShareWork(to.rows, to.rows, [=](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) to.as<int64_t>()[i] = slice(indices(i));
    });
  }

  void FindOutside(const Selection& list, View first) override {
    const auto inside = [list](Index i) { return list(i) >= 0 && list(i) < list.size; };
    Index i = 0;
    while (i < list.count && inside(i)) ++i;
    *first.as<int64_t>() = i < list.count ? i : -1;
  }

  void Locate(const Selection& selection, const Axis& axis, View owners, View locals) override {
    const Dealing dealing = Dealing::Of(axis);
    ShareWork(owners.rows, owners.rows, [=](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        dealing.Locate(selection(i), owners.as<int64_t>()[i], locals.as<int64_t>()[i]);
      }
    });
  }

  void Gather(const Strided& from, const Chosen& chosen, View to) override {
    GatherOnCpu(from, chosen, to);
    if (from.conjugate) stream().Conjugate(to);
  }

  void Scatter(const Strided& values, const Chosen& chosen, bool accumulate, View to,
               View) override {
    WithElement(to.type, [&]<typename E>(E) {
      if (accumulate) {
        ScatterColumns(Reading<E>(values), chosen, Writing<E>(to),
                       [](E& x, E value) { x = Plus(x, value); });
      } else {
        ScatterColumns(Reading<E>(values), chosen, Writing<E>(to),
                       [](E& x, E value) { x = value; });
      }
    });
  }

  void FindNonzero(ConstView from, Index first, View positions, View count, View) override {
    WithElement(from.type, [=]<typename E>(E) {
      const E* const elements = reinterpret_cast<const E*>(from.data);
      Index found = 0;
      // Writing always spares a branch that no processor could predict.
      for (Index i = 0; i < from.rows; ++i) {
        positions.as<int64_t>()[found] = first + i;
        found += element::Convert<Bool>(elements[i]);
      }
      *count.as<int64_t>() = found;
    });
  }

  void Sort(const Sorting& how, const Strided& from, View values, View positions,
            View work) override {
    SortOnCpu(how, from, values, positions, work);
  }

  void Search(const Searching& how, const Strided& sorted, Index length, const Strided& values,
              View to) override {
    WithElement(values.type, [&]<typename E>(E) {
      const Array<const E> among = Reading<E>(sorted);
      const Array<const E> sought = Reading<E>(values);
      const Array<int64_t> places = Writing<int64_t>(to);
      ShareColumns(to.shape(), [&](Index j, Index first, Index rows) {
        for (Index i = first; i < first + rows; ++i) {
          places.at(i, j) = PlaceAmong(how, among, length, sought(i, j));
        }
      });
    });
  }

  void Scan(const Scanning& how, const Strided& from, ConstView before, View to, View) override {
    WithElement(from.type, [&]<typename E>(E) {
      using Total = decltype(Term(E{}));
      const auto scan = [&](auto join) {
        ScanLines(ShapeOf(to, how.lines), Reading<E>(from, how.lines),
                  before.empty() ? nullptr : reinterpret_cast<const Total*>(before.data),
                  Writing<Total>(to, how.lines), join);
      };
      if (how.product) return scan([](Total a, Total b) { return a * b; });
      scan([](Total a, Total b) { return a + b; });
    });
  }
};

}  // namespace
}  // namespace indexing

std::unique_ptr<IndexKernels> NewCpuIndexing(Stream& stream) {
  return std::make_unique<indexing::CpuIndexing>(stream);
}

}  // namespace tilewise
