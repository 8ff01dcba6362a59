#include "client/cpp/files.h"

#include <filesystem>
#include <future>
#include <utility>

#include "client/cpp/internal/download.h"
#include "client/cpp/internal/step_writer.h"
#include "client/cpp/internal/upload.h"

namespace tilewise {
namespace {

namespace fs = std::filesystem;
using internal::Access;
using internal::CheckConversion;

// `path` relative to the data root, if it is a .npy path that the ranks can reach.
absl::StatusOr<std::optional<std::string>> PathOnRanks(const Session& session,
                                                       const std::string& path) {
  if (!path.ends_with(".npy")) return std::nullopt;
  ASSIGN_OR_RETURN(const PoolInfo pool, session.GetPool());
  if (pool.data_root.empty()) return std::nullopt;
  std::error_code error;
  const fs::path relative =
      fs::weakly_canonical(fs::absolute(path, error), error).lexically_relative(pool.data_root);
  if (error || relative.empty() || *relative.begin() == "..") return std::nullopt;
  return relative.string();
}

absl::StatusOr<Matrix> LoadOnRanks(const Session& session, const std::string& pattern,
                                   const LoadOptions& options) {
  v1::InspectFilesRequest request;
  request.set_pattern(pattern);
  ASSIGN_OR_RETURN(v1::LoadNpy load,
                   Access::State(session)->CallPatiently<v1::LoadNpy>("InspectFiles", request));
  ASSIGN_OR_RETURN(const ScalarType stored, FromProto(load.type()));
  RETURN_IF_ERROR(CheckConversion(pattern, stored, options.type.value_or(stored)));
  load.set_type(ToProto(options.type.value_or(stored)));
  Step step([&](internal::StepWriter& writer) {
    *writer.step().mutable_load_npy() = load;
    return absl::OkStatus();
  });
  step.output().matrix = options.matrix;
  step.output().matrix.vector |= load.vector();
  ASSIGN_OR_RETURN(const Job job, session.Submit({step}));
  RETURN_IF_ERROR(job.Wait().status());
  return job.Output(0);
}

absl::Status SaveOnRanks(const Session& session, const Matrix& matrix, const std::string& path) {
  const Step step([&](internal::StepWriter& writer) {
    v1::SaveNpy& save = *writer.step().mutable_save_npy();
    save.set_path(path);
    save.set_vector(matrix.is_vector());
    return writer.Write(matrix, save.mutable_a());
  });
  ASSIGN_OR_RETURN(const Job job, session.Submit({step}));
  return job.Wait().status();
}

// Writes each band while the next one downloads.
absl::Status WriteBands(const Matrix& matrix, MatrixWriter& writer,
                        internal::Generation generation) {
  internal::ProgressMeter meter(*Access::ResidentOf(matrix).session, Progress::Phase::kDownload,
                                matrix.shape().elements());
  std::string buffers[2];
  std::future<absl::Status> written;
  for (Index index = 0; index < writer.band_count(); ++index) {
    ASSIGN_OR_RETURN(const Matrix band, matrix.Window(writer.Band(index)));
    std::string& buffer = buffers[index % 2];
    buffer.resize(band.shape().elements() * SizeOf(band.type()));
    RETURN_IF_ERROR(internal::Download(
        band, MutableHostView::Packed(buffer.data(), band.type(), band.shape(), writer.order()),
        meter, generation));
    if (written.valid()) RETURN_IF_ERROR(written.get());
    written = std::async(std::launch::async, [&writer, &buffer] { return writer.Write(buffer); });
  }
  return written.valid() ? written.get() : absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<MatrixFile>> MatrixFile::Open(const std::string& pattern,
                                                             const ReadOptions& options) {
  ASSIGN_OR_RETURN(std::vector<MatrixInput> inputs, FindMatrixInputs(pattern));
  ASSIGN_OR_RETURN(std::shared_ptr<MatrixFile> file, OpenInputs(std::move(inputs), options));
  file->pattern_ = pattern;
  file->has_path_ = true;
  return file;
}

absl::StatusOr<std::shared_ptr<MatrixFile>> MatrixFile::OpenInputs(std::vector<MatrixInput> inputs,
                                                                   const ReadOptions& options) {
  if (inputs.empty()) return absl::InvalidArgumentError("there is no file to open");
  std::shared_ptr<MatrixFile> file(new MatrixFile);
  ASSIGN_OR_RETURN(file->reader_, OpenMatrixInputs(inputs, options));
  file->pattern_ = inputs[0].name;
  file->inputs_ = std::move(inputs);
  file->read_options_ = options;
  file->info_ = file->reader_->info();
  return file;
}

absl::StatusOr<Matrix> MatrixFile::Load(const Session& session, const LoadOptions& options) {
  if (has_path_ && !read_options_.selects()) {
    ASSIGN_OR_RETURN(const auto on_ranks, PathOnRanks(session, pattern_));
    if (on_ranks) return LoadOnRanks(session, *on_ranks, options);
  }
  std::unique_ptr<MatrixReader> reader = std::move(reader_);
  if (!reader) {
    ASSIGN_OR_RETURN(reader, OpenMatrixInputs(inputs_, read_options_));
  }
  ASSIGN_OR_RETURN(reader, ReadAs(std::move(reader), options.type, pattern_));
  const MatrixFileInfo& info = reader->info();
  MatrixOptions matrix_options = options.matrix;
  matrix_options.vector |= info.vector;
  const auto next = [&]() -> absl::StatusOr<std::optional<internal::Block>> {
    ASSIGN_OR_RETURN(std::optional<MatrixBlock> block, reader->Next());
    if (!block) return std::nullopt;
    const auto data = std::make_shared<const std::string>(std::move(block->data));
    return internal::Block{
        block->rect, HostView::Packed(data->data(), info.type, block->rect.shape(), block->order),
        data};
  };
  absl::StatusOr<Matrix> matrix =
      internal::Upload(Access::State(session), info.type, info.shape, matrix_options, next);
  if (!absl::IsResourceExhausted(matrix.status())) return matrix;
  return absl::ResourceExhaustedError(absl::StrCat(pattern_, ": ", matrix.status().message()));
}

absl::StatusOr<Matrix> Load(const Session& session, const std::string& pattern,
                            const LoadOptions& options, const ReadOptions& read) {
  // Files that the ranks read need not be visible from this host.
  ASSIGN_OR_RETURN(const auto on_ranks, PathOnRanks(session, pattern));
  if (on_ranks && !read.selects()) return LoadOnRanks(session, *on_ranks, options);
  ASSIGN_OR_RETURN(const auto file, MatrixFile::Open(pattern, read));
  return file->Load(session, options);
}

absl::Status Save(const Matrix& matrix, const std::string& path) {
  const Session session = Access::SessionOf(matrix);
  ASSIGN_OR_RETURN(const auto on_ranks, PathOnRanks(session, path));
  if (on_ranks) return SaveOnRanks(session, matrix, *on_ranks);

  const Matrix source =
      matrix.is_vector() && matrix.shape().cols != 1 ? matrix.Transposed() : matrix;
  bool started = false;
  return internal::InOneGeneration(source, [&](internal::Generation generation) -> absl::Status {
    if (std::exchange(started, true) && IsStandardOutput(path)) {
      return absl::UnavailableError(absl::StrCat(
          kStandardOutputName, ": is incomplete, because the matrix was recomputed meanwhile"));
    }
    ASSIGN_OR_RETURN(const auto writer,
                     CreateMatrixWriter(path, source.type(), source.shape(), source.is_vector()));
    RETURN_IF_ERROR(source.Wait().status());
    RETURN_IF_ERROR(WriteBands(source, *writer, generation));
    return writer->Commit();
  });
}

}  // namespace tilewise
