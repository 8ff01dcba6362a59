// One operation of a job, and what it takes as input.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "client/cpp/host_matrix.h"
#include "client/cpp/matrix.h"
#include "client/cpp/options.h"

namespace tilewise {

class MatrixFile;
namespace internal {
class StepWriter;
}

// An output of an earlier step of the same job. Both positions start at 0.
struct StepOutput {
  int step = 0;
  int output = 0;
  // All of it if unset.
  std::optional<Rect> window;
};

// A step's input. Host memory and files are read when the step is submitted, and not afterwards.
class Operand {
 public:
  Operand(Matrix matrix) : source_(std::move(matrix)) {}
  Operand(HostView view) : source_(view) {}
  Operand(MutableHostView view) : source_(HostView(view)) {}
  Operand(const HostMatrix& matrix) : source_(matrix.view()) {}
  Operand(std::shared_ptr<MatrixFile> file) : source_(std::move(file)) {}
  Operand(StepOutput output) : source_(output) {}

  // Unknown for a StepOutput.
  std::optional<ScalarType> type() const;
  std::optional<Shape> shape() const;
  bool is_vector() const;

  Operand Transposed() const;
  Operand Adjoint() const;
  Operand After(Op op) const;
  // Converts host elements and files as they upload, and a resident matrix through a temporary
  // copy. To convert a StepOutput, use a CopyStep.
  Operand As(ScalarType type) const;

 private:
  friend class internal::StepWriter;

  std::variant<Matrix, HostView, std::shared_ptr<MatrixFile>, StepOutput> source_;
  std::optional<ScalarType> converted_;
  bool transposed_ = false;
  bool conjugated_ = false;
};

// Submit keeps an output that is named, is marked `keep` or feeds no later step. Run keeps only the
// first two kinds.
struct OutputOptions {
  MatrixOptions matrix;
  bool keep = false;
  // Run returns this output. If none is marked, it returns those of the last step.
  bool download = false;
};

// Made by functions such as MultiplyStep.
class Step {
 public:
  using Write = std::function<absl::Status(internal::StepWriter&)>;

  explicit Step(Write write) : write_(std::move(write)) {}

  OutputOptions& output(size_t position = 0) {
    if (position >= outputs_.size()) outputs_.resize(position + 1);
    return outputs_[position];
  }
  // For the step's large products. The session's if unset.
  std::optional<Precision>& precision() { return precision_; }

 private:
  friend class internal::StepWriter;

  Write write_;
  std::vector<OutputOptions> outputs_;
  std::optional<Precision> precision_;
};

}  // namespace tilewise
