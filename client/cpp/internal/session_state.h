// What all the handles of one session share.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cpp/internal/local_channels.h"
#include "client/cpp/internal/local_pool.h"
#include "client/cpp/internal/process.h"
#include "client/cpp/internal/transport.h"
#include "client/cpp/options.h"
#include "core/status_macros.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::internal {

template <typename Message>
absl::StatusOr<Message> Parse(const absl::Cord& bytes) {
  Message message;
  if (message.ParseFromString(bytes)) return message;
  return absl::InternalError(absl::StrCat("the server sent a malformed ", message.GetTypeName()));
}

// 128 random bits, in hexadecimal.
std::string NewRequestId();

// Says what to check if the first call to an address has found no service.
absl::Status ExplainFirstCall(const std::string& address, const absl::Status& status);

class Recorder;

// Owns the connections, the recorded steps, the thread that renews the lease, and any private pool.
// Thread-safe. In a forked child every call fails, no lock is taken, and it is never destroyed.
class SessionState : public std::enable_shared_from_this<SessionState> {
 public:
  static absl::StatusOr<std::shared_ptr<SessionState>> Open(const std::string& address,
                                                            const SessionOptions& options,
                                                            std::unique_ptr<LocalPool> pool);
  ~SessionState();
  void Close();

  uint64_t id() const { return id_; }
  const std::string& address() const { return address_; }
  Recorder& recorder() { return *recorder_; }
  bool scratch() const { return scratch_; }
  std::optional<Precision> precision() const { return precision_; }
  // The service has a state directory.
  bool durable() const { return durable_; }
  // How many connections a transfer of `bytes` should use.
  int ConnectionsFor(int64_t bytes) const;

  template <typename Response, typename Request>
  absl::StatusOr<Response> Call(std::string_view method, const Request& request) {
    RETURN_IF_ERROR(CheckProcess());
    ASSIGN_OR_RETURN(const absl::Cord response,
                     transport_->Call(method, request.SerializeAsCord(), {stop_.get_token()}));
    return Parse<Response>(response);
  }
  // For a call that is harmless to repeat: makes it again if the connection breaks.
  template <typename Response, typename Request>
  absl::StatusOr<Response> CallPatiently(std::string_view method, const Request& request) {
    for (int failures = 1;; ++failures) {
      absl::StatusOr<Response> response = Call<Response>(method, request);
      if (!absl::IsUnavailable(response.status()) || !PauseBeforeRetry(failures)) return response;
    }
  }
  std::unique_ptr<Stream> OpenStream(std::string_view method, int connection = 0);
  LocalChannels& local_channels() { return local_channels_; }
  // A brief attempt that is made even after a stop request.
  void CleanUp(std::string_view method, const absl::Cord& request);
  void CancelJobIfStopped(uint64_t job_id);

  // Sleeps before another try, for longer after each of the `failures` in a row. False when it is
  // time to give up, after about five seconds in all, or a minute if the service is durable.
  bool PauseBeforeRetry(int failures);

  // Counts the users of an id, which is a matrix's or a hold's, and releases it after the last.
  void Hold(uint64_t matrix_id);
  void Drop(uint64_t matrix_id);
  // Drops the id only for its last user, who must then release it.
  bool DropIfLast(uint64_t matrix_id);
  // Queues an id for the next job, or for the renewal that follows shortly.
  void Release(uint64_t matrix_id);
  // Returns when the service has all that was recorded, and has freed all that was released.
  absl::Status FlushReleased();

  // The job's request will not be sent again, so the service may forget its id. The next job says
  // so, or else Close.
  void Settle(uint64_t job_id);

  // A job without steps. The ids of the dropped matrices and settled jobs ride along.
  v1::SubmitRequest NewJob();
  // Queues those ids again, after the job's request has failed.
  void TakeBack(const v1::SubmitRequest& job);

  bool reports_progress() const { return progress_ != nullptr; }
  void Report(const Progress& progress);

 private:
  SessionState(std::string address, const Endpoint& endpoint, const SessionOptions& options);

  absl::StatusOr<v1::Session> OpenSession(const SessionOptions& options);
  void KeepAlive(absl::Duration lease);
  std::vector<uint64_t> DrainReleased();
  std::vector<uint64_t> TakeSettled();
  absl::Status Renew(bool even_if_nothing_is_released);

  const std::string address_;
  const int connections_;
  const std::optional<absl::Duration> job_timeout_;
  const bool scratch_;
  const std::optional<Precision> precision_;
  const std::function<void(Progress)> progress_;
  std::unique_ptr<LocalPool> pool_;
  const std::unique_ptr<Transport> transport_;
  uint64_t id_ = 0;
  bool durable_ = false;

  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_callers_stop_;
  LocalChannels local_channels_;
  std::once_flag closed_;
  std::mutex progress_mutex_;
  // Held for the length of a renewal.
  std::mutex renew_mutex_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::unordered_map<uint64_t, int> holders_;
  std::vector<uint64_t> released_;
  std::vector<uint64_t> settled_;

  std::thread keep_alive_;
  std::unique_ptr<Recorder> recorder_;
};

// Adds up the elements that the threads of one transfer have moved. Thread-safe.
class ProgressMeter {
 public:
  ProgressMeter(SessionState& session, Progress::Phase phase, Index elements)
      : session_(session), phase_(phase), total_(elements) {}

  void Add(Index elements) {
    if (!session_.reports_progress() || total_ == 0) return;
    const std::scoped_lock lock(mutex_);
    done_ = std::min(total_, done_ + elements);  // a download may start again
    session_.Report({phase_, static_cast<double>(done_) / static_cast<double>(total_)});
  }

 private:
  SessionState& session_;
  const Progress::Phase phase_;
  const Index total_;
  std::mutex mutex_;
  Index done_ = 0;
};

}  // namespace tilewise::internal
