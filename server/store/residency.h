// Decides which matrices are on the ranks: brings back those that are needed, from their files or
// by running their steps again, and spills those that have been idle longest to their files.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "server/scheduler.h"
#include "server/store/lineage.h"
#include "server/transfer.h"

namespace tilewise::server {

// The parts of the gateway that the store works on. `mutex` guards them, and the store as well.
struct GatewayParts {
  std::mutex& mutex;
  std::condition_variable& changed;
  Catalogue& catalogue;
  Admission& admission;
  Scheduler& scheduler;
  // Acts on what has changed, and journals it.
  std::function<void()> settle;
};

// A request to have some matrices on the ranks, and some more bytes free on each, all at once.
struct Claim {
  std::vector<Matrix*> matrices;  // pinned, and once granted safe from spilling
  int64_t bytes = 0;
  bool sent = false;           // its step is on the ranks
  std::shared_ptr<Pool> pool;  // set when it is granted; it is void once that pool is lost
  absl::Status error;
  bool dropped = false;

  bool answered() const { return pool || !error.ok(); }
};

// A claim that cannot be granted at once waits for this class's thread, which serves one at a time.
// Nothing holds memory while it waits for more, so claims cannot deadlock. Every method but
// `Stop` needs the gateway's mutex.
class Residency {
 public:
  Residency(const GatewayParts& parts, Lineage& lineage, std::string folder);
  ~Residency() { Stop(); }
  // Ends the thread.
  void Stop();

  std::shared_ptr<Claim> Ask(std::vector<Matrix*> matrices, int64_t bytes);
  // Passes some of a granted claim's bytes to a matrix that the ranks are about to make.
  void AddOutput(Claim& claim, Matrix& output);
  void Drop(Claim& claim);
  // RESOURCE_EXHAUSTED if the bytes would not fit on an empty rank.
  absl::Status Check(int64_t bytes, std::string_view what) const;
  bool Fits(int64_t bytes) const;
  void Touch(Matrix& matrix);
  void Forget(const Matrix& matrix);

  // Gives a matrix of a granted claim its file, unless it has one. Unlocks meanwhile.
  absl::Status Save(Lock& lock, Matrix& matrix, const std::shared_ptr<Pool>& pool, bool write_back);

 private:
  void Work();
  void Grant(Claim& claim);
  Claim Pin(std::vector<Matrix*> matrices, int64_t bytes = 0);

  // These unlock while they wait, and fail once `pool_` is lost.
  absl::Status Recompute(Lock& lock, const std::vector<Matrix*>& matrices);
  absl::Status Replay(Lock& lock, Recipe& recipe);
  absl::Status Fill(Lock& lock, Claim& claim);
  absl::Status RepeatPushes(Lock& lock, Matrix& history);
  absl::Status MakeRoom(Lock& lock);
  absl::Status Spill(Lock& lock, Matrix& matrix);
  absl::Status Load(Lock& lock, Matrix& matrix);
  absl::StatusOr<internal::StepDone> Run(Lock& lock, internal::RunStep command);
  absl::Status AwaitFrees(Lock& lock);
  absl::Status CheckPool(const std::shared_ptr<Pool>& pool) const;

  const GatewayParts& parts_;
  Lineage& lineage_;
  const std::string folder_;
  TransferSlots slots_;
  // From `last_use` to ids, some of which have moved on since.
  std::map<uint64_t, uint64_t> by_use_;
  uint64_t uses_ = 0;
  std::deque<std::shared_ptr<Claim>> waiting_;
  std::shared_ptr<Pool> pool_;  // that the first waiting claim is being served on
  std::condition_variable asked_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tilewise::server
