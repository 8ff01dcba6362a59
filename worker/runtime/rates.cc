#include "worker/runtime/rates.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "core/status_macros.h"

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

absl::StatusOr<Rates> MeasureRates(Device& device, Communicator& communicator) {
  const Index n = device.host_accessible() ? 1024 : 6144;
  const Index k = n / 4;
  const Shape both{n, 2 * n};
  const absl::StatusOr<Buffer> memory =
      device.Allocate(both.elements() * SizeOf(ScalarType::kFloat64));
  ASSIGN_OR_RETURN(const double refused, Mean(communicator, memory.ok() ? 0 : 1));
  Rates rates;
  if (refused != 0) return rates;
  Stream& stream = device.stream();
  const View from = memory->view(ScalarType::kFloat64, both).Cols(0, n);
  const View to = memory->view(ScalarType::kFloat64, both).Cols(n, n);
  stream.Fill(1, from);

  ASSIGN_OR_RETURN(const double copy, Seconds(stream, communicator, [&] {
                     stream.Copy(Op::kNone, from, to);
                     return absl::OkStatus();
                   }));
  rates.memory_bytes_per_second = 2 * static_cast<double>(to.bytes()) / copy;
  ASSIGN_OR_RETURN(const double product, Seconds(stream, communicator, [&] {
                     stream.Gemm(Op::kNone, Op::kNone, 1, from.Cols(0, k), from.Rows(0, k), 1, to);
                     return absl::OkStatus();
                   }));
  rates.flops_per_second = 2 * static_cast<double>(n * n * k) / product;

  const int ranks = communicator.size();
  if (ranks == 1) return rates;
  const auto pass_on = [&](int64_t bytes) {
    const Send send{(communicator.rank() + 1) % ranks, from.data, bytes};
    const Receive receive{(communicator.rank() + ranks - 1) % ranks, to.data, bytes};
    return Seconds(stream, communicator,
                   [&] { return communicator.Exchange({&send, 1}, {&receive, 1}).Wait(); });
  };
  ASSIGN_OR_RETURN(rates.latency_seconds, pass_on(sizeof(double)));
  const int64_t bytes = std::max(kMessageBytes, to.bytes() / 8);
  ASSIGN_OR_RETURN(const double message, pass_on(bytes));
  rates.bytes_per_second = static_cast<double>(bytes) / message;
  return rates;
}

}  // namespace tilewise
