#include "core/wire.h"

#include <crc32c/crc32c.h>

#include "absl/strings/str_cat.h"
#include "core/cyclic/history.h"
#include "core/status_macros.h"
#include "tilewise/v1/pool.pb.h"
#include "tilewise/v1/precision.pb.h"

namespace tilewise {
namespace {

// The messages list each enum's values in core's order, after UNSPECIFIED.
template <typename To, typename From>
To Shift(From value, int by) {
  return static_cast<To>(static_cast<int>(value) + by);
}

absl::Status Unknown(std::string_view what, int value) {
  return absl::InvalidArgumentError(absl::StrCat(value, " is not a known ", what));
}

}  // namespace

absl::Status CheckShape(ScalarType type, Shape shape) {
  if (shape.rows < 0 || shape.cols < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the size ", ToString(shape), " is negative; sizes must be 0 or more"));
  }
  if (shape.rows > kMaxExtent || shape.cols > kMaxExtent ||
      (shape.rows > 0 && shape.cols > kMaxMatrixBytes / SizeOf(type) / shape.rows)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the size of a ", ToString(shape), " ", Name(type),
                     " matrix overflows; the limits are 2^48 rows or columns and 2^56 bytes"));
  }
  return absl::OkStatus();
}

absl::StatusOr<ScalarType> FromProto(v1::ElementType type) {
  if (type == v1::ELEMENT_TYPE_UNSPECIFIED) {
    return absl::InvalidArgumentError("the element type is missing; give one, such as float64");
  }
  if (!v1::ElementType_IsValid(type)) return Unknown("element type", type);
  return Shift<ScalarType>(type, -1);
}

absl::StatusOr<Order> FromProto(v1::ElementOrder order) {
  if (!v1::ElementOrder_IsValid(order)) return Unknown("element order", order);
  return order == v1::ELEMENT_ORDER_COLUMN_MAJOR ? Order::kColumnMajor : Order::kRowMajor;
}

Rect FromProto(const v1::Rect& rect) { return {rect.row(), rect.col(), rect.rows(), rect.cols()}; }

absl::StatusOr<Layout> FromProto(v1::Layout layout, Shape shape, const PoolShape& pool) {
  if (!v1::Layout_IsValid(layout)) return Unknown("layout", layout);
  return layout == v1::LAYOUT_UNSPECIFIED ? pool.ChooseLayout(shape) : Shift<Layout>(layout, -1);
}

absl::StatusOr<MatrixSpec> FromProto(const v1::MatrixSpec& spec, const PoolShape& pool) {
  const Shape shape{spec.rows(), spec.cols()};
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(spec.type()));
  RETURN_IF_ERROR(CheckShape(type, shape));
  ASSIGN_OR_RETURN(const Layout layout, FromProto(spec.layout(), shape, pool));
  if (spec.history_slots() == 0) return MatrixSpec{type, shape, layout};
  if (spec.history_slots() < 0 || spec.history_slots() > kMaxHistorySlots) {
    return absl::InvalidArgumentError(absl::StrCat("a history keeps 1 to ", kMaxHistorySlots,
                                                   " pairs, not ", spec.history_slots()));
  }
  if (shape.elements() * SizeOf(type) > kMaxMatrixBytes / (2 * spec.history_slots())) {
    return absl::InvalidArgumentError(
        absl::StrCat("the size of a history of ", spec.history_slots(), " pairs of ",
                     ToString(shape), " ", Name(type), " overflows; the limit is 2^56 bytes"));
  }
  return MatrixSpec{type, shape, layout, spec.history_slots()};
}

v1::ElementType ToProto(ScalarType type) { return Shift<v1::ElementType>(type, 1); }

v1::ElementOrder ToProto(Order order) {
  return order == Order::kColumnMajor ? v1::ELEMENT_ORDER_COLUMN_MAJOR
                                      : v1::ELEMENT_ORDER_ROW_MAJOR;
}

v1::Layout ToProto(Layout layout) { return Shift<v1::Layout>(layout, 1); }

v1::Rect ToProto(Rect rect) {
  v1::Rect message;
  message.set_row(rect.row);
  message.set_col(rect.col);
  message.set_rows(rect.rows);
  message.set_cols(rect.cols);
  return message;
}

v1::MatrixSpec ToProto(const MatrixSpec& spec) {
  v1::MatrixSpec message;
  message.set_type(ToProto(spec.type));
  message.set_rows(spec.shape.rows);
  message.set_cols(spec.shape.cols);
  message.set_layout(ToProto(spec.layout));
  message.set_history_slots(spec.history_slots);
  return message;
}

Precision FromProto(const v1::Precision& precision) {
  const int mode =
      std::clamp<int>(precision.mode(), v1::PRECISION_MODE_NATIVE, v1::PRECISION_MODE_TF32);
  return {static_cast<Precision::Mode>(mode - 1), precision.bits()};
}

v1::Precision ToProto(Precision precision) {
  v1::Precision message;
  message.set_mode(static_cast<v1::PrecisionMode>(static_cast<int>(precision.mode) + 1));
  message.set_bits(precision.bits);
  return message;
}

Rates FromProto(const v1::Rates& rates) {
  return {rates.latency_seconds(),         rates.bytes_per_second(),
          rates.flops_per_second(),        rates.memory_bytes_per_second(),
          rates.single_flops_per_second(), rates.integer_ops_per_second()};
}

v1::Rates ToProto(const Rates& rates) {
  v1::Rates message;
  message.set_latency_seconds(rates.latency_seconds);
  message.set_bytes_per_second(rates.bytes_per_second);
  message.set_flops_per_second(rates.flops_per_second);
  message.set_memory_bytes_per_second(rates.memory_bytes_per_second);
  message.set_single_flops_per_second(rates.single_flops_per_second);
  message.set_integer_ops_per_second(rates.integer_ops_per_second);
  return message;
}

// Conda's Abseil is built without the processor's CRC instruction, which this library uses.
uint32_t Crc32c(std::string_view data) { return crc32c::Crc32c(data.data(), data.size()); }

uint32_t Crc32c(const absl::Cord& data) {
  uint32_t crc = 0;
  for (const std::string_view chunk : data.Chunks()) {
    crc = crc32c::Extend(crc, reinterpret_cast<const uint8_t*>(chunk.data()), chunk.size());
  }
  return crc;
}

}  // namespace tilewise
