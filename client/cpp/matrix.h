// A handle on a matrix that lives on the pool.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/host_matrix.h"
#include "client/cpp/info.h"

namespace tilewise {

namespace internal {
struct Access;
struct Resident;
}  // namespace internal

// Cheap to copy, immutable and thread-safe. It keeps its session open. An unnamed matrix is freed
// when its last handle or view goes. The matrix may still be pending: later steps can use it at
// once, and a failure shows in Wait or Download.
class Matrix {
 public:
  // That of the whole stored matrix, even in a view. Sends its batch; 0 if its step is refused.
  uint64_t id() const;
  // The name that this handle was given or found under. A view has none.
  const std::string& name() const { return name_; }

  ScalarType type() const;
  Shape shape() const { return Apply(transposed_ ? Op::kTranspose : Op::kNone, window_.shape()); }
  // Whether this single row or column stands for a 1-D array.
  bool is_vector() const;

  // Views, which copy nothing. Naming one never touches its source.
  Matrix Transposed() const;
  Matrix Adjoint() const;
  absl::StatusOr<Matrix> Window(Rect rect) const;

  // Blocks until the matrix's job or batch has ended. Returns the report of the step that made it,
  // which is blank for an upload, a matrix found by name, or a job that the service no longer
  // lists.
  absl::StatusOr<StepReport> Wait() const;

  // `out` has this matrix's shape and type. After an error it may be partly written.
  absl::Status Download(MutableHostView out) const;
  absl::StatusOr<HostMatrix> Download(Order order = Order::kColumnMajor) const;

  // Waits for the matrix and names it, so that it outlives the session. A view, or a matrix that
  // has another name, is copied first. Returns the named matrix.
  absl::StatusOr<Matrix> Persist(const std::string& name,
                                 std::optional<absl::Duration> ttl = std::nullopt) const;

 private:
  friend struct internal::Access;

  Matrix(std::shared_ptr<const internal::Resident> resident, std::string name);
  Matrix View() const;

  std::shared_ptr<const internal::Resident> resident_;
  std::string name_;
  // In the stored matrix, before the transpose.
  Rect window_;
  bool transposed_ = false;
  bool conjugated_ = false;
  // Even if it shows the whole matrix as it is.
  bool is_view_ = false;
};

}  // namespace tilewise
