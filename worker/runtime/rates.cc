#include "worker/runtime/rates.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "core/diagnosis/sizes.h"
#include "core/status_macros.h"
#include "worker/device/tensor_kernels.h"

namespace tilewise {
namespace {

constexpr int kTurns = 6;
constexpr int64_t kMessageBytes = 2 << 20;

absl::StatusOr<double> Mean(Communicator& communicator, double value) {
  RETURN_IF_ERROR(communicator.AllReduceHost({&value, 1}, Reduction::kSum).Wait());
  return value / communicator.size();
}

// The best of a few turns, each of which ends by bringing the ranks together for the next. In so
// short a turn the slowest rank is one that was interrupted, so the mean says more.
absl::StatusOr<double> Seconds(Stream& stream, Communicator& communicator,
                               absl::FunctionRef<absl::Status()> work) {
  double best = HUGE_VAL;
  for (int turn = 0; turn < kTurns; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(work());
    RETURN_IF_ERROR(stream.Synchronize());
    const std::chrono::duration<double> mine = std::chrono::steady_clock::now() - start;
    ASSIGN_OR_RETURN(const double usual, Mean(communicator, mine.count()));
    best = std::min(best, usual);
  }
  return best;
}

}  // namespace

absl::StatusOr<Rates> MeasureRates(Device& device, Communicator& communicator,
                                   const DeviceProfile& profile, int64_t most_bytes) {
  const Index wanted = TimedOrder(profile);
  Index n = wanted;
  absl::StatusOr<Buffer> memory;
  Rates rates;
  for (;; n /= 2) {
    // Smaller products would say little of large ones.
    if (n < wanted / 4) return rates;
    if (TimedBytes(n) > most_bytes) continue;
    memory = Buffer();
    memory = device.Allocate(TimedBytes(n));
    ASSIGN_OR_RETURN(const double refused, Mean(communicator, memory.ok() ? 0 : 1));
    if (refused == 0) break;
  }
  Stream& stream = device.stream();
  const View from = memory->view(ScalarType::kFloat64, {n, 2 * n}).Cols(0, n);
  const View to = memory->view(ScalarType::kFloat64, {n, 2 * n}).Cols(n, n);
  const auto rate = [&](Index amount, const auto& queue_work) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const double seconds, Seconds(stream, communicator, [&] {
                       queue_work();
                       return absl::OkStatus();
                     }));
    return static_cast<double>(amount) / seconds;
  };
  // On a large device, one call is too short beside the wait for it.
  const auto repeated_rate = [&](Index amount, const auto& queue_work) {
    const Index repeats = profile.Tuned(1, 8);
    return rate(repeats * amount, [&] {
      for (Index i = 0; i < repeats; ++i) queue_work();
    });
  };
  const auto product_rate = [&](ScalarType type) {
    const View ones = View::Packed(from.data, type, {n, n});
    const View sums = View::Packed(to.data, type, {n, n});
    const Index k = n / 4;
    stream.Fill(1, ones);
    stream.Fill(0, sums);
    return rate(2 * n * n * k, [&] {
      stream.Gemm(Op::kNone, Op::kNone, 1, ones.Cols(0, k), ones.Rows(0, k), 1, sums);
    });
  };

  ASSIGN_OR_RETURN(rates.flops_per_second, product_rate(ScalarType::kFloat64));
  ASSIGN_OR_RETURN(rates.memory_bytes_per_second,
                   repeated_rate(2 * to.bytes(), [&] { stream.Copy(Op::kNone, from, to); }));
  ASSIGN_OR_RETURN(rates.single_flops_per_second, product_rate(ScalarType::kFloat32));
  if (profile.tensor_cores && profile.exact_products) {
    const BytePlanes bytes{reinterpret_cast<int8_t*>(from.data), n, n, 1};
    const SumPlanes sums{reinterpret_cast<int32_t*>(to.data), n, n, 1};
    ASSIGN_OR_RETURN(rates.integer_ops_per_second, repeated_rate(2 * n * n * n, [&] {
                       stream.tensor().Multiply(bytes, bytes, /*accumulate=*/false, sums);
                     }));
  }

  const int ranks = communicator.size();
  if (ranks == 1) return rates;
  const auto pass_on = [&](int64_t bytes) {
    const Send send{(communicator.rank() + 1) % ranks, from.data, bytes};
    const Receive receive{(communicator.rank() + ranks - 1) % ranks, to.data, bytes};
    return Seconds(stream, communicator,
                   [&] { return communicator.Exchange({&send, 1}, {&receive, 1}).Wait(); });
  };
  ASSIGN_OR_RETURN(rates.latency_seconds, pass_on(sizeof(double)));
  const int64_t bytes = std::min(to.bytes(), std::max(kMessageBytes, to.bytes() / 8));
  ASSIGN_OR_RETURN(const double message, pass_on(bytes));
  rates.bytes_per_second = static_cast<double>(bytes) / message;
  return rates;
}

}  // namespace tilewise
