#include "client/cli/input_stamp.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/connection.h"
#include "client/cli/pipes.h"
#include "client/cpp/internal/handles.h"
#include "client/cpp/lbfgs.h"
#include "core/host/file.h"
#include "core/host/secrets.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

// Nothing if the input has gone.
using State = std::optional<std::string>;

absl::StatusOr<std::string> DigestOfFile(const absl::StatusOr<File>& file) {
  constexpr int64_t kChunkBytes = 1 << 20;
  RETURN_IF_ERROR(file.status());
  ASSIGN_OR_RETURN(const int64_t size, file->Size());
  std::string digest = Digest("");
  std::string chunk;
  for (int64_t offset = 0; offset < size; offset += kChunkBytes) {
    chunk.resize(std::min(kChunkBytes, size - offset));
    RETURN_IF_ERROR(file->ReadAt(offset, std::as_writable_bytes(std::span(chunk))));
    digest = Digest(digest.append(Digest(chunk)));
  }
  return digest;
}

absl::StatusOr<std::string> DigestOfFiles(const std::string& pattern) {
  ASSIGN_OR_RETURN(const std::vector<MatrixInput> inputs, FindInputs(pattern));
  std::string digests;
  for (const MatrixInput& input : inputs) {
    ASSIGN_OR_RETURN(const std::string digest, DigestOfFile(input.open()));
    digests += digest;
  }
  return digests;
}

bool PushesTo(const JobFile& file, const std::string& source) {
  return std::ranges::any_of(file.steps, [&](const v1::Step& step) {
    const auto input = file.inputs.find(step.lbfgs_push().history().name());
    return input != file.inputs.end() && input->second.source == source;
  });
}

bool IsAnOutput(const JobFile& file, const std::string& source) {
  return std::ranges::any_of(
      file.outputs, [&](const auto& output) { return output.second.destination == source; });
}

// A matrix never changes and its id is never reused. A history changes with each push.
absl::StatusOr<std::string> VersionOf(const JobFile& file, const Session& session,
                                      const std::string& source, const internal::Found& found) {
  if (found.spec.history_slots == 0 || PushesTo(file, source))
    return absl::StrCat(found.handle.id());
  ASSIGN_OR_RETURN(const Lbfgs history, Lbfgs::Open(session, source.substr(1)));
  ASSIGN_OR_RETURN(const LbfgsState state, history.State());
  return absl::StrCat(found.handle.id(), ".", state.version);
}

}  // namespace

void InputStamp::Group::Add(const std::string& source, const std::optional<std::string>& state) {
  sources.push_back(source);
  absl::StrAppend(&states, state ? state->size() : 0, ":", state.value_or(""));
  all_gone &= !state;
}

std::string InputStamp::Group::Digest() const {
  return absl::WebSafeBase64Escape(tilewise::Digest(states)).substr(0, length);
}

absl::StatusOr<InputStamp> InputStamp::Take(const JobFile& file, const Session& session) {
  InputStamp stamp;
  for (const auto& [name, input] : file.inputs) {
    if (!IsResident(input.source)) {
      const absl::StatusOr<std::string> digest = DigestOfFiles(input.source);
      if (!absl::IsNotFound(digest.status()))
        RETURN_IF_ERROR(file.About("inputs", name, digest.status()));
      stamp.files_.Add(input.source, digest.ok() ? State(*digest) : State());
      continue;
    }
    const auto found = internal::Find(internal::Access::State(session), input.source.substr(1));
    State version;
    if (!absl::IsNotFound(found.status())) {
      RETURN_IF_ERROR(found.status());
      ASSIGN_OR_RETURN(version, VersionOf(file, session, input.source, *found));
    }
    const bool replaced = IsAnOutput(file, input.source);
    (replaced ? stamp.replaced_names_ : stamp.names_).Add(input.source, version);
    if (replaced && found.ok()) stamp.replaced_ids_.push_back(found->handle.id());
  }
  for (const v1::Step& step : file.steps) {
    if (!step.has_load_npy()) continue;
    ASSIGN_OR_RETURN(const PoolInfo pool, session.GetPool());
    for (const v1::NpyShard& shard : step.load_npy().shards()) {
      // The ranks read these, and this process may be unable to.
      const std::string path = absl::StrCat(pool.data_root, "/", shard.path());
      const absl::StatusOr<std::string> digest = DigestOfFile(File::Open(path));
      stamp.files_.Add(path, digest.ok() ? State(*digest) : State());
    }
  }
  return stamp;
}

std::string InputStamp::ToString() const {
  return files_.Digest() + names_.Digest() + replaced_names_.Digest();
}

absl::Status InputStamp::CheckSame(const JobInfo& job, std::string_view recorded) const {
  std::set<uint64_t> outputs;
  for (const StepInfo& step : job.steps) {
    for (const MatrixInfo& output : step.outputs) outputs.insert(output.id);
  }
  const bool replaced_by_job =
      std::ranges::all_of(replaced_ids_, [&](uint64_t id) { return outputs.contains(id); });
  for (const Group* group : {&files_, &names_, &replaced_names_}) {
    const std::string_view then = recorded.substr(0, group->length);
    recorded.remove_prefix(then.size());
    if (group->sources.empty() || (group == &replaced_names_ && replaced_by_job)) continue;
    const bool equal = then == group->Digest();
    // Inputs that could not be seen then either have not gone: they are out of sight.
    if (group->all_gone ? !equal : equal) continue;
    const std::string sources = absl::StrJoin(group->sources, " or ");
    return absl::AlreadyExistsError(absl::StrCat(
        then.empty() || equal
            ? absl::StrCat("there is no telling whether ", sources, " has changed since job ",
                           job.id, " read it")
            : absl::StrCat(sources, " has changed since job ", job.id, " read it"),
        "; give a new request id to run the job on the present data, or take the old result with "
        "`tilewise wait ",
        job.id, " --job-file FILE`"));
  }
  return absl::OkStatus();
}

}  // namespace tilewise::cli
