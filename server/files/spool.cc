#include "server/files/spool.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

constexpr size_t kMaxFileNameBytes = 4096;
constexpr std::string_view kScratchName = "the service's scratch space";
constexpr std::string_view kOtherWay = "; `tilewise put` reads files on the client instead";

}  // namespace

absl::Status Spool::Expect(int64_t file_count) {
  if (file_count < 1 || file_count > limits_.files) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the file_count is ", file_count, "; a call takes from 1 to ", limits_.files, " files"));
  }
  file_count_ = file_count;
  ASSIGN_OR_RETURN(file_, OpenScratch(std::string(kScratchName)));
  return absl::OkStatus();
}

absl::Status Spool::StartFile(const std::string& name, int64_t size,
                              std::vector<std::string> columns) {
  RETURN_IF_ERROR(CheckLastIsWhole());
  if (name.empty() || name.size() > kMaxFileNameBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a file's name has ", name.size(), " bytes; it must have from 1 to ", kMaxFileNameBytes));
  }
  if (std::ssize(entries_) == file_count_) {
    return absl::InvalidArgumentError(
        absl::StrCat("more files came than the file_count, which is ", file_count_));
  }
  if (size < 0) return absl::InvalidArgumentError(absl::StrCat(name, ": its size is ", size));
  name_bytes_ += std::ssize(name);
  // An empty name takes memory too.
  for (const std::string& column : columns) name_bytes_ += std::ssize(column) + 8;
  if (name_bytes_ > limits_.name_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(name, ": the names of the files and their columns pass the limit of ",
                     limits_.name_bytes, " bytes"));
  }
  entries_.push_back({name, promised_bytes_, size, std::move(columns)});
  if (size > limits_.bytes - promised_bytes_) return TooLarge(entries_.back(), "");
  promised_bytes_ += size;
  return CheckRoom(entries_.back(), size);
}

absl::Status Spool::Append(std::string_view data) {
  if (entries_.empty()) return absl::InvalidArgumentError("data came before any file's header");
  const Entry& entry = entries_.back();
  if (std::ssize(data) > promised_bytes_ - received_bytes_) {
    return absl::InvalidArgumentError(
        absl::StrCat(entry.name, ": more bytes came than its size, which is ", entry.size));
  }
  // Other calls fill the disk meanwhile.
  RETURN_IF_ERROR(CheckRoom(entry, std::ssize(data)));
  RETURN_IF_ERROR(file_->WriteAt(received_bytes_, std::as_bytes(std::span(data))));
  received_bytes_ += std::ssize(data);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<MatrixInput>> Spool::Finish() {
  RETURN_IF_ERROR(CheckLastIsWhole());
  if (std::ssize(entries_) < file_count_) {
    return absl::InvalidArgumentError(
        absl::StrCat("the stream ended after ", entries_.size(), " of ", file_count_, " files"));
  }
  std::vector<MatrixInput> inputs;
  inputs.reserve(entries_.size());
  for (Entry& entry : entries_) {
    inputs.push_back({entry.name, [this, &entry] { return Open(entry); }, std::move(entry.columns),
                      [this, &entry](int64_t text_bytes) { return Watch(entry, text_bytes); }});
  }
  return inputs;
}

absl::Status Spool::CheckLastIsWhole() const {
  if (received_bytes_ == promised_bytes_) return absl::OkStatus();
  const Entry& last = entries_.back();
  return absl::InvalidArgumentError(absl::StrCat(
      last.name, ": only ", received_bytes_ - last.offset, " of its ", last.size, " bytes came"));
}

absl::Status Spool::CheckRoom(const Entry& entry, int64_t more_bytes) const {
  struct statvfs disk{};
  if (fstatvfs(file_->descriptor(), &disk) != 0) return FileError(kScratchName);
  const uint64_t room = uint64_t{disk.f_bavail} * disk.f_frsize;
  const int64_t spare = std::min(limits_.spare_disk_bytes, std::max(promised_bytes_, text_bytes_));
  // File systems that do not know their size report no blocks.
  if (disk.f_blocks == 0 || std::cmp_less_equal(more_bytes + spare, room)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(entry.name, ": needs ", more_bytes + spare,
                                                   " free bytes in ", kScratchName, ", which has ",
                                                   room, kOtherWay));
}

absl::Status Spool::TooLarge(const Entry& entry, std::string_view when) const {
  return absl::ResourceExhaustedError(absl::StrCat(entry.name, ": ", when,
                                                   "the files pass the service's limit of ",
                                                   limits_.bytes, " bytes", kOtherWay));
}

absl::StatusOr<File> Spool::Open(const Entry& entry) const {
  if (call_.Ended()) return CallEnded();
  if (entries_.size() == 1) {
    File whole(fcntl(file_->descriptor(), F_DUPFD_CLOEXEC, 0), entry.name);
    if (whole.descriptor() < 0 || lseek(whole.descriptor(), 0, SEEK_SET) != 0) {
      return FileError(entry.name);
    }
    return whole;
  }
  // The readers take a whole file, and a descriptor for each shard would run out.
  constexpr int64_t kPieceBytes = 1 << 20;
  ASSIGN_OR_RETURN(File copy, OpenScratch(entry.name));
  std::vector<std::byte> piece;
  for (int64_t done = 0; done < entry.size; done += kPieceBytes) {
    if (call_.Ended()) return CallEnded();
    RETURN_IF_ERROR(CheckRoom(entry, entry.size - done));
    piece.resize(std::min(kPieceBytes, entry.size - done));
    RETURN_IF_ERROR(file_->ReadAt(entry.offset + done, piece));
    RETURN_IF_ERROR(copy.WriteAt(done, piece));
  }
  return copy;
}

absl::Status Spool::Watch(Entry& entry, int64_t text_bytes) {
  if (call_.Ended()) return CallEnded();
  if (text_bytes > entry.text_bytes) {
    text_bytes_ += text_bytes - std::exchange(entry.text_bytes, text_bytes);
  }
  if (text_bytes_ > limits_.bytes) return TooLarge(entry, "after gzip, ");
  // The reader of a large coordinate file writes to the same disk.
  return CheckRoom(entry, 0);
}

}  // namespace tilewise::server
