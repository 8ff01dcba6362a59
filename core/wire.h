// Converts the matrix messages to core types, checking them, and back.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "core/distribution.h"
#include "core/precision.h"
#include "core/view.h"
#include "tilewise/v1/matrix.pb.h"

namespace tilewise {
namespace v1 {
class Precision;
class Rates;
}  // namespace v1

// Far above any pool's memory, and low enough that sums of byte counts cannot overflow.
inline constexpr Index kMaxExtent = Index{1} << 48;
inline constexpr int64_t kMaxMatrixBytes = int64_t{1} << 56;
inline constexpr int64_t kMaxInlineBytes = 1 << 20;
// The tile size that moves fastest.
inline constexpr int64_t kTileBytes = 2 << 20;

absl::Status CheckShape(ScalarType type, Shape shape);

absl::StatusOr<ScalarType> FromProto(v1::ElementType type);
absl::StatusOr<Order> FromProto(v1::ElementOrder order);
Rect FromProto(const v1::Rect& rect);
// The layout asked for, or the pool's choice for `shape`.
absl::StatusOr<Layout> FromProto(v1::Layout layout, Shape shape, const PoolShape& pool);
absl::StatusOr<MatrixSpec> FromProto(const v1::MatrixSpec& spec, const PoolShape& pool);
// An unknown mode becomes the nearest known one.
Precision FromProto(const v1::Precision& precision);
Rates FromProto(const v1::Rates& rates);

v1::ElementType ToProto(ScalarType type);
v1::ElementOrder ToProto(Order order);
v1::Layout ToProto(Layout layout);
v1::Rect ToProto(Rect rect);
v1::MatrixSpec ToProto(const MatrixSpec& spec);
v1::Precision ToProto(Precision precision);
v1::Rates ToProto(const Rates& rates);

uint32_t Crc32c(std::string_view data);
uint32_t Crc32c(const absl::Cord& data);

// The shape in which packed elements form a column-major matrix: row-major ones are the transpose.
constexpr Shape StoredShape(Shape shape, Order order) {
  return order == Order::kColumnMajor ? shape : Apply(Op::kTranspose, shape);
}

}  // namespace tilewise
