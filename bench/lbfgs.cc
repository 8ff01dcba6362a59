// Times each cyclic routine on the GPU, from the call until the host knows that it has ended.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "worker/backend.h"
#include "worker/device/cyclic.h"

namespace tilewise {
namespace {

constexpr Index kSlots = 64;
constexpr int kSamples = 501;
constexpr const char* kNames[] = {"axpby", "dmv", "dsv", "trsv", "gemv", "hemv"};

// For each call, when the host waits after every `batch` of them.
absl::StatusOr<double> MedianSeconds(Stream& stream, const CyclicCall& call, int batch = 1) {
  std::vector<double> seconds(kSamples);
  for (double& sample : seconds) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < batch; ++i) stream.cyclic().Apply(call);
    RETURN_IF_ERROR(stream.Synchronize());
    sample = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  return seconds[kSamples / 2] / batch;
}

absl::Status Measure() {
  ASSIGN_OR_RETURN(const auto backend, Backend::Start());
  ASSIGN_OR_RETURN(const auto device, backend->OpenDevice({.kind = DeviceKind::kCuda}));
  const Shape shape{kSlots, kSlots + 3};
  ASSIGN_OR_RETURN(const Buffer block, device->Allocate(shape.elements() * sizeof(double)));
  ASSIGN_OR_RETURN(const Buffer verdict, device->AllocatePinned(sizeof(Index)));
  const View all = block.view(ScalarType::kFloat64, shape);
  Stream& stream = device->stream();
  stream.Fill(0.01, all);
  stream.Fill(3, {all.data, all.type, 1, kSlots, kSlots + 1});  // the diagonal

  for (int number = 0; const char* name : kNames) {
    const auto routine = static_cast<CyclicRoutine>(number++);
    CyclicCall call{.routine = routine,
                    .ring = {kSlots, 40, 40 + kSlots},
                    .a = all.Cols(0, TakesMatrix(routine) ? kSlots : 1),
                    .x = all.Cols(kSlots, 1),
                    .beta = Divides(routine) ? 0 : 0.5,
                    .y = all.Cols(kSlots + 1, 1),
                    .result = all.Cols(kSlots + 2, 1)};
    if (Divides(routine)) call.zero_pivot = reinterpret_cast<Index*>(verdict.data());
    ASSIGN_OR_RETURN(const double plain, MedianSeconds(stream, call));
    call.adjoint = true;
    ASSIGN_OR_RETURN(const double adjoint, MedianSeconds(stream, call));
    ASSIGN_OR_RETURN(const double queued, MedianSeconds(stream, call, 50));
    absl::PrintF("{\"routine\": \"%s\", \"slots\": %d, \"seconds\": %g, \"queued\": %g}\n", name,
                 kSlots, std::max(plain, adjoint), queued);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tilewise

int main() {
  const absl::Status status = tilewise::Measure();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
