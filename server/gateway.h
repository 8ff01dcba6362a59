// The service without gRPC: a method for each call of tilewise/v1/service.proto.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/admission.h"
#include "server/catalogue.h"
#include "server/scheduler.h"
#include "server/sessions.h"
#include "server/transfer.h"
#include "server/users.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

class Store;

// A call sees only what its user owns.
//
// Thread-safe. One mutex guards the catalogue, sessions, admission and scheduler; no thread holds
// it while it moves elements or waits. Must outlive its calls and its pools.
class Gateway : public PoolObserver {
 public:
  // Both return false once the stream has ended.
  template <typename Message>
  using Reader = absl::FunctionRef<bool(Message&)>;
  template <typename Message>
  using Writer = absl::FunctionRef<bool(const Message&, bool last)>;

  explicit Gateway(std::string data_root);
  ~Gateway() override;

  // gateway_store.cc
  // Keeps matrices, jobs and sessions in `folder`, and takes up those that it has. Call it first.
  absl::Status OpenStore(const std::string& folder);
  // With a state directory, refuses new work and gives the accepted jobs some time to end.
  void Drain(Clock::duration timeout);

  // gateway.cc
  absl::StatusOr<v1::Session> OpenSession(const v1::OpenSessionRequest& request, UserCall& call);
  absl::StatusOr<v1::Session> RenewSession(const v1::RenewSessionRequest& request, UserCall& call);
  absl::Status CloseSession(const v1::CloseSessionRequest& request, UserCall& call);
  absl::StatusOr<v1::LoadNpy> InspectFiles(const v1::InspectFilesRequest& request, UserCall& call);
  v1::Pool GetPool(UserCall& call);
  Measurements Measure();
  // Whether a job that came now could run.
  bool ready();
  // Ends the leases and lifetimes that have run out. Call it a few times a second: a longer gap is
  // taken for a time in which the gateway was not running, which does not count against them.
  void Expire();
  // Fails all waits, and the jobs that no state directory keeps, and refuses new work.
  void Stop();

  void OnPoolReady(std::shared_ptr<Pool> pool) override;
  void OnPoolLost(const std::string& cause) override;
  void OnPoolUnavailable(const std::string& cause) override;
  void OnStepDone(const Pool& pool, int rank, internal::StepDone done) override;
  void OnProgress(const Pool& pool, uint64_t sequence, double progress) override;

  // gateway_matrices.cc
  absl::StatusOr<v1::Matrix> CreateMatrix(const v1::CreateMatrixRequest& request, UserCall& call);
  absl::StatusOr<v1::UploadTilesResponse> UploadTiles(Reader<internal::SharedUpload> read,
                                                      UserCall& call);
  absl::StatusOr<v1::GetMissingTilesResponse> GetMissingTiles(
      const v1::GetMissingTilesRequest& request, UserCall& call);
  absl::StatusOr<v1::Matrix> CommitMatrix(const v1::CommitMatrixRequest& request, UserCall& call);
  absl::Status DownloadTiles(const v1::DownloadTilesRequest& request,
                             Writer<internal::SharedDownload> write, UserCall& call);

  // gateway_names.cc
  absl::StatusOr<v1::Matrix> GetMatrix(const v1::GetMatrixRequest& request, UserCall& call);
  absl::StatusOr<v1::ListMatricesResponse> ListMatrices(const v1::ListMatricesRequest& request,
                                                        UserCall& call);
  absl::StatusOr<v1::Matrix> PersistMatrix(const v1::PersistMatrixRequest& request, UserCall& call);
  absl::Status DeleteMatrix(const v1::DeleteMatrixRequest& request, UserCall& call);

  // gateway_jobs.cc
  absl::StatusOr<v1::PlanResponse> Plan(const v1::PlanRequest& request, UserCall& call);
  absl::StatusOr<v1::Job> Submit(const v1::SubmitRequest& request, UserCall& call);
  absl::Status Run(const v1::RunRequest& request, Writer<v1::RunResponse> write, UserCall& call);
  absl::StatusOr<v1::Job> GetJob(const v1::GetJobRequest& request, UserCall& call);
  absl::StatusOr<v1::ListJobsResponse> ListJobs(const v1::ListJobsRequest& request, UserCall& call);
  absl::StatusOr<v1::Job> WaitJob(const v1::WaitJobRequest& request, UserCall& call);
  absl::StatusOr<v1::Job> CancelJob(const v1::CancelJobRequest& request, UserCall& call);
  absl::StatusOr<v1::Trace> GetTrace(const v1::GetTraceRequest& request, UserCall& call);

 private:
  // The mutex, for a call that changes something. On leaving, it acts on what has changed.
  class Change {
   public:
    explicit Change(Gateway& gateway, std::string owner = {}, uint64_t session_id = 0);
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;
    ~Change();

