#include <utility>

#include "absl/strings/str_cat.h"
#include "core/files/data_root.h"
#include "core/files/npy_panels.h"
#include "core/formats/npy.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/runtime/operations/files/npy_staging.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

struct NpyFile {
  File file;
  NpyHeader header;
};

// The file may have changed since the step was made, and a step can claim anything.
absl::StatusOr<NpyFile> OpenShard(const std::string& root, const std::string& path,
                                  const DistView& to) {
  ASSIGN_OR_RETURN(const DataRoot data, DataRoot::Open(root));
  ASSIGN_OR_RETURN(File file, data.OpenToRead(path));
  ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(file));
  if (header.shape != to.shape() || (IsComplex(header.type()) && !IsComplex(to.type()))) {
    return absl::FailedPreconditionError(absl::StrCat(path, ": holds ", ToString(header.shape), " ",
                                                      Name(header.type()), " but the step expects ",
                                                      ToString(to.shape()), " ", Name(to.type()),
                                                      "; inspect the files again"));
  }
  return NpyFile{std::move(file), header};
}

// A file that is replaced as the ranks open it must not give a mixture of two matrices, or two
// different cuts into panels.
absl::Status AgreeOnFile(Context& ctx, const absl::StatusOr<NpyFile>& shard) {
  const absl::StatusOr<double> stamp = shard.ok() ? shard->file.ModifiedAt() : shard.status();
  RETURN_IF_ERROR(ctx.Agree(stamp.status()));
  const double order = static_cast<double>(shard->header.order);
  double extremes[] = {*stamp, -*stamp, order, -order};
  RETURN_IF_ERROR(ctx.MaxOverRanks(extremes));
  if (extremes[0] == -extremes[1] && extremes[2] == -extremes[3]) return absl::OkStatus();
  return ctx.Agree(absl::FailedPreconditionError(absl::StrCat(
      shard->file.name(), ": the ranks see different versions of it; is it being written?")));
}

absl::Status Execute(const v1::LoadNpy& load, StepScope& scope) {
  Context& ctx = scope.ctx();
  const DistView output = scope.output(0);
  NpyStaging staging(ctx);
  Index first_row = 0;
  double loaded = 0;
  for (const v1::NpyShard& message : load.shards()) {
    const DistView to = output.Sub({first_row, 0, message.rows(), load.cols()});
    first_row += message.rows();
    const absl::StatusOr<NpyFile> shard = OpenShard(scope.data_root(), message.path(), to);
    RETURN_IF_ERROR(AgreeOnFile(ctx, shard));
    const Order order = shard->header.order;
    const NpyPanels panels(ctx.pool(), to.type(), to.shape(), order);
    for (Index panel = 0; panel < panels.count(); ++panel) {
      RETURN_IF_ERROR(ctx.Checkpoint(loaded / output.shape().elements()));
      absl::Status read = staging.Allocate(to.type(), panels.Pieces(panel));
      if (read.ok()) {
        read = staging.Fill([&](std::span<std::byte> piece) {
          return ReadNpyElements(shard->file, shard->header, panels.Start(panel, ctx.rank()),
                                 std::ssize(piece) / SizeOf(to.type()), to.type(), piece.data());
        });
      }
      RETURN_IF_ERROR(ctx.Agree(read));
      const Op op = order == Order::kRowMajor ? Op::kTranspose : Op::kNone;
      RETURN_IF_ERROR(Copy(ctx, {staging.view(), op}, to.Sub(panels.rect(panel))));
      loaded += panels.rect(panel).shape().elements();
    }
  }
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<StepScope>::Add(Execute);

}  // namespace
}  // namespace tilewise
