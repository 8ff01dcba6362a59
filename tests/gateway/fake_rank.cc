#include "tests/gateway/fake_rank.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "core/link/link.h"
#include "core/plan/plan.h"
#include "gtest/gtest.h"
#include "server/base/fields.h"

namespace tilewise::server {

std::string Elements(double value, Index rows) {
  const std::vector<double> column(rows, value);
  return {reinterpret_cast<const char*>(column.data()), column.size() * sizeof value};
}

template <typename Message>
class FakeRank::Inbox : public Outlet<Message> {
 public:
  Inbox(FakeRank& rank, int stream) : rank_(rank), stream_(stream) {}

  void Send(Message message) override {
    const std::lock_guard lock(rank_.mutex_);
    rank_.Take(std::move(message), stream_);
    rank_.changed_.notify_one();
  }
  void Close(const absl::Status&) override {}

 private:
  FakeRank& rank_;
  const int stream_;
};

FakeRank::FakeRank(PoolObserver& observer, uint64_t epoch, int64_t memory_bytes)
    : observer_(observer),
      memory_bytes_(memory_bytes),
      pool_(std::make_shared<Pool>(PoolOptions{}, epoch, observer)) {
  EXPECT_TRUE(
      pool_->AttachControl(0, std::make_shared<Inbox<internal::ControlResponse>>(*this, 0)).ok());
  internal::ControlRequest message;
  internal::Hello& hello = *message.mutable_hello();
  hello.set_version(kVersion);
  hello.set_world_size(1);
  hello.mutable_rank()->set_device("cpu");
  hello.mutable_profile()->set_lanes(1);
  hello.mutable_profile()->set_exact_products(true);
  hello.mutable_rank()->set_memory_limit_bytes(memory_bytes);
  pool_->OnControl(0, message);
  message.mutable_ready();
  pool_->OnControl(0, message);
  for (int stream = 0; !pool_->ready(); ++stream) {
    EXPECT_TRUE(
        pool_->AttachData(0, std::make_shared<Inbox<internal::DataResponse>>(*this, stream)).ok());
  }
  thread_ = std::thread(&FakeRank::Work, this);
  observer_.OnPoolReady(pool_);
}

FakeRank::~FakeRank() {
  pool_->Lose("a planted fault");
  observer_.OnPoolLost(*pool_->loss());
  pool_->Close(absl::AbortedError(*pool_->loss()));
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void FakeRank::Pause(bool paused) {
  const std::lock_guard lock(mutex_);
  paused_ = paused;
  changed_.notify_one();
}

bool FakeRank::IsEmpty() {
  const std::lock_guard lock(mutex_);
  return shards_.empty() && groups_.empty();
}

void FakeRank::Take(const internal::ControlResponse& message, int) {
  if (message.has_run_group()) {
    groups_.emplace_back().first = message.run_group().sequence();
    EXPECT_TRUE(groups_.back().second.ParseFromString(message.run_group().command()));
  }
  if (message.has_cancel_group()) cancelled_.insert(message.cancel_group().sequence());
  for (const uint64_t id : message.free().ids()) {
    for (auto& [sequence, group] : groups_) {
      for (internal::StepCommand& waiting : *group.mutable_steps()) {
        for (const v1::Operand* operand : MutableOperands(*waiting.mutable_step())) {
          EXPECT_NE(operand->id(), id) << "an operand was freed before its step had answered";
        }
      }
    }
    shards_.erase(id);
  }
}

void FakeRank::Take(internal::DataResponse command, int stream) {
  transfers_.emplace_back(stream, std::move(command));
}

void FakeRank::Keep(uint64_t id, Shard shard, int64_t workspace_bytes) {
  int64_t used = shard.bytes + workspace_bytes;
  for (const auto& [other, held] : shards_) used += other == id ? 0 : held.bytes;
  for (const auto& [step, held] : temporaries_) used += held.bytes;
  EXPECT_LE(used, memory_bytes_) << "the rank's memory is overfilled";
  if (id != 0) shards_[id] = std::move(shard);
}

internal::DataRequest FakeRank::Carry(const internal::DataResponse& command) {
  internal::DataRequest answer;
  const auto shard = shards_.find(command.matrix_id());
  if (command.has_allocate()) {
    Keep(command.matrix_id(), {command.allocate().rows() * int64_t{sizeof(double)}, NAN}, 0);
  } else if (shard == shards_.end()) {
    ADD_FAILURE() << "a transfer names matrix " << command.matrix_id() << ", which is not there";
    answer.mutable_error()->set_code(static_cast<int>(absl::StatusCode::kInternal));
  } else if (command.has_put()) {
    std::memcpy(&shard->second.value, std::string(command.data()).data(), sizeof(double));
  } else {
    answer.set_data(Elements(shard->second.value, command.get().local().rows()));
  }
  return answer;
}

absl::StatusOr<FakeRank::Shard> FakeRank::Compute(const internal::StepCommand& command) {
  v1::Step step = command.step();
  Shard made{command.plan().output_bytes_per_rank()};
  Shard* history = nullptr;
  for (const v1::Operand* operand : MutableOperands(step)) {
    if (operand->has_step_output()) {
      const auto input = temporaries_.find(operand->step_output().step());
      if (input == temporaries_.end()) return absl::AbortedError("an operand was never made");
      made.value += input->second.value;
    }
    if (!operand->has_id()) continue;
    const auto input = shards_.find(operand->id());
    if (input == shards_.end()) return absl::AbortedError("an operand was never made");
    if (input->second.slots > 0) history = &input->second;
    made.value += input->second.value;
  }
  if (step.combine().has_gamma()) return absl::InvalidArgumentError("a planted failure");
  if (step.has_fill()) made.value = step.fill().value().real();
  made.slots = step.lbfgs_create().slots();
  if (history == nullptr) return made;
  if (step.has_lbfgs_apply()) {
    made.value += std::reduce(history->pairs.begin(), history->pairs.end());
    return made;
  }
  if (command.has_history_version()) history->version = command.history_version();
  if (history->version == step.lbfgs_push().expected_version() + 1) return made;  // a repeat
  if (history->version != step.lbfgs_push().expected_version()) {
    return absl::FailedPreconditionError("the history is at another version");
  }
  ++history->version;
  history->pairs.push_back(shards_.at(step.lbfgs_push().step().id()).value);
  if (history->pairs.size() > history->slots) history->pairs.pop_front();
  return made;
}

internal::ControlRequest FakeRank::Run(uint64_t sequence, const internal::GroupCommand& group) {
  internal::ControlRequest answer;
  answer.mutable_group_done()->set_sequence(sequence);
  // A real rank too may hear of a cancellation in time, halfway or not at all.
  const uint64_t stop_at = cancelled_.erase(sequence) > 0 ? sequence % 3 : group.steps_size();
  for (int position = 0; position < group.steps_size(); ++position) {
    std::erase_if(temporaries_,
                  [&](const auto& held) { return group.steps(held.first).last_use() < position; });
    const internal::StepCommand& command = group.steps(position);
    internal::StepDone& done = *answer.mutable_group_done()->add_steps();
    if (command.step().operation_case() == v1::Step::OPERATION_NOT_SET) continue;
    done.set_pair_accepted(true);
    const absl::StatusOr<Shard> made = std::cmp_less(position, stop_at)
                                           ? Compute(command)
                                           : absl::CancelledError("the step was cancelled");
    if (!made.ok()) {
      *done.mutable_error() = ToJobError(made.status());
      continue;
    }
    const internal::StepOutput& output = command.outputs(0);
    Keep(output.id(), *made, command.plan().workspace_bytes_per_rank());
    temporaries_[position] = {output.id() == 0 ? made->bytes : 0, made->value};
    if (output.return_inline()) done.add_results()->set_data(Elements(made->value));
  }
  temporaries_.clear();
  return answer;
}

void FakeRank::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock,
                  [&] { return ending_ || !transfers_.empty() || (!paused_ && !groups_.empty()); });
    if (ending_) return;
    if (!transfers_.empty()) {
      const int stream = transfers_.front().first;
      const internal::DataRequest answer = Carry(transfers_.front().second);
      transfers_.pop_front();
      lock.unlock();
      pool_->data().OnAnswer(0, stream, answer);
    } else {
      internal::ControlRequest answer = Run(groups_.front().first, groups_.front().second);
      groups_.pop_front();
      lock.unlock();
      pool_->OnControl(0, std::move(answer));
    }
    lock.lock();
  }
}

}  // namespace tilewise::server
