// Decides which matrices are in the ranks' memory: has the store bring back those that are needed,
// and spill those that have been idle longest.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "server/catalogue/catalogue.h"
#include "server/pool/step_sender.h"
#include "server/store/store.h"

namespace tilewise::server {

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
  Residency(GatewaySync& sync, Catalogue& catalogue, StepSender& sender, Store& store);
  ~Residency() { Stop(); }
  // Ends the thread.
  void Stop();

  // In bytes per rank.
  void set_limit(int64_t bytes) { limit_ = bytes; }
  int64_t used() const { return catalogue_.bytes_in_memory() + claimed_; }
  bool Fits(int64_t bytes) const { return used() + bytes <= limit_; }
  // RESOURCE_EXHAUSTED if the bytes would not fit on an empty rank.
  absl::Status Check(int64_t bytes, std::string_view what) const;

  std::shared_ptr<Claim> Ask(std::vector<Matrix*> matrices, int64_t bytes);
  // Passes some of a granted claim's bytes to a matrix that the ranks are about to make.
  void AddOutput(Claim& claim, Matrix& output);
  void Drop(Claim& claim);

  // UNAVAILABLE once the pool is lost, or the gateway stops.
  absl::Status CheckPool(const std::shared_ptr<Pool>& pool) const;

  // The rest is for `Store::Recompute`, on this class's thread.
  static Claim Pin(std::vector<Matrix*> matrices, int64_t bytes = 0);
  // Grants a claim whose matrices are on the ranks or in files.
  absl::Status Fill(Lock& lock, Claim& claim);
  // Runs steps that are part of no job. Fails if any does.
  absl::StatusOr<internal::GroupDone> Run(Lock& lock, const internal::GroupCommand& command);

 private:
  void Work();
  void Grant(Claim& claim);
  // The matrix that has been idle longest, or null. `in_use` tells whether others are busy.
  Matrix* ChooseVictim(bool needs_file, bool& in_use);

  // These unlock while they wait, and fail once `pool_` is lost.
  absl::Status MakeRoom(Lock& lock);
  absl::Status Spill(Lock& lock, Matrix& matrix);

  GatewaySync& sync_;
  Catalogue& catalogue_;
  StepSender& sender_;
  Store& store_;
  int64_t limit_ = 0;
  int64_t claimed_ = 0;  // by granted claims, beside their matrices
  std::deque<std::shared_ptr<Claim>> waiting_;
  std::shared_ptr<Pool> pool_;  // that the first waiting claim is being served on
  std::condition_variable asked_;
  bool stopping_ = false;
  std::thread thread_;
};

// Why a matrix that is neither on the ranks nor in a file cannot be had.
absl::Status Lost(const Matrix& matrix);

}  // namespace tilewise::server
