#include "tests/gateway/fake_service.h"

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "absl/log/check.h"
#include "core/status_macros.h"
#include "server/calls/downloads.h"
#include "server/calls/uploads.h"

namespace tilewise::server {

FakeService::FakeService(bool durable, int64_t memory_bytes) : memory_bytes_(memory_bytes) {
  if (durable) {
    folder_ = "/dev/shm/tilewise-model.XXXXXX";
    CHECK(mkdtemp(folder_.data()));
  }
  Start();
}

FakeService::~FakeService() {
  Stop();
  if (!folder_.empty()) std::filesystem::remove_all(folder_);
}

void FakeService::Start() {
  absl::StatusOr<std::unique_ptr<Gateway>> opened = Gateway::Open("", folder_);
  CHECK_OK(opened);
  gateway_ = *std::move(opened);
  rank_ = std::make_unique<FakeRank>(*gateway_, ++epoch_, memory_bytes_);
}

void FakeService::Stop() {
  gateway_->Stop();
  rank_.reset();
  gateway_.reset();
}

void FakeService::Restart() {
  Stop();
  Start();
}

void FakeService::LosePool(absl::FunctionRef<void()> meanwhile) {
  rank_.reset();
  meanwhile();
  rank_ = std::make_unique<FakeRank>(*gateway_, ++epoch_, memory_bytes_);
}

absl::StatusOr<uint64_t> FakeService::Upload(double value, v1::CreateMatrixRequest request) {
  request.mutable_spec()->set_type(v1::ELEMENT_TYPE_FLOAT64);
  request.mutable_spec()->set_rows(kRows);
  request.mutable_spec()->set_cols(1);
  ASSIGN_OR_RETURN(const v1::Matrix created, Call(server::CreateMatrix, request));
  bool sent = false;
  const auto read = [&](internal::SharedUpload& message) {
    message.set_matrix_id(created.id());
    message.mutable_tile()->mutable_rect()->set_rows(kRows);
    message.mutable_tile()->mutable_rect()->set_cols(1);
    message.mutable_tile()->set_data(Elements(value));
    return !std::exchange(sent, true);
  };
  RETURN_IF_ERROR(Call(server::UploadTiles, read).status());
  v1::CommitMatrixRequest commit;
  commit.set_matrix_id(created.id());
  RETURN_IF_ERROR(Call(server::CommitMatrix, commit).status());
  return created.id();
}

absl::StatusOr<double> FakeService::Download(const v1::MatrixRef& matrix) {
  v1::DownloadTilesRequest request;
  *request.mutable_matrix() = matrix;
  double value = NAN;
  const auto write = [&](const internal::SharedDownload& message, bool) {
    std::memcpy(&value, std::string(message.tile().data()).data(), sizeof value);
    return true;
  };
  TestCall call(user_);
  RETURN_IF_ERROR(DownloadTiles(*gateway_, request, write, call));
  return value;
}

bool FakeService::IsEmpty() {
  gateway_->Expire();
  const v1::Pool pool = gateway_->Measure().pool;
  return pool.matrices() == 0 && pool.active_jobs() == 0 && pool.reserved_bytes_per_rank() == 0 &&
         rank_->IsEmpty() &&
         (folder_.empty() || (std::filesystem::is_empty(folder_ + "/matrices") &&
                              std::filesystem::is_empty(folder_ + "/names")));
}

}  // namespace tilewise::server
