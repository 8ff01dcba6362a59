// The service's state, and the one way to reach it. The calls that work on it are in calls/.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/auth/users.h"
#include "server/catalogue/catalogue.h"
#include "server/catalogue/sessions.h"
#include "server/jobs/scheduler.h"
#include "server/transfer/transfer.h"

namespace tilewise::server {

// A call's streams. Both return false once the stream has ended.
template <typename Message>
using Reader = absl::FunctionRef<bool(Message&)>;
template <typename Message>
using Writer = absl::FunctionRef<bool(const Message&, bool last)>;

// All that the gateway's mutex guards. Later members use earlier ones.
struct GatewayState {
  // The store is scratch if `state_folder` is empty.
  GatewayState(GatewaySync& sync, const std::string& state_folder);

  Admission admission;
  Catalogue catalogue{admission};
  Sessions sessions{FirstId()};
  StepSender sender;
  std::unique_ptr<Store> store;
  Residency residency;
  JobTable jobs{*store};
  Scheduler scheduler{catalogue, admission, residency, sender, jobs, *store};

  std::optional<PoolShape> shape;  // of the latest pool
  uint64_t epoch = 1;
  int64_t restarts = 0;
  int failed_starts = 0;  // since a pool was last ready
  std::string last_failure;
  bool stopping = false;
  bool stopped = false;
  absl::Status refusal;  // why no new work is taken
  Clock::time_point last_expiry_check = Clock::now();

  // UNAVAILABLE once the service is stopping.
  absl::Status CheckOpen() const;
  v1::Pool DescribePool() const;
  void EndSession(const std::string& owner, uint64_t id);
};

// Thread-safe. No thread holds its mutex while it moves elements or waits. Must outlive its calls
// and its pools.
class Gateway : public PoolObserver {
 public:
  // Holds the mutex, and gives the state that it guards.
  class Access {
   public:
    explicit Access(Gateway& gateway) : gateway_(gateway), lock_(gateway.sync_.mutex) {}

    GatewayState* operator->() const ABSL_NO_THREAD_SAFETY_ANALYSIS { return &gateway_.state_; }
    Lock& lock() { return lock_; }

    // For new work. Also waits for the first pool, and fails when the service stops or while the
    // pool cannot start.
    absl::Status Await(const Call& call, absl::FunctionRef<bool()> ready);
    // Waits for the accepted job that makes a pinned matrix, however many starts fail.
    absl::Status AwaitResult(const Call& call, const Matrix& matrix,
                             Clock::time_point deadline = kNever);
    // Waits until the matrices are on the ranks, and so many more bytes are free. They stay so
    // until the mutex is next released.
    absl::Status AwaitMemory(const Call& call, const std::vector<Matrix*>& matrices, int64_t bytes);
    // The call is about to `Spin`, and waits for nothing before that. So the ranks' answers need
    // not wake a thread.
    void ExpectAnswer();
    // Takes the ranks' answers on this thread, until `ready` or for a moment.
    void Spin(absl::FunctionRef<bool()> ready);
    // OK once the changes so far would survive the death of the gateway.
    absl::Status Record();
    // Takes over one pin. The result must be dropped without the mutex.
    Resident Adopt(Matrix& matrix, int upload_streams = 0);

   protected:
    Gateway& gateway_;

   private:
    Lock lock_;
    std::optional<Pool::Poller> poller_;
  };

  // Access for a call that changes something. On leaving, it acts on what has changed. The
  // session's lease does not run out meanwhile.
  class Change : public Access {
   public:
    explicit Change(Gateway& gateway, std::string owner = {}, uint64_t session_id = 0);
    ~Change();

    // The call has recorded all that it changed, so leaving writes only what `Store::MustRecord`.
    void AllowLateRecord() { late_record_ = true; }

   private:
    bool late_record_ = false;
    std::string owner_;
    uint64_t session_id_;
  };

  // Takes up what `state_folder` holds. Without one, the service is scratch.
  static absl::StatusOr<std::unique_ptr<Gateway>> Open(std::string data_root,
                                                       const std::string& state_folder);
  ~Gateway() override;

  // The part of the data root that the owner may use.
  std::string DataFolder(const std::string& owner) const;
  TransferSlots& transfer_slots() { return slots_; }

  Measurements Measure();
  // Whether a job that came now could run.
  bool ready();
  // Ends the leases and lifetimes that have run out. Call it a few times a second: a longer gap is
  // taken for a time in which the gateway was not running, which does not count against them.
  // Nor does a time without a pool, in which a load balancer may keep clients away.
  void Expire();
  // With a state directory, refuses new work and gives the accepted jobs some time to end.
  void Drain(Clock::duration timeout);
  // Fails all waits, and the jobs that no state directory keeps, and refuses new work.
  void Stop();

  void OnPoolReady(std::shared_ptr<Pool> pool) override;
  void OnPoolLost(const std::string& cause) override;
  void OnStartFailed(const std::string& cause) override;
  void OnGroupDone(const Pool& pool, int rank, internal::GroupDone done) override;
  void OnProgress(const Pool& pool, const internal::Heartbeat& beat) override;

 private:
  Gateway(std::string data_root, const std::string& state_folder);

  void Settle(bool late_record = false) ABSL_NO_THREAD_SAFETY_ANALYSIS;

  const std::string data_root_;
  TransferSlots slots_;
  std::atomic<uint64_t> changes_ = 0;  // for the threads that spin
  std::atomic<int> spinners_ = 0;
  GatewaySync sync_{.settle = [this] { Settle(); }};
  GatewayState state_ ABSL_GUARDED_BY(sync_.mutex);
};

}  // namespace tilewise::server
