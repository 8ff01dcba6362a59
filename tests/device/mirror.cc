#include "tests/device/mirror.h"

#include <cmath>
#include <random>

#include "core/host/host_copy.h"

namespace tilewise {

Mirror::Mirror(Device& device, ScalarType type, Shape shape, Index padding)
    : device_(device),
      type_(type),
      shape_(shape),
      ld_(std::max<Index>(1, shape.rows + padding)),
      values_(ld_ * shape.cols),
      buffer_(device.Allocate(ld_ * shape.cols * SizeOf(type)).value()) {
  static std::minstd_rand random(1);
  const auto quarter = [] { return (static_cast<int>(random() % 17) - 8) / 4.0; };
  for (Coefficient& value : values_) value = For(type, {quarter(), quarter()});
}

Coefficient Mirror::At(Op op, Index row, Index col) {
  if (op == Op::kNone) return (*this)(row, col);
  return op == Op::kAdjoint ? std::conj((*this)(col, row)) : (*this)(col, row);
}

void Mirror::Set(Coefficient value) {
  for (Index j = 0; j < shape_.cols; ++j) std::fill_n(&(*this)(0, j), shape_.rows, value);
}

View Mirror::Host(std::vector<Coefficient>& values) const {
  return View::Packed(values.data(), ScalarType::kComplex128, {ld_, shape_.cols});
}

View Mirror::Upload() {
  std::vector<std::byte> bytes(buffer_.size());
  HostConvert(Host(values_), View::Packed(bytes.data(), type_, {ld_, shape_.cols}));
  device_.stream().CopyToDevice(bytes.data(), buffer_.data(), buffer_.size());
  EXPECT_EQ(device_.stream().Synchronize(), absl::OkStatus());
  return {buffer_.data(), type_, shape_.rows, shape_.cols, ld_};
}

testing::AssertionResult Mirror::Matches(double tolerance) {
  std::vector<std::byte> bytes(buffer_.size());
  device_.stream().CopyToHost(buffer_.data(), bytes.data(), buffer_.size());
  const absl::Status status = device_.stream().Synchronize();
  if (!status.ok()) return testing::AssertionFailure() << status;
  std::vector<Coefficient> actual(values_.size());
  HostConvert(View::Packed(bytes.data(), type_, {ld_, shape_.cols}), Host(actual));
  const auto near = [&](double x, double y) {
    return x == y || std::abs(x - y) <= tolerance || (std::isnan(x) && std::isnan(y));
  };
  for (Index i = 0; i < std::ssize(actual); ++i) {
    const Coefficient expected = For(type_, values_[i]);
    if (near(actual[i].real(), expected.real()) && near(actual[i].imag(), expected.imag()))
      continue;
    return testing::AssertionFailure()
           << "element (" << i % ld_ << ", " << i / ld_ << ") of a " << ToString(shape_) << " "
           << Name(type_) << " matrix is " << actual[i] << ", not " << expected;
  }
  return testing::AssertionSuccess();
}

}  // namespace tilewise
