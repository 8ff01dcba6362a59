// What lies where in a state directory.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "server/catalogue/catalogue.h"

namespace tilewise::server {

// Thread-safe.
class StateFiles {
 public:
  explicit StateFiles(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string catalogue() const { return path_ + "/catalogue.db"; }
  std::string commit_mark() const { return path_ + "/commit-mark"; }
  std::string matrices() const { return path_ + "/matrices"; }

  // Makes the folders inside it, and closes all that is there to other accounts.
  absl::Status Prepare() const;
  absl::StatusOr<std::set<uint64_t>> ListMatrixFiles() const;

  // A name file repeats what the catalogue says of a named matrix. Only recovery reads it.
  std::string NameFile(uint64_t id) const;
  absl::StatusOr<std::set<uint64_t>> ListNameFiles() const;
  absl::Status WriteNameFile(const Matrix& matrix) const;
  absl::StatusOr<Matrix> ReadNameFile(uint64_t id) const;
  void RemoveNameFile(uint64_t id) const;

 private:
  std::string names() const { return path_ + "/names"; }

  std::string path_;
};

}  // namespace tilewise::server
