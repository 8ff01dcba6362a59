// Writes a command's result to standard output, as text or as one line of JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cpp/lbfgs.h"
#include "client/cpp/matrix.h"

namespace tilewise::cli {

struct StoredMatrix {
  // A path or "@name".
  std::string destination;
  Matrix matrix;
};

class Printer {
 public:
  explicit Printer(const Arguments& arguments);

  void Pool(const std::string& address, const PoolInfo& pool) const;
  void Stopped(const std::string& address) const;
  void Matrices(const std::vector<MatrixInfo>& matrices) const;
  void Stored(const StoredMatrix& stored) const;
  void Renamed(const MatrixInfo& matrix) const;
  void Head(const std::string& name, const Matrix& matrix, const HostMatrix& corner) const;
  // `accepted` is the outcome of a push.
  void History(const std::string& name, const MatrixSpec& spec, LbfgsState state,
               std::optional<bool> accepted = std::nullopt) const;
  void Deleted(const std::vector<std::string>& names) const;
  void Plans(const std::vector<StepPlan>& plans) const;
  void Computed(const std::vector<StoredMatrix>& outputs, const JobInfo& job) const;
  // `attached` says whether `run` or `submit` found the job already there.
  void JobStatus(const JobInfo& job, const std::vector<StoredMatrix>& outputs = {},
                 std::optional<bool> attached = std::nullopt) const;
  // As text, the id alone, for a script to capture.
  void Submitted(const JobInfo& job, bool attached) const;
  void Jobs(const std::vector<JobInfo>& jobs) const;

 private:
  void Destination(const std::string& destination, ScalarType type, Shape shape, bool vector) const;

  bool json_;
};

}  // namespace tilewise::cli
