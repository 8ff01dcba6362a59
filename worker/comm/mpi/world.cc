#include "worker/comm/mpi/world.h"

#include <cstdlib>
#include <cstring>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/comm/mpi/interfaces.h"

namespace tilewise {

absl::Status MpiStatus(const char* call, int code) {
  if (code == MPI_SUCCESS) return absl::OkStatus();
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  return absl::InternalError(absl::StrCat(call, " failed: ", std::string_view(text, length)));
}

std::string MpiLibrary() {
  char text[MPI_MAX_LIBRARY_VERSION_STRING] = {};
  int length = 0;
  MPI_Get_library_version(text, &length);
  return {text, std::strcspn(text, ",\n")};
}

MpiGroup::~MpiGroup() {
  const auto lock = progress_.Lock();
  if (handle_ != MPI_COMM_NULL) MPI_Comm_free(&handle_);
}

absl::Status MpiGroup::Split(int color) {
  const auto lock = progress_.Lock();
  return MpiStatus("MPI_Comm_split", MPI_Comm_split(MPI_COMM_WORLD, color, /*key=*/0, &handle_));
}

absl::StatusOr<std::unique_ptr<MpiWorld>> MpiWorld::Start() {
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized != 0) return absl::FailedPreconditionError("MPI starts only once in a process");
  // Open MPI's choice for two ranks moves 8 KB at each poll, which leaves nothing to overlap.
  setenv("OMPI_MCA_coll_libnbc_ireduce_algorithm", "binomial", /*overwrite=*/0);
  // Slurm offers munge first. Our PMIx lacks it, and would print a page about that on each rank.
  if (const char* const offered = std::getenv("PMIX_SECURITY_MODE");
      offered != nullptr && std::strstr(offered, "native") != nullptr) {
    setenv("PMIX_MCA_psec", "native", /*overwrite=*/0);
  }
  AvoidContainerInterfaces();
  int provided = 0;
  const int code = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  if (code != MPI_SUCCESS) return absl::InternalError(absl::StrCat("MPI_Init failed: code ", code));
  std::unique_ptr<MpiWorld> world(new MpiWorld);
  if (provided < MPI_THREAD_SERIALIZED) {
    return absl::FailedPreconditionError("this MPI library lacks MPI_THREAD_SERIALIZED");
  }
  RETURN_IF_ERROR(world->FindRanks());
  return world;
}

MpiWorld::~MpiWorld() {
  const auto lock = progress_.Lock();
  MPI_Finalize();
}

absl::Status MpiWorld::FindRanks() {
  const auto lock = progress_.Lock();
  // Communicators split from the world inherit its handler.
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  MPI_Comm host = MPI_COMM_NULL;
  RETURN_IF_ERROR(MpiStatus(
      "MPI_Comm_split_type",
      MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host)));
  int count = 0;
  MPI_Comm_size(host, &count);
  neighbors_.resize(count);
  const int code = MPI_Allgather(&rank_, 1, MPI_INT, neighbors_.data(), 1, MPI_INT, host);
  MPI_Comm_free(&host);
  return MpiStatus("MPI_Allgather", code);
}

absl::StatusOr<std::vector<std::string>> MpiWorld::AllGather(std::string_view mine) {
  const auto lock = progress_.Lock();
  const int length = static_cast<int>(mine.size());
  std::vector<int> lengths(size_);
  RETURN_IF_ERROR(MpiStatus("MPI_Allgather", MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1,
                                                           MPI_INT, MPI_COMM_WORLD)));
  std::vector<int> offsets(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), offsets.begin(), 0);
  std::string joined(offsets.back() + lengths.back(), '\0');
  RETURN_IF_ERROR(MpiStatus(
      "MPI_Allgatherv", MPI_Allgatherv(mine.data(), length, MPI_BYTE, joined.data(), lengths.data(),
                                       offsets.data(), MPI_BYTE, MPI_COMM_WORLD)));
  std::vector<std::string> all(size_);
  for (int rank = 0; rank < size_; ++rank) all[rank] = joined.substr(offsets[rank], lengths[rank]);
  return all;
}

absl::Status MpiWorld::Agree(const absl::Status& mine) {
  // One byte of code, then the message.
  ASSIGN_OR_RETURN(const std::vector<std::string> all,
                   AllGather(static_cast<char>(mine.code()) + std::string(mine.message())));
  for (int rank = 0; rank < size_; ++rank) {
    const auto code = static_cast<absl::StatusCode>(all[rank].front());
    if (code == absl::StatusCode::kOk) continue;
    return absl::Status(code, absl::StrCat("rank ", rank, ": ", all[rank].substr(1)));
  }
  return absl::OkStatus();
}

}  // namespace tilewise
