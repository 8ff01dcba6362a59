#include "client/cpp/host_matrix.h"

#include "absl/strings/str_cat.h"
#include "core/host/host_copy.h"

namespace tilewise {
namespace {

template <typename Byte>
bool HasContiguousColumns(BasicHostView<Byte> view) {
  return view.row_stride == 1 || view.shape.rows == 1;
}

template <typename Byte>
BasicView<Byte> AsColumns(BasicHostView<Byte> view) {
  return {view.data, view.type, view.shape.rows, view.shape.cols, view.col_stride};
}

template <Stored From, Stored To>
void CopyOneByOne(HostView from, MutableHostView to) {
  for (Index j = 0; j < to.shape.cols; ++j) {
    for (Index i = 0; i < to.shape.rows; ++i) {
      if constexpr (std::is_same_v<From, To>) {
        to.at<To>(i, j) = from.at<From>(i, j);
      } else {
        to.at<To>(i, j) = ConvertElement<To>(from.at<From>(i, j));
      }
    }
  }
}

}  // namespace

void CopyElements(HostView from, MutableHostView to) {
  if (to.shape.empty()) return;
  if (to.order() == Order::kRowMajor) {
    from = from.Transposed();
    to = to.Transposed();
  }
  const bool same_type_into_columns = from.type == to.type && HasContiguousColumns(to);
  if (same_type_into_columns && HasContiguousColumns(from)) {
    HostCopy(Op::kNone, AsColumns(from), AsColumns(to));
  } else if (same_type_into_columns && from.col_stride == 1) {
    HostCopy(Op::kTranspose, AsColumns(from.Transposed()), AsColumns(to));
  } else {
    DispatchStored(from.type, [&]<Stored From>() {
      DispatchStored(to.type, [&]<Stored To>() { CopyOneByOne<From, To>(from, to); });
    });
  }
}

absl::StatusOr<HostMatrix> HostMatrix::Zeros(ScalarType type, Shape shape, Order order) {
  Index elements = 0;
  if (shape.rows < 0 || shape.cols < 0 ||
      __builtin_mul_overflow(shape.rows, shape.cols, &elements)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the size ", ToString(shape), " is negative or overflows"));
  }
  void* const data = std::calloc(std::max<Index>(1, elements), SizeOf(type));
  if (data == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a ", ToString(shape), " ", Name(type),
                     " matrix does not fit in this process; download a window or save to a file"));
  }
  return HostMatrix(MutableHostView::Packed(data, type, shape, order));
}

}  // namespace tilewise
