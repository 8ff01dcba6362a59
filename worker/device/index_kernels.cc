#include "worker/device/index_kernels.h"

#include <vector>

#include "core/indexing/sort_bytes.h"

namespace tilewise {
namespace {

using indexing::Chosen;
using indexing::Selection;

// The memory from an input's first element to its last, which RunOnHost can move.
struct Span {
  Span(const Strided& strided, Shape shape) : input(strided) {
    const Index last = (shape.rows - 1) * input.row_step + (shape.cols - 1) * input.col_step;
    view = ConstView::Packed(input.data, input.type, {shape.empty() ? 0 : last + 1, 1});
  }
  explicit Span(const Selection& selection)
      : Span({reinterpret_cast<const std::byte*>(selection.list), ScalarType::kInt64,
              selection.step},
             {selection.list ? selection.count : 0, 1}) {}

  Strided moved() const {
    return {view.data, input.type, input.row_step, input.col_step, input.conjugate};
  }
  Selection moved(Selection selection) const {
    selection.list = view.as<int64_t>();
    return selection;
  }

  Strided input;
  ConstView view;
};

}  // namespace

void IndexKernels::Enumerate(const Selection& slice, const GlobalIndices& indices, View to) {
  stream_.RunOnHost({}, {&to},
                    [&](Stream& host) { host.indexing().Enumerate(slice, indices, to); });
}

void IndexKernels::FindOutside(const Selection& list, View first) {
  Span span(list);
  stream_.RunOnHost({&span.view}, {&first},
                    [&](Stream& host) { host.indexing().FindOutside(span.moved(list), first); });
}

void IndexKernels::Locate(const Selection& selection, const Axis& axis, View owners, View locals) {
  Span span(selection);
  stream_.RunOnHost({&span.view}, {&owners, &locals}, [&](Stream& host) {
    host.indexing().Locate(span.moved(selection), axis, owners, locals);
  });
}

void IndexKernels::Gather(const Strided& from, const Chosen& chosen, View to) {
  Span source(from, {chosen.rows.size, chosen.cols.size});
  Span rows(chosen.rows);
  Span cols(chosen.cols);
  stream_.RunOnHost({&source.view, &rows.view, &cols.view}, {&to}, [&](Stream& host) {
    host.indexing().Gather(
        source.moved(), {rows.moved(chosen.rows), cols.moved(chosen.cols), chosen.pointwise}, to);
  });
}

void IndexKernels::Scatter(const Strided& values, const Chosen& chosen, bool accumulate, View to,
                           View) {
  Span source(values, chosen.shape());
  Span rows(chosen.rows);
  Span cols(chosen.cols);
  stream_.RunOnHost({&source.view, &rows.view, &cols.view}, {&to}, [&](Stream& host) {
    host.indexing().Scatter(source.moved(),
                            {rows.moved(chosen.rows), cols.moved(chosen.cols), chosen.pointwise},
                            accumulate, to, {});
  });
}

void IndexKernels::FindNonzero(ConstView from, Index first, View positions, View count, View) {
  stream_.RunOnHost({&from}, {&positions, &count}, [&](Stream& host) {
    host.indexing().FindNonzero(from, first, positions, count, {});
  });
}

void IndexKernels::Sort(const indexing::Sorting& how, const Strided& from, View values,
                        View positions, View) {
  const Shape shape = values.empty() ? positions.shape() : values.shape();
  Span source(from, shape);
  stream_.RunOnHost({&source.view}, {&values, &positions}, [&](Stream& host) {
    std::vector<std::byte> work(indexing::SortBytes(shape.elements()));
    host.indexing().Sort(how, source.moved(), values, positions,
                         View::Packed(work.data(), ScalarType::kBool, {std::ssize(work), 1}));
  });
}

void IndexKernels::Search(const indexing::Searching& how, const Strided& sorted, Index length,
                          const Strided& values, View to) {
  Span among(sorted, {length, 1});
  Span sought(values, to.shape());
  stream_.RunOnHost({&among.view, &sought.view}, {&to}, [&](Stream& host) {
    host.indexing().Search(how, among.moved(), length, sought.moved(), to);
  });
}

void IndexKernels::Scan(const indexing::Scanning& how, const Strided& from, ConstView before,
                        View to, View) {
  Span source(from, to.shape());
  stream_.RunOnHost({&source.view, &before}, {&to}, [&](Stream& host) {
    host.indexing().Scan(how, source.moved(), before, to, {});
  });
}

}  // namespace tilewise
