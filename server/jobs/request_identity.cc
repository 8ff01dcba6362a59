#include "server/jobs/request_identity.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/files/data_root.h"
#include "core/host/secrets.h"
#include "core/plan/plan.h"
#include "core/plan/step_traits.h"

namespace tilewise::server {
namespace {

constexpr size_t kDigestBytes = 16;

uint64_t FileVersion(const absl::StatusOr<DataRoot>& root, const std::string& path) {
  const absl::StatusOr<File> file = root.ok() ? root->OpenToRead(path) : root.status();
  struct stat status{};
  if (!file.ok() || fstat(file->descriptor(), &status) != 0) return 0;
  // The time of the last change cannot be set back, as that of the last write can.
  const std::string digest =
      Digest(absl::StrCat(status.st_size, " ", status.st_ctim.tv_sec, " ", status.st_ctim.tv_nsec));
  uint64_t version = 0;
  std::memcpy(&version, digest.data(), sizeof version);
  return version;
}

}  // namespace

RequestReading::RequestReading(const v1::SubmitRequest& request, const std::string& data_folder) {
  if (request.request_id().empty()) return;
  google::protobuf::Arena arena;
  v1::SubmitRequest& work = *google::protobuf::Arena::Create<v1::SubmitRequest>(&arena);
  *work.mutable_steps() = request.steps();
  *work.mutable_precision() = request.precision();
  for (v1::Step& step : *work.mutable_steps()) step.clear_origin();
  identity_.digest = Digest(work.SerializeAsString()).substr(0, kDigestBytes);

  std::set<std::string> names_read, names_written, files_read, files_written;
  for (v1::Step& step : *work.mutable_steps()) {
    for (const v1::Operand* operand : MutableOperands(step)) {
      if (operand->has_name()) names_read.insert(operand->name());
    }
    for (const v1::OutputOptions& output : step.outputs()) {
      if (!output.name().empty()) names_written.insert(output.name());
    }
    for (std::string& path : FilesRead(step)) files_read.insert(std::move(path));
    for (std::string& path : FilesWritten(step)) files_written.insert(std::move(path));
  }
  identity_.has_effects = !names_written.empty() || !files_written.empty();
  std::ranges::set_difference(names_read, names_written, std::back_inserter(input_names_));
  if (files_read.empty()) return;
  const absl::StatusOr<DataRoot> root = DataRoot::Open(data_folder);
  for (const std::string& path : files_read) {
    if (!files_written.contains(path)) identity_.input_versions.push_back(FileVersion(root, path));
  }
}

RequestIdentity RequestReading::Identify(Catalogue& catalogue, const std::string& owner) const {
  RequestIdentity identity = identity_;
  for (const std::string& name : input_names_) {
    const absl::StatusOr<Matrix*> matrix = catalogue.Find(owner, name);
    identity.input_versions.push_back(matrix.ok() ? (*matrix)->id : 0);
  }
  return identity;
}

absl::Status CheckRetry(const RequestIdentity& first, const RequestIdentity& retry,
                        uint64_t job_id) {
  const auto refuse = [&](std::string_view difference) {
    return absl::AlreadyExistsError(absl::StrCat("job ", job_id, " has this request_id, but ",
                                                 difference, "; new work needs a new request_id"));
  };
  if (first.digest.empty()) return absl::OkStatus();
  if (first.digest != retry.digest) return refuse("other steps or operands");
  // An input that is gone has no other data, and a retry does not need it.
  const auto unchanged = [](uint64_t then, uint64_t now) { return now == then || now == 0; };
  if (std::ranges::equal(first.input_versions, retry.input_versions, unchanged)) {
    return absl::OkStatus();
  }
  return refuse("a named matrix or a file that it read has changed since");
}

}  // namespace tilewise::server