    Lock lock;

   private:
    Gateway& gateway_;
    std::string owner_;
    uint64_t session_id_;
  };
  struct Accepted {
    uint64_t id = 0;
    std::shared_ptr<Job> job;  // null if an earlier request with the same id made the job
  };
  struct Finished {
    v1::Job status;
    std::vector<JobResult> results;
    std::vector<std::optional<Resident>> residents;  // for each result that is not inline
  };
  struct UploadTarget {
    Resident matrix;
    std::shared_ptr<Upload> upload;
  };

  // These need the mutex.
  void Settle();
  v1::Pool DescribePool() const;
  void EndSession(const std::string& owner, uint64_t id);
  // Also waits for the first pool, and fails when the service stops or the pool is gone for good.
  absl::Status AwaitChange(Lock& lock, const Call& call, absl::FunctionRef<bool()> ready);
  // Takes over one pin. The result must be dropped without the mutex.
  Resident Adopt(Matrix& matrix, int upload_streams = 0);
  UploadTarget AdoptUpload(Matrix& matrix);
  // The latest pool, with what its matrices take now.
  PoolShape LoadedPool() const;
  absl::StatusOr<JobPlan> PlanToFit(const v1::SubmitRequest& request, JobMode mode,
                                    const std::string& owner);
  absl::StatusOr<Accepted> Accept(const v1::SubmitRequest& request, const RequestReading& reading,
                                  JobMode mode, v1::ElementOrder order, Lock& lock,
                                  const UserCall& call);
  // Gives the request's name to a copy of the matrix. Unlocks meanwhile.
  absl::StatusOr<v1::Matrix> PersistCopy(Lock& lock, const Matrix& matrix,
                                         const v1::PersistMatrixRequest& request,
                                         const UserCall& call);
  // The bytes per rank that the owner's quota counts.
  int64_t QuotaUsed(const std::string& owner) const;
  // RESOURCE_EXHAUSTED unless the bytes fit in the user's quota beside all of those.
  absl::Status CheckQuota(const User& user, int64_t bytes, std::string_view what) const;
  // The same, after waiting for the user's work in progress to give its memory back.
  absl::Status AwaitQuota(Lock& lock, const UserCall& call, uint64_t session_id, int64_t bytes,
                          std::string_view what, Clock::time_point deadline = kNever);
  absl::Status Follow(Job& job, Writer<v1::RunResponse> write, Lock& lock, const UserCall& call);
  absl::Status CheckOpen() const;
  // OK once the changes so far would survive the death of the gateway.
  absl::Status Recorded();
  // The same for a power cut, if the matrix is durable and named. Unlocks meanwhile.
  absl::Status RecordName(Lock& lock, const Matrix& matrix);
  // Makes a pinned matrix durable, and syncs its file if it has its elements. Unlocks meanwhile.
  absl::Status SaveForName(Lock& lock, Matrix& matrix, const Call& call);
  absl::StatusOr<UploadTarget> CreateStored(Matrix created, bool scratch);
  // A pinned matrix that has had its elements is on the ranks when this returns OK.
  absl::Status AwaitResident(Lock& lock, Matrix& matrix, const Call& call);

  // These take it.
  absl::StatusOr<Resident> Regain(const Resident& lost, const Call& call);
  // `ReadTiles` that goes on after the loss of the pool, unless the generation has changed.
  absl::Status SendTiles(Resident matrix, Rect window, Order order, Call& call, SharedTile& tile,
                         std::optional<uint64_t> generation,
                         absl::FunctionRef<bool(uint64_t generation)> send);
  absl::StatusOr<UploadTarget> Reserve(const v1::CreateMatrixRequest& request, UserCall& call);
  absl::StatusOr<UploadTarget> OpenUpload(const std::string& owner, uint64_t id);
  absl::StatusOr<Resident> OpenDownload(const v1::DownloadTilesRequest& request,
                                        v1::Matrix& description, UserCall& call);
  absl::Status RunToEnd(const v1::RunRequest& request, Writer<v1::RunResponse> write,
                        UserCall& call, Finished& finished);

  // The part of the data root that the owner may use.
  std::string DataFolder(const std::string& owner) const;

  const std::string data_root_;
  TransferSlots slots_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Admission admission_;
  Catalogue catalogue_{admission_};
  Sessions sessions_{FirstId()};
  Scheduler scheduler_{catalogue_, admission_};
  std::optional<PoolShape> shape_;  // of the latest pool
  Clock::time_point last_expiry_check_ = Clock::now();
  uint64_t epoch_ = 1;
  int64_t restarts_ = 0;
  bool stopping_ = false;
  absl::Status refusal_;          // why no work is taken
  std::unique_ptr<Store> store_;  // null without a state directory
};

}  // namespace tilewise::server
