// Gathers a session's steps, and sends them as batches over one stream.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "client/cpp/internal/fusion.h"
#include "client/cpp/internal/handles.h"

namespace tilewise {
namespace v1 {
class RunBatchesRequest;
class RunBatchesResponse;
}  // namespace v1

namespace internal {

// A batch leaves when a caller needs one of its matrices, when it is full, or `batch_delay` after
// its first step. Thread-safe. The session owns it, so it holds no handle that owns the session.
class Recorder {
 public:
  // `stop` is the session's own. It must have been requested before Join or the destructor.
  Recorder(SessionState& session, const SessionOptions& options, std::stop_token stop);
  ~Recorder() { Join(); }
  void Join();

  // Plans the step as the service will, and returns its outputs. In `step`, an operand's id is a
  // position in `operands`. Records and returns nothing if the service should judge the step now.
  std::vector<Matrix> Record(v1::Step step, const std::vector<const Resident*>& operands);

  // Returns when each matrix that was recorded has its id or its refusal.
  void Flush();
  // Also asks for the elements of a small matrix, which come row after row if they are ready soon.
  std::optional<std::string> Fetch(const Resident& matrix);
  // Once the caller has asked to stop, has the service drop the steps whose handles have gone.
  void DropUnwantedIfStopped();

 private:
  using Outputs = std::vector<std::shared_ptr<Resident>>;

  void SendWhenDue(absl::Duration delay);
  // These need the mutex.
  std::optional<std::string> Send(const Resident* fetch = nullptr);
  absl::StatusOr<v1::RunBatchesResponse> Exchange(const v1::RunBatchesRequest& request);

  SessionState& session_;
  const std::stop_token stop_;
  const std::stop_token callers_stop_;

  // Held for the length of an exchange, so that batches keep their order.
  std::mutex mutex_;
  std::condition_variable_any began_;
  std::vector<RecordedStep> steps_;
  // For each step. An output has a handle if something else shares it.
  std::vector<Outputs> outputs_;
  // What the steps use of earlier batches and uploads, held until the service has taken it.
  std::set<uint64_t> claims_;
  std::chrono::steady_clock::time_point first_step_time_;
  size_t bytes_ = 0;
  std::atomic<int64_t> batches_ = 0;
  std::unique_ptr<Stream> stream_;

  std::thread timer_;
};

}  // namespace internal
}  // namespace tilewise
