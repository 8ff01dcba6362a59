#include "server/pool/step_sender.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace tilewise::server {
namespace {

constexpr size_t kMaxIdsPerFree = 1 << 16;
constexpr size_t kMaxNoteBytes = 256;

// A rank that only stopped because another did has less to tell.
int Precedence(const v1::JobError& error) {
  const auto code = static_cast<absl::StatusCode>(error.code());
  if (code == absl::StatusCode::kOk) return 0;
  return code == absl::StatusCode::kAborted || code == absl::StatusCode::kCancelled ? 1 : 2;
}

void MergeStages(const v1::StepReport& one, v1::StepReport& all) {
  auto& stages = *all.mutable_stages();
  for (const v1::StageReport& stage : one.stages()) {
    const auto known = std::find_if(stages.begin(), stages.end(), [&](const v1::StageReport& each) {
      return each.name() == stage.name();
    });
    if (known == stages.end()) {
      *stages.Add() = stage;
    } else {
      known->set_seconds(std::max(known->seconds(), stage.seconds()));
    }
  }
}

// Adds one rank's answer to the others': the largest times and peaks, and the most telling error.
void MergeAnswer(internal::StepDone& answer, internal::StepDone& merged) {
  if (Precedence(answer.error()) > Precedence(merged.error())) {
    *merged.mutable_error() = answer.error();
  }
  if (!answer.results().empty()) merged.mutable_results()->Swap(answer.mutable_results());
  merged.set_pair_accepted(answer.pair_accepted());
  for (int i = 0; const internal::Fingerprint& part : answer.fingerprints()) {
    if (i == merged.fingerprints_size()) merged.add_fingerprints();
    internal::Fingerprint& whole = *merged.mutable_fingerprints(i++);
    whole.set_real(whole.real() + part.real());
    whole.set_imag(whole.imag() + part.imag());
    whole.set_tolerance(std::hypot(whole.tolerance(), part.tolerance()));
  }
  const v1::StepReport& one = answer.report();
  v1::StepReport& all = *merged.mutable_report();
  if (all.algorithm().empty()) all.set_algorithm(one.algorithm());
  // Ranks decide on their own products, so one may have emulated where another could not.
  if (all.precision().empty()) all.set_precision(one.precision());
  if (!one.precision_note().empty() &&
      !absl::StrContains(all.precision_note(), one.precision_note()) &&
      all.precision_note().size() < kMaxNoteBytes) {
    absl::StrAppend(all.mutable_precision_note(), all.precision_note().empty() ? "" : "; ",
                    one.precision_note());
  }
  all.set_seconds(std::max(all.seconds(), one.seconds()));
  all.set_compute_seconds(std::max(all.compute_seconds(), one.compute_seconds()));
  all.set_communication_seconds(std::max(all.communication_seconds(), one.communication_seconds()));
  all.set_transfer_seconds(std::max(all.transfer_seconds(), one.transfer_seconds()));
  all.set_peak_workspace_bytes(std::max(all.peak_workspace_bytes(), one.peak_workspace_bytes()));
  all.set_peak_memory_bytes(std::max(all.peak_memory_bytes(), one.peak_memory_bytes()));
  if (one.has_residual()) all.set_residual(std::max(all.residual(), one.residual()));
  all.set_bytes_moved(all.bytes_moved() + one.bytes_moved());
  MergeStages(one, all);
  for (const v1::RankDiagnosis& diagnosis : one.diagnoses()) {
    *all.add_diagnoses() = diagnosis;
    // The ranks answer in any order.
    auto& list = *all.mutable_diagnoses();
    for (int i = list.size() - 1; i > 0 && list[i - 1].rank() > list[i].rank(); --i) {
      list.SwapElements(i - 1, i);
    }
  }
}

}  // namespace

uint64_t StepSender::Send(const internal::GroupCommand& command, bool to_first_rank_only,
                          Recipient recipient) {
  const int ranks = to_first_rank_only ? 1 : pool_->size();
  const uint64_t sequence = next_sequence_++;
  sent_.push_back({sequence, ranks, std::move(recipient)});
  internal::ControlResponse message;
  message.mutable_run_group()->set_sequence(sequence);
  message.mutable_run_group()->set_command(command.SerializeAsString());
  pool_->Send(message, ranks);
  if (sent_.size() == 1) NoteStart();
  return sequence;
}

void StepSender::Free(const std::vector<uint64_t>& ids) {
  for (size_t first = 0; first < ids.size(); first += kMaxIdsPerFree) {
    internal::ControlResponse message;
    message.mutable_free()->mutable_ids()->Add(
        ids.data() + first, ids.data() + std::min(ids.size(), first + kMaxIdsPerFree));
    pool_->Send(message, pool_->size());
  }
}

void StepSender::AskToStop(uint64_t job_id, std::optional<uint64_t> sequence) {
  for (const Sent& group : sent_) {
    if (group.recipient.job_id != job_id || !pool_) continue;
    if (sequence.value_or(group.sequence) != group.sequence) continue;
    internal::ControlResponse message;
    message.mutable_cancel_group()->set_sequence(group.sequence);
    pool_->Send(message, group.ranks);
  }
}

void StepSender::OnGroupDone(int rank, internal::GroupDone done) {
  const auto group = std::ranges::find(sent_, done.sequence(), &Sent::sequence);
  if (group == sent_.end()) return;
  if (group->recipient.on_rank_answer) group->recipient.on_rank_answer(rank, done);
  if (group->answers++ == 0) {
    group->merged = std::move(done);
  } else {
    for (int i = 0; i < std::min(done.steps_size(), group->merged.steps_size()); ++i) {
      MergeAnswer(*done.mutable_steps(i), *group->merged.mutable_steps(i));
    }
  }
  while (busy() && sent_.front().answers >= sent_.front().ranks) AnswerOldest();
}

void StepSender::OnProgress(const internal::Heartbeat& beat) {
  if (busy() && sent_.front().sequence == beat.sequence() && sent_.front().recipient.on_progress) {
    sent_.front().recipient.on_progress(beat);
  }
}

void StepSender::TakeBack(absl::FunctionRef<bool(uint64_t job_id)> which) {
  std::erase_if(sent_, [&](const Sent& group) { return which(group.recipient.job_id); });
}

void StepSender::AnswerAll() {
  while (busy()) AnswerOldest();
}

void StepSender::AnswerOldest() {
  Sent group = std::move(sent_.front());
  sent_.pop_front();
  group.recipient.on_answer(std::move(group.merged));
  NoteStart();
}

void StepSender::NoteStart() {
  if (pool_ && busy() && sent_.front().recipient.on_start) sent_.front().recipient.on_start();
}

}  // namespace tilewise::server
