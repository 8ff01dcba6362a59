// Makes seeded random requests and faults, and checks every answer of the gateway against a model
// that knows only each matrix's value and who keeps it. A seed fixes the requests and faults, but
// not how the gateway's threads interleave with them.
#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "server/calls/batches.h"
#include "server/calls/jobs.h"
#include "server/calls/names.h"
#include "server/calls/sessions.h"
#include "server/calls/submission.h"
#include "server/monitor/log.h"
#include "tests/gateway/fake_service.h"

namespace tilewise::server {
namespace {

constexpr int kActions = 30;
constexpr int kSlots = 2;
constexpr size_t kMaxHandles = 8;

// What reading a matrix must give. It never gives another value than its own.
enum class Fate { kValue, kValueOrError, kError };

struct Expected {
  uint64_t id = 0;
  double value = 0;
  Fate fate = Fate::kValue;
};

// A session's ownership of a matrix, or its hold on one.
struct Handle : Expected {
  uint64_t session = 0;
  uint64_t release = 0;
};

struct Submitted {
  v1::SubmitRequest request;
  uint64_t id = 0;
  Expected result;
  std::vector<uint64_t> batch_outputs;
};

struct Batch {
  v1::RunBatchesRequest request;
  v1::RunBatchesResponse response;
};

v1::MatrixRef Ref(uint64_t id) {
  v1::MatrixRef ref;
  ref.set_id(id);
  return ref;
}

v1::MatrixRef Ref(const std::string& name) {
  v1::MatrixRef ref;
  ref.set_name(name);
  return ref;
}

#define ASSERT_OK(result) ASSERT_TRUE((result).ok()) << StatusOf(result)

absl::Status StatusOf(absl::Status status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

class Scenario {
 public:
  Scenario(bool durable, int seed)
      : durable_(durable),
        random_(seed),
        memory_bytes_(std::array{10, 14, 20, 100, 1000}[seed % 5] * kMatrixBytes),
        service_(durable, memory_bytes_) {}

  void Run() {
    struct Action {
      void (Scenario::*act)();
      const char* name;
      double weight;
    };
    static constexpr Action kMenu[] = {
        {&Scenario::Upload, "upload", 4},       {&Scenario::Compute, "compute", 6},
        {&Scenario::SendBatch, "batch", 7},     {&Scenario::RetryBatch, "retry batch", 1},
        {&Scenario::DropUnwanted, "drop", 1.5}, {&Scenario::Read, "read", 4},
        {&Scenario::Release, "release", 4},     {&Scenario::Persist, "persist", 2},
        {&Scenario::Find, "find", 2},           {&Scenario::Delete, "delete", 1},
        {&Scenario::Cancel, "cancel", 1},       {&Scenario::Retry, "retry", 1},
        {&Scenario::Push, "push", 2},           {&Scenario::Apply, "apply", 2},
        {&Scenario::Pause, "pause", 4},         {&Scenario::LosePool, "lose pool", 1.5},
        {&Scenario::Restart, "restart", 0.7},   {&Scenario::EndSession, "end session", 1},
        {&Scenario::Sleep, "sleep", 0.5}};
    std::vector<double> weights;
    for (const Action& action : kMenu) weights.push_back(action.weight);
    std::discrete_distribution<size_t> choose(weights.begin(), weights.end());
    for (uint64_t& session : sessions_) session = OpenSession();
    for (int count = 0; count < kActions && !testing::Test::HasFailure(); ++count) {
      const Action& action = kMenu[choose(random_)];
      log_.push_back(action.name);
      (this->*action.act)();
    }
    if (!testing::Test::HasFailure()) Finish();
    EXPECT_FALSE(testing::Test::HasFailure()) << "after: " << absl::StrJoin(log_, ", ");
  }

 private:
  size_t Below(size_t count) { return random_() % count; }
  bool OneIn(size_t count) { return Below(count) == 0; }
  uint64_t AnySession() { return sessions_[Below(sessions_.size())]; }
  std::string AnyName() { return absl::StrCat("name", Below(3)); }

  // One whose value is certain, or a new one. Null if there is no room for that.
  const Handle* AnyGoodHandle() {
    if (handles_.empty()) Upload();
    if (handles_.empty()) return nullptr;
    const Handle& handle = handles_[Below(handles_.size())];
    return handle.fate == Fate::kValue ? &handle : nullptr;
  }

  uint64_t OpenSession() {
    v1::OpenSessionRequest request;
    request.mutable_lease()->set_seconds(2);
    return service_.Call(server::OpenSession, request)->id();
  }

  // Only a service that cannot spill may refuse for want of memory, and only when it is full.
  bool IsFull(const absl::Status& status, int more_matrices) {
    if (!absl::IsResourceExhausted(status)) return false;
    std::set<uint64_t> kept;
    for (const Handle& handle : handles_) kept.insert(handle.id);
    for (const auto& [name, matrix] : names_) kept.insert(matrix.id);
    constexpr int kHistoryMatrices = 6;
    const int64_t most = std::ssize(kept) + std::ssize(unfinished_) + more_matrices +
                         (history_ == 0 ? 0 : kHistoryMatrices);
    EXPECT_TRUE(!durable_ && most * kMatrixBytes > memory_bytes_) << status;
    return true;
  }

  void Keep(const Handle& handle) {
    handles_.push_back(handle);
    if (handles_.size() > kMaxHandles) Release();
  }

  // Lets every job end. Names move when jobs do, so a use of a name comes after this.
  void Drain() {
    service_.rank().Pause(false);
    for (const Submitted& submitted : std::exchange(unfinished_, {})) {
      v1::WaitJobRequest request;
      request.set_job_id(submitted.id);
      const absl::StatusOr<v1::Job> job = service_.Call(server::WaitJob, request);
      ASSERT_OK(job);
      const bool succeeded = job->state() == v1::JOB_STATE_SUCCEEDED;
      if (submitted.result.fate != Fate::kValueOrError) {
        ASSERT_EQ(succeeded, submitted.result.fate == Fate::kValue) << job->error().message();
      }
      const std::string& name = submitted.request.steps().rbegin()->outputs(0).name();
      if (succeeded && !name.empty()) names_[name] = submitted.result;
    }
    losses_ = 0;
  }

  void Check(const v1::MatrixRef& ref, const Expected& expected) {
    service_.rank().Pause(false);
    const absl::StatusOr<double> value = service_.Download(ref);
    if (value.ok()) {
      EXPECT_NE(expected.fate, Fate::kError);
      EXPECT_EQ(*value, expected.value);
    } else {
      EXPECT_NE(expected.fate, Fate::kValue) << value.status();
      EXPECT_NE(value.status(), CallEnded()) << "the download hangs";
    }
  }

  void Upload() {
    v1::CreateMatrixRequest request;
    request.set_session_id(AnySession());
    if (OneIn(4)) {
      Drain();
      request.set_name(AnyName());
    }
    if (!durable_) service_.rank().Pause(false);  // it may wait for jobs to give memory back
    const auto value = static_cast<double>(Below(1000));
    const absl::StatusOr<uint64_t> id = service_.Upload(value, request);
    if (IsFull(id.status(), 1)) return;
    ASSERT_OK(id);
    if (!request.name().empty()) names_[request.name()] = {*id, value};
    Keep({{*id, value}, request.session_id(), *id});
  }

  // Returns whether the job was accepted.
  bool Submit(v1::SubmitRequest request, Expected result, int matrices) {
    request.set_request_id(absl::StrCat("request", ++requests_));
    if (request.steps().rbegin()->outputs().empty())
      request.mutable_steps()->rbegin()->add_outputs();
    const absl::StatusOr<v1::Job> job = service_.Call(server::Submit, request);
    if (IsFull(job.status(), matrices)) return false;
    // An operand that has failed already is refused at once.
    EXPECT_TRUE(job.ok() || result.fate != Fate::kValue) << job.status();
    if (!job.ok()) return false;
    result.id = job->steps().rbegin()->outputs(0).id();
    unfinished_.push_back({request, job->id(), result});
    submitted_.push_back(unfinished_.back());
    return true;
  }

  void KeepResult() {
    const Submitted& last = unfinished_.back();
    Keep({last.result, last.request.session_id(), last.result.id});
  }

  // A constant, and then a chain of sums with matrices of any session.
  void Compute() {
    v1::SubmitRequest request;
    request.set_session_id(AnySession());
    Expected result{.value = static_cast<double>(Below(1000))};
    v1::Fill& fill = *request.add_steps()->mutable_fill();
    fill.set_type(v1::ELEMENT_TYPE_FLOAT64);
    fill.set_rows(kRows);
    fill.set_cols(1);
    fill.mutable_value()->set_real(result.value);
    for (size_t count = handles_.empty() ? 0 : Below(4); count > 0; --count) {
      const Handle& operand = handles_[Below(handles_.size())];
      v1::Combine& sum = *request.add_steps()->mutable_combine();
      sum.mutable_a()->mutable_step_output()->set_step(request.steps_size() - 2);
      sum.mutable_b()->set_id(operand.id);
      result.value += operand.value;
      result.fate = std::max(result.fate, operand.fate);
      if (!OneIn(20)) continue;
      sum.mutable_gamma();
      result.fate = Fate::kError;
    }
    if (result.fate != Fate::kValueOrError && OneIn(5)) {
      Drain();
      service_.rank().Pause(OneIn(2));
      request.mutable_steps()->rbegin()->add_outputs()->set_name(AnyName());
    }
    if (Submit(request, result, 2)) KeepResult();
  }

  static void CheckFetch(const v1::RunBatchesResponse& response, const Expected& expected) {
    if (response.has_fetched()) {
      EXPECT_NE(expected.fate, Fate::kError);
      EXPECT_EQ(response.fetched(), Elements(expected.value));
    } else {
      EXPECT_TRUE(response.has_fetch_error());
      EXPECT_NE(expected.fate, Fate::kValue) << response.fetch_error().message();
    }
  }

  // A constant, or a sum of earlier steps and matrices. A few fail, or are refused.
  Expected AddStep(const std::vector<Expected>& earlier, v1::Step& step) {
    Expected result;
    step.add_outputs()->set_keep(OneIn(3));
    if (earlier.empty() || OneIn(5)) {
      v1::Fill& fill = *step.mutable_fill();
      fill.set_type(v1::ELEMENT_TYPE_FLOAT64);
      fill.set_rows(OneIn(30) ? -1 : kRows);
      fill.set_cols(1);
      fill.mutable_value()->set_real(static_cast<double>(Below(1000)));
      return {.value = fill.value().real(), .fate = fill.rows() < 0 ? Fate::kError : Fate::kValue};
    }
    v1::Combine& sum = *step.mutable_combine();
    for (v1::Operand* operand : {sum.mutable_a(), sum.mutable_b()}) {
      const bool stored = !handles_.empty() && OneIn(3);
      const size_t index = Below(stored ? handles_.size() : earlier.size());
      const Expected& source = stored ? handles_[index] : earlier[index];
      stored ? operand->set_id(source.id)
             : operand->mutable_step_output()->set_step(static_cast<int>(index));
      result.value += source.value;
      result.fate = std::max(result.fate, source.fate);
    }
    if (OneIn(15)) {
      sum.mutable_gamma();
      result.fate = Fate::kError;
    }
    return result;
  }

  // The stream breaks during the fetch, something fails, and the request comes again.
  void BreakFetch(const v1::RunBatchesRequest& request) {
    Drain();
    service_.rank().Pause(true);
    TestCall impatient(nobody_, std::chrono::seconds(0));
    RunBatch(service_.gateway(), request, impatient).IgnoreError();
    service_.rank().Pause(OneIn(2));
    OneIn(2) ? Restart() : LosePool();
  }

  void SendBatch() {
    v1::RunBatchesRequest request;
    request.set_session_id(AnySession());
    v1::SubmitRequest& batch = *request.mutable_batch();
    batch.set_request_id(absl::StrCat("request", ++requests_));
    std::vector<Expected> results;
    for (size_t count = 1 + Below(7); count > 0; --count)
      results.push_back(AddStep(results, *batch.add_steps()));
    std::erase_if(handles_, [&](const Handle& handle) {
      if (handle.session != request.session_id() || !OneIn(3)) return false;
      batch.add_release(handle.release);
      return true;
    });
    const int fetched = static_cast<int>(Below(results.size()));
    if (OneIn(2)) {
      request.mutable_fetch_output()->set_step(fetched);
      if (durable_ && results[fetched].fate == Fate::kValue && OneIn(60)) BreakFetch(request);
      service_.rank().Pause(false);
    }
    const absl::StatusOr<v1::RunBatchesResponse> response = service_.Call(RunBatch, request);
    ASSERT_OK(response);
    ASSERT_FALSE(response->has_error()) << response->error().message();
    std::set<int> refused;
    for (const v1::RefusedStep& step : response->refused()) {
      const bool full = IsFull(ToStatus(step.error()), batch.steps_size() + batch.release_size());
      EXPECT_TRUE(full || results[step.step()].fate != Fate::kValue) << step.error().message();
      results[step.step()].fate = Fate::kError;
      refused.insert(step.step());
    }
    // There may be no room for the step that gathers what is fetched.
    const bool no_room =
        IsFull(ToStatus(response->fetch_error()), batch.steps_size() + batch.release_size() + 1);
    if (request.has_fetch_output() && !no_room) CheckFetch(*response, results[fetched]);
    if (response->job_id() == 0) return;
    Submitted job{batch,
                  response->job_id(),
                  {},
                  {response->output_ids().begin(), response->output_ids().end()}};
    job.request.set_session_id(request.session_id());
    size_t kept = 0;
    for (int step = 0; step < batch.steps_size(); ++step) {
      if (refused.contains(step)) continue;
      job.result.fate = std::max(job.result.fate, results[step].fate);
      if (!batch.steps(step).outputs(0).keep()) continue;
      results[step].id = job.batch_outputs.at(kept++);
      Keep({results[step], request.session_id(), results[step].id});
    }
    EXPECT_EQ(kept, job.batch_outputs.size());
    unfinished_.push_back(job);
    batches_.push_back({request, *response});
  }

  // From another line of the client's code, which makes it no other request.
  void RetryBatch() {
    if (batches_.empty()) return;
    auto [request, first] = batches_[Below(batches_.size())];
    request.mutable_batch()->mutable_steps(0)->set_origin("again.py:1");
    const bool unkept = !request.batch().steps(request.fetch_output().step()).outputs(0).keep();
    if (!unkept || !first.has_fetched()) request.clear_fetch();
    // A fetch that was answered just before a restart may have to run again.
    if (request.has_fetch_output()) service_.rank().Pause(false);
    absl::StatusOr<v1::RunBatchesResponse> again = service_.Call(RunBatch, request);
    ASSERT_OK(again);
    if (!request.has_fetch_output()) first.clear_fetched();
    first.clear_fetch_error();
    ASSERT_EQ(again->SerializeAsString(), first.SerializeAsString()) << again->DebugString();
  }

  // No matrix that is kept may suffer from it, though its job may.
  void DropUnwanted() {
    v1::RunBatchesRequest request;
    request.set_session_id(AnySession());
    request.set_drop_unwanted(true);
    ASSERT_OK(service_.Call(RunBatch, request));
    for (Submitted& job : unfinished_) {
      if (job.request.session_id() == request.session_id() &&
          job.request.steps().rbegin()->outputs(0).name().empty()) {
        job.result.fate = Fate::kValueOrError;
      }
    }
  }

  void Read() {
    if (handles_.empty()) return;
    const Handle& handle = handles_[Below(handles_.size())];
    if (OneIn(2)) return Check(Ref(handle.id), handle);
    service_.rank().Pause(false);
    v1::RunBatchesRequest request;
    request.set_fetch_id(handle.id);
    const absl::StatusOr<v1::RunBatchesResponse> response = service_.Call(RunBatch, request);
    ASSERT_OK(response);
    CheckFetch(*response, handle);
  }

  void ReleaseAt(size_t index) {
    v1::RenewSessionRequest request;
    request.set_session_id(handles_[index].session);
    request.add_release(handles_[index].release);
    if (request.session_id() == 0) {
      Remove(Ref(handles_[index].id));
    } else {
      ASSERT_OK(service_.Call(server::RenewSession, request));
    }
    handles_.erase(handles_.begin() + static_cast<ptrdiff_t>(index));
  }

  void Release() {
    if (!handles_.empty()) ReleaseAt(Below(handles_.size()));
  }

  void Persist() {
    const Handle* const handle = AnyGoodHandle();
    if (handle == nullptr || handle->session == 0) return;
    Drain();
    v1::PersistMatrixRequest request;
    *request.mutable_matrix() = Ref(handle->id);
    request.set_name(AnyName());
    const absl::StatusOr<v1::Matrix> named = service_.Call(server::PersistMatrix, request);
    if (IsFull(named.status(), 1)) return;
    ASSERT_OK(named);
    names_[request.name()] = {named->id(), handle->value};
  }

  void Find() {
    Drain();
    v1::GetMatrixRequest request;
    *request.mutable_matrix() = Ref(AnyName());
    request.set_session_id(AnySession());
    const absl::StatusOr<v1::Matrix> found = service_.Call(server::GetMatrix, request);
    const auto expected = names_.find(request.matrix().name());
    ASSERT_EQ(found.ok(), expected != names_.end()) << found.status();
    if (!found.ok()) return;
    ASSERT_EQ(found->id(), expected->second.id);
    Keep({expected->second, request.session_id(), found->hold_id()});
  }

  void Remove(const v1::MatrixRef& matrix) {
    v1::DeleteMatrixRequest request;
    *request.mutable_matrix() = matrix;
    ASSERT_OK(service_.Call(server::DeleteMatrix, request));
  }

  void Rename(const std::string& name, const Expected& matrix) {
    v1::PersistMatrixRequest request;
    *request.mutable_matrix() = Ref(name);
    request.set_name(AnyName());
    request.set_rename(true);
    const absl::StatusOr<v1::Matrix> renamed = service_.Call(server::PersistMatrix, request);
    ASSERT_OK(renamed);
    ASSERT_EQ(renamed->id(), matrix.id);
    names_[request.name()] = matrix;
  }

  void Delete() {
    Drain();
    const auto deleted = names_.extract(AnyName());
    if (!deleted) return;
    if (durable_ && OneIn(2)) return Rename(deleted.key(), deleted.mapped());
    Remove(Ref(deleted.key()));
    for (Handle& handle : handles_) {
      if (handle.id == deleted.mapped().id) handle.fate = Fate::kError;
    }
  }

  // The newest job, because no other rests on it yet.
  void Cancel() {
    if (unfinished_.empty()) return;
    Submitted& job = unfinished_.back();
    const v1::Step& step = *job.request.steps().rbegin();
    if (!step.outputs(0).name().empty() || job.request.session_id() == 0) return;
    v1::CancelJobRequest request;
    request.set_job_id(job.id);
    ASSERT_OK(service_.Call(server::CancelJob, request));
    job.result.fate = std::max(job.result.fate, Fate::kValueOrError);
    for (Handle& handle : handles_) {
      if (handle.id == job.result.id || std::ranges::count(job.batch_outputs, handle.id) > 0) {
        handle.fate = std::max(handle.fate, Fate::kValueOrError);
      }
    }
  }

  void Retry() {
    if (submitted_.empty()) return;
    const Submitted& first = submitted_[Below(submitted_.size())];
    const absl::StatusOr<v1::Job> job = service_.Call(server::Submit, first.request);
    ASSERT_OK(job);
    ASSERT_EQ(job->id(), first.id);
  }

  // The history's jobs have no session, so they share one line and none is cancelled.
  void Push() {
    const Handle* const pair = AnyGoodHandle();
    if (pair == nullptr) return;
    v1::SubmitRequest request;
    if (history_ == 0) {
      v1::LbfgsCreate& create = *request.add_steps()->mutable_lbfgs_create();
      create.set_type(v1::ELEMENT_TYPE_FLOAT64);
      create.set_rows(kRows);
      create.set_cols(1);
      create.set_slots(kSlots);
      if (Submit(request, {}, 6)) history_ = unfinished_.back().result.id;
      request.clear_steps();
    }
    if (history_ == 0) return;
    v1::LbfgsPush& push = *request.add_steps()->mutable_lbfgs_push();
    push.mutable_history()->set_id(history_);
    push.mutable_step()->set_id(pair->id);
    push.mutable_gradient_change()->set_id(pair->id);
    push.set_expected_version(std::ssize(pairs_));
    if (!Submit(request, {}, 1)) return;
    pairs_.push_back(pair->value);
    Remove(Ref(unfinished_.back().result.id));
  }

  void Apply() {
    const Handle* const vector = AnyGoodHandle();
    if (vector == nullptr || history_ == 0) return;
    v1::SubmitRequest request;
    v1::LbfgsApply& apply = *request.add_steps()->mutable_lbfgs_apply();
    apply.mutable_history()->set_id(history_);
    apply.mutable_vector()->set_id(vector->id);
    const auto held = pairs_.end() - std::min<ptrdiff_t>(kSlots, std::ssize(pairs_));
    if (Submit(request, {.value = std::reduce(held, pairs_.end(), vector->value)}, 2)) KeepResult();
  }

  void Pause() { service_.rank().Pause(true); }

  // For longer than any lease. Only new work may suffer from it.
  void FailToStart() {
    for (int start = 0; start < 12; ++start) {
      service_.gateway().OnStartFailed("a planted failure");
      Clock::Skip(std::chrono::milliseconds(250));
      service_.gateway().Expire();
    }
    EXPECT_EQ(service_.Call(server::Submit, v1::SubmitRequest()).status().code(),
              absl::StatusCode::kUnavailable);
    EXPECT_EQ(service_.gateway().Measure().sessions, std::ssize(sessions_));
  }

  void LosePool() {
    // The third loss during one step fails its job.
    if (++losses_ == 3) Drain();
    service_.LosePool([&] {
      if (++outages_ % 2 == 1) FailToStart();
    });
    if (durable_) return;
    const auto doubt = [](Expected& matrix) {
      matrix.fate = std::max(matrix.fate, Fate::kValueOrError);
    };
    for (Submitted& job : unfinished_) doubt(job.result);
    Drain();
    for (Handle& handle : handles_) doubt(handle);
    for (auto& [name, matrix] : names_) doubt(matrix);
    if (history_ != 0) Remove(Ref(std::exchange(history_, 0)));
    pairs_.clear();
  }

  void Restart() {
    if (!durable_) return;
    if (++losses_ == 3) Drain();
    service_.Restart();
  }

  // It is closed, or its lease runs out while the others are renewed.
  void EndSession() {
    uint64_t& session = sessions_[Below(sessions_.size())];
    if (OneIn(2)) {
      v1::CloseSessionRequest request;
      request.set_session_id(session);
      ASSERT_OK(service_.Call(server::CloseSession, request));
    }
    for (int ticks = 0; service_.gateway().Measure().sessions == std::ssize(sessions_); ++ticks) {
      ASSERT_LT(ticks, 1000) << "the lease never runs out";
      Clock::Skip(std::chrono::milliseconds(250));
      RenewAllBut(session);
      service_.gateway().Expire();
    }
    // Its jobs are cancelled, except those that a name or another job waits for.
    for (Submitted& job : unfinished_) {
      if (job.request.session_id() == session &&
          job.request.steps().rbegin()->outputs(0).name().empty()) {
        job.result.fate = std::max(job.result.fate, Fate::kValueOrError);
      }
    }
    std::erase_if(handles_, [&](const Handle& handle) { return handle.session == session; });
    session = OpenSession();
  }

  void RenewAllBut(uint64_t left_out) {
    for (const uint64_t session : sessions_) {
      v1::RenewSessionRequest request;
      request.set_session_id(session);
      ASSERT_TRUE(session == left_out || service_.Call(server::RenewSession, request).ok());
    }
  }

  // The gateway is suspended for longer than any lease.
  void Sleep() {
    RenewAllBut(0);
    Clock::Skip(std::chrono::hours(2));
    service_.gateway().Expire();
    RenewAllBut(0);
  }

  // Checks all that is kept, and that nothing else is.
  void Finish() {
    Drain();
    std::set<uint64_t> kept = {history_};
    for (const Handle& handle : handles_) {
      Check(Ref(handle.id), handle);
      kept.insert(handle.id);
    }
    for (const auto& [name, matrix] : names_) {
      Check(Ref(name), matrix);
      kept.insert(matrix.id);
    }
    v1::ListMatricesRequest everything;
    everything.set_include_unnamed(true);
    const absl::StatusOr<v1::ListMatricesResponse> list =
        service_.Call(server::ListMatrices, everything);
    ASSERT_OK(list);
    for (const v1::Matrix& matrix : list->matrices()) {
      // A failed result that no session owns stays for an hour, to tell of its error.
      EXPECT_TRUE(kept.contains(matrix.id()) || matrix.state() == v1::MATRIX_STATE_FAILED)
          << matrix.DebugString();
      Remove(Ref(matrix.id()));
    }
    for (const TestCall wait(nobody_); !service_.IsEmpty(); std::this_thread::yield()) {
      ASSERT_FALSE(wait.Ended()) << "memory or a file is left";
    }
  }

  const bool durable_;
  std::mt19937 random_;
  const int64_t memory_bytes_;
  FakeService service_;
  User nobody_;
  std::vector<const char*> log_;

  std::array<uint64_t, 3> sessions_{};
  std::vector<Handle> handles_;
  std::map<std::string, Expected> names_;
  std::vector<Submitted> unfinished_;
  std::vector<Submitted> submitted_;
  std::vector<Batch> batches_;
  uint64_t history_ = 0;
  std::vector<double> pairs_;
  int requests_ = 0;
  int outages_ = 0;
  int losses_ = 0;  // since every job had ended
};

// TILEWISE_MODEL_SEEDS=FIRST:COUNT runs other seeds.
void RunScenarios(bool durable) {
  ConfigureLog(/*json=*/false, /*quiet=*/true);
  const char* const chosen = std::getenv("TILEWISE_MODEL_SEEDS");
  const std::string range = chosen == nullptr ? "0:1000" : chosen;
  const int first = std::stoi(range);
  const int end = first + std::stoi(range.substr(range.find(':') + 1));
  for (int seed = first; seed < end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Scenario(durable, seed).Run();
  }
}

TEST(GatewayModelTest, Scratch) { RunScenarios(/*durable=*/false); }

// A batch releases a matrix whose space it cannot have, because it is still in use.
TEST(GatewayModelTest, ReleasedSpace) { Scenario(/*durable=*/false, 6290).Run(); }

TEST(GatewayModelTest, Durable) { RunScenarios(/*durable=*/true); }

}  // namespace
}  // namespace tilewise::server
