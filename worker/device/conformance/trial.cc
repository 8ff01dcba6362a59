#include "worker/device/conformance/trial.h"

#include <cmath>

#include "absl/log/check.h"
#include "core/host/host_copy.h"
#include "core/status_macros.h"

namespace tilewise::conformance {
namespace {

constexpr Index kPadding = 3;
constexpr int64_t kAlignment = 256;

}  // namespace

Trial::Trial(Stream& stream, std::span<std::byte> memory, ScalarType type, int number)
    : stream_(stream), memory_(memory), type_(type), first_(number == 0), random_(number) {}

Index Trial::Size(std::string_view name) {
  return first_ ? Choose<Index>(name, {33, 67}) : Choose<Index>(name, {1, 3, 33, 64, 65, 130, 257});
}

Index Trial::Length(std::string_view name) {
  return first_ ? Size(name) : Choose<Index>(name, {1, 65, 1025, 20001});
}

View Trial::Matrix(ScalarType type, Shape shape, const Entry& entry) {
  const Shape padded{shape.rows + kPadding, shape.cols};
  std::vector<Coefficient> values(padded.elements());
  std::uniform_real_distribution<double> part(-1, 1);
  for (Index at = 0; at < padded.elements(); ++at) {
    Coefficient& value = values[at] = {part(random_), part(random_)};
    const Index i = at % padded.rows;
    if (entry && i < shape.rows) {
      value = entry(i, at / padded.rows, value);
    } else if (!IsFloating(type)) {
      value = std::floor(3 * (value.real() + 1));
    }
  }
  std::vector<std::byte> bytes(values.size() * SizeOf(type));
  HostConvert(View::Packed(values.data(), ScalarType::kComplex128, padded),
              View::Packed(bytes.data(), type, padded));
  const View whole = results_.emplace_back(Workspace(type, padded));
  stream_.CopyToDevice(bytes.data(), whole.data, whole.bytes());
  stream_.Synchronize().IgnoreError();  // Finish reports it.
  return whole.Rows(0, shape.rows);
}

View Trial::Regular(Index order) {
  return Matrix({order, order}, [=](Index i, Index j, Coefficient random) {
    return i == j ? 2 + random.real() / 2 : random / static_cast<double>(2 * order);
  });
}

View Trial::Workspace(ScalarType type, Shape shape) {
  const View view = View::Packed(memory_.data(), type, shape);
  const size_t bytes = CeilDiv(view.bytes(), kAlignment) * kAlignment;
  CHECK_LE(bytes, memory_.size()) << "a check needs more memory than it is given";
  memory_ = memory_.subspan(bytes);
  return view;
}

absl::StatusOr<std::vector<Result>> Trial::Finish() {
  std::vector<Result> results;
  for (const View& view : results_) {
    std::vector<std::byte> bytes(view.bytes());
    stream_.CopyToHost(view.data, bytes.data(), view.bytes());
    RETURN_IF_ERROR(stream_.Synchronize());
    Result& result = results.emplace_back(view.type, view.ld);
    result.values.resize(view.shape().elements());
    HostConvert(View::Packed(bytes.data(), view.type, view.shape()),
                View::Packed(result.values.data(), ScalarType::kComplex128, view.shape()));
  }
  return results;
}

}  // namespace tilewise::conformance
