#include "client/cpp/indexing.h"

#include "client/cpp/internal/marked.h"
#include "client/cpp/internal/step_writer.h"

namespace tilewise {
namespace {

using internal::Marked;
using internal::StepWriter;
using internal::VectorAsColumn;

absl::Status WriteSelection(StepWriter& writer, const Selection& selection, v1::Selection& field) {
  if (const auto* const list = std::get_if<Operand>(&selection)) {
    return writer.Write(*list, field.mutable_indices());
  }
  if (const auto* const slice = std::get_if<Slice>(&selection)) {
    field.mutable_slice()->set_start(slice->start);
    field.mutable_slice()->set_step(slice->step);
    field.mutable_slice()->set_count(slice->count);
  }
  return absl::OkStatus();
}

// Writes the fields that Take and Put share.
absl::Status WriteSelected(StepWriter& writer, const Operand& a, const Selected& selected,
                           auto& message) {
  message.set_pointwise(selected.pointwise);
  RETURN_IF_ERROR(writer.Write(VectorAsColumn(a), message.mutable_a()));
  RETURN_IF_ERROR(WriteSelection(writer, selected.rows, *message.mutable_rows()));
  return WriteSelection(writer, selected.cols, *message.mutable_cols());
}

Step ScanStep(const Operand& a, int axis, bool product) {
  return Marked(a.is_vector(), [=](StepWriter& writer) {
    v1::Scan& scan = *writer.step().mutable_scan();
    scan.set_axis(axis);
    scan.set_product(product);
    return writer.Write(VectorAsColumn(a), scan.mutable_a());
  });
}

}  // namespace

Step TakeStep(const Operand& a, const Selected& selected) {
  const bool all_columns = std::holds_alternative<std::monostate>(selected.cols);
  return Marked(selected.pointwise || (a.is_vector() && all_columns), [=](StepWriter& writer) {
    return WriteSelected(writer, a, selected, *writer.step().mutable_take());
  });
}

Step PutStep(const Operand& a, const Selected& selected, const Operand& values, bool accumulate) {
  // As in NumPy, a vector is a row beside a matrix.
  const bool column = selected.pointwise || a.is_vector();
  return Marked(a.is_vector(), [=](StepWriter& writer) {
    v1::Put& put = *writer.step().mutable_put();
    put.set_accumulate(accumulate);
    RETURN_IF_ERROR(WriteSelected(writer, a, selected, put));
    return writer.Write(column ? VectorAsColumn(values) : internal::VectorAsRow(values),
                        put.mutable_values());
  });
}

Step NonzeroStep(const Operand& a, Index count) {
  return Marked(true, [=](StepWriter& writer) {
    writer.step().mutable_nonzero()->set_count(count);
    return writer.Write(a, writer.step().mutable_nonzero()->mutable_a());
  });
}

Step ReshapeStep(const Operand& a, Shape shape) {
  return Step([=](StepWriter& writer) {
    v1::Reshape& reshape = *writer.step().mutable_reshape();
    reshape.set_rows(shape.rows);
    reshape.set_cols(shape.cols);
    return writer.Write(a, reshape.mutable_a());
  });
}

Step RangeStep(Index count) {
  return Marked(true, [=](StepWriter& writer) {
    writer.step().mutable_range()->set_count(count);
    return absl::OkStatus();
  });
}

Step SortStep(const Operand& a, const SortOptions& options) {
  return Marked(a.is_vector(), [=](StepWriter& writer) {
    v1::Sort& sort = *writer.step().mutable_sort();
    sort.set_axis(options.axis);
    sort.set_descending(options.descending);
    sort.set_positions(options.positions);
    return writer.Write(VectorAsColumn(a), sort.mutable_a());
  });
}

Step SearchSortedStep(const Operand& sorted, const Operand& values, Side side) {
  return Marked(values.is_vector(), [=](StepWriter& writer) {
    v1::SearchSorted& search = *writer.step().mutable_search_sorted();
    search.set_right(side == Side::kRight);
    RETURN_IF_ERROR(writer.Write(sorted, search.mutable_sorted()));
    return writer.Write(VectorAsColumn(values), search.mutable_values());
  });
}

Step CumulativeSumStep(const Operand& a, int axis) { return ScanStep(a, axis, /*product=*/false); }

Step CumulativeProductStep(const Operand& a, int axis) {
  return ScanStep(a, axis, /*product=*/true);
}

}  // namespace tilewise
