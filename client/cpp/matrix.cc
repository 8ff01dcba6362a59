#include "client/cpp/matrix.h"

#include "client/cpp/blas.h"
#include "client/cpp/internal/download.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/recorder.h"

namespace tilewise {
namespace {

// A matrix up to this size comes back on the stream of batches, which saves a call.
constexpr int64_t kMaxFetchBytes = 64 << 10;

}  // namespace

Matrix::Matrix(std::shared_ptr<const internal::Resident> resident, std::string name)
    : resident_(std::move(resident)), name_(std::move(name)), window_(Whole(resident_->shape)) {}

uint64_t Matrix::id() const { return resident_->Send().ok() ? resident_->id : 0; }

ScalarType Matrix::type() const { return resident_->type; }

bool Matrix::is_vector() const {
  return resident_->vector && (window_.rows == 1 || window_.cols == 1);
}

Matrix Matrix::View() const {
  Matrix view = *this;
  view.name_.clear();
  view.is_view_ = true;
  return view;
}

Matrix Matrix::Transposed() const {
  Matrix view = View();
  view.transposed_ = !transposed_;
  return view;
}

Matrix Matrix::Adjoint() const {
  Matrix view = Transposed();
  view.conjugated_ = IsComplex(type()) && !conjugated_;
  return view;
}

absl::StatusOr<Matrix> Matrix::Window(Rect rect) const {
  if (!Contains(shape(), rect)) {
    return absl::OutOfRangeError(absl::StrCat("the window ", ToString(rect), " lies outside the ",
                                              ToString(shape()), " matrix"));
  }
  if (transposed_) rect = {rect.col, rect.row, rect.cols, rect.rows};
  Matrix view = View();
  view.window_ = {window_.row + rect.row, window_.col + rect.col, rect.rows, rect.cols};
  return view;
}

absl::StatusOr<StepReport> Matrix::Wait() const {
  RETURN_IF_ERROR(resident_->Send());
  if (resident_->job_id != 0) {
    const absl::StatusOr<JobInfo> job =
        internal::WaitForJob(*resident_->session, resident_->job_id, absl::InfiniteDuration());
    if (job.ok()) {
      // A later step's failure does not spoil this one's output.
      if (resident_->step < job->steps.size()) {
        const StepInfo& step = job->steps[resident_->step];
        if (step.report) return *step.report;
        RETURN_IF_ERROR(step.error);
      }
      RETURN_IF_ERROR(job->error);
    } else if (!absl::IsNotFound(job.status())) {
      return job.status();
    }
  }
  // A download waits for a pending matrix and gives a failed one's error.
  ASSIGN_OR_RETURN(const Matrix nothing, Window({}));
  internal::ProgressMeter meter(*resident_->session, Progress::Phase::kDownload, 0);
  RETURN_IF_ERROR(internal::Download(nothing, {.type = type()}, meter));
  return StepReport();
}

absl::Status Matrix::Download(MutableHostView out) const {
  RETURN_IF_ERROR(internal::CheckView(out));
  if (out.shape != shape() || out.type != type()) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot download a ", ToString(shape()), " ", Name(type()), " matrix into a ",
                     ToString(out.shape), " ", Name(out.type), " view"));
  }
  const int64_t bytes = resident_->shape.elements() * SizeOf(type());
  if (bytes <= kMaxFetchBytes && !conjugated_) {
    const std::optional<std::string> fetched = resident_->session->recorder().Fetch(*resident_);
    if (fetched && std::ssize(*fetched) == bytes) {
      const auto whole =
          HostView::Packed(fetched->data(), type(), resident_->shape, Order::kRowMajor);
      CopyElements(whole.Window(window_), transposed_ ? out.Transposed() : out);
      return absl::OkStatus();
    }
  }
  RETURN_IF_ERROR(resident_->Send());
  if (resident_->job_id != 0 && resident_->session->reports_progress()) {
    RETURN_IF_ERROR(Wait().status());
  }
  internal::ProgressMeter meter(*resident_->session, Progress::Phase::kDownload,
                                shape().elements());
  absl::Status status = internal::InOneGeneration(*this, [&](internal::Generation generation) {
    return internal::Download(*this, out, meter, generation);
  });
  if (resident_->job_id != 0) resident_->session->CancelJobIfStopped(resident_->job_id);
  return status;
}

absl::StatusOr<HostMatrix> Matrix::Download(Order order) const {
  ASSIGN_OR_RETURN(HostMatrix result, HostMatrix::Zeros(type(), shape(), order));
  RETURN_IF_ERROR(Download(result.mutable_view()));
  return result;
}

absl::StatusOr<Matrix> Matrix::Persist(const std::string& name,
                                       std::optional<absl::Duration> ttl) const {
  Matrix whole = *this;
  if (is_view_) {
    ASSIGN_OR_RETURN(whole, Copy({internal::Access::SessionOf(*this), {}}, *this));
  }
  RETURN_IF_ERROR(whole.Wait().status());
  v1::PersistMatrixRequest request;
  request.mutable_matrix()->set_id(whole.id());
  request.set_name(name);
  if (ttl) *request.mutable_ttl() = internal::ToProto(*ttl);
  const std::shared_ptr<internal::SessionState> session = resident_->session->shared_from_this();
  session->recorder().Flush();  // a recorded step may use the matrix that loses the name
  request.set_session_id(session->id());
  ASSIGN_OR_RETURN(const auto named, session->CallPatiently<v1::Matrix>("PersistMatrix", request));
  if (named.id() != whole.id())
    return internal::Access::MakeMatrix(session, internal::FromProto(named));
  whole.name_ = name;
  return whole;
}

}  // namespace tilewise
