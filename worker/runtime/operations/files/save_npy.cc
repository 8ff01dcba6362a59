#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/files/data_root.h"
#include "core/files/npy_panels.h"
#include "core/files/page_writers.h"
#include "core/formats/npy.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/runtime/operations/files/npy_staging.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

// Collective. Gives every rank the short ASCII `name` that one of them passes; the others pass "".
absl::StatusOr<std::string> ShareName(Context& ctx, std::string name) {
  constexpr size_t kMaxLength = 64;
  name.resize(kMaxLength);
  std::vector<double> letters(name.begin(), name.end());
  RETURN_IF_ERROR(ctx.MaxOverRanks(letters));
  return std::string(letters.begin(), std::ranges::find(letters, 0.0));
}

// Writes the pieces of each panel in turn, so that no page of the file has two writers.
class PanelWriter {
 public:
  // The elements start at byte `offset`.
  PanelWriter(Context& ctx, const NpyPanels& panels, const File& file, int64_t offset)
      : ctx_(ctx), panels_(panels), file_(file), offset_(offset), heads_(ctx) {}

  // Collective. `piece` is this rank's.
  absl::Status Write(Index panel, NpyStaging& piece) {
    const ScalarType type = piece.view().type();
    const Shares shares = Share(panel, piece.view());
    const Shape received{shares.received_bytes / SizeOf(type), 1};
    RETURN_IF_ERROR(
        ctx_.Agree(heads_.Allocate(type, ctx_.pool().Distribute(received, Layout::kReplicated))));
    std::vector<Receive> receives;
    receives.reserve(shares.heads.size());
    for (const Extent& head : shares.heads) {
      receives.push_back({head.rank, heads_.view().local.data + head.start, head.bytes});
    }
    if (!shares.sends.empty() || !receives.empty()) {
      RETURN_IF_ERROR(ctx_.Wait(ctx_.communicator().Exchange(shares.sends, receives)));
    }
    absl::Status written = WriteExtents({shares.own}, piece);
    if (written.ok()) written = WriteExtents(shares.heads, heads_);
    return ctx_.Agree(written);
  }

 private:
  // Bytes of `rank`'s piece, which lie at `start` in a buffer here and go to `offset` in the file.
  struct Extent {
    int rank = 0;
    int64_t start = 0;
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  // What this rank does with a panel.
  struct Shares {
    Extent own;
    std::vector<Send> sends;
    std::vector<Extent> heads;  // of other ranks' pieces
    int64_t received_bytes = 0;
  };

  Shares Share(Index panel, const DistView& piece) {
    const int64_t size = SizeOf(piece.type());
    Shares shares;
    int64_t offset = offset_ + panels_.Start(panel, 0) * size;
    for (int rank = 0; rank < ctx_.communicator().size(); ++rank) {
      const int64_t bytes = piece.distribution.LocalShape(rank).elements() * size;
      const PageWriters::Head head = writers_.Next(rank, offset, bytes);
      const int64_t given = head.writer == rank ? 0 : head.bytes;
      if (rank == ctx_.rank()) {
        shares.own = {rank, given, offset + given, bytes - given};
        if (given > 0) shares.sends.push_back({head.writer, piece.local.data, given});
      } else if (head.writer == ctx_.rank() && given > 0) {
        shares.heads.push_back({rank, shares.received_bytes, offset, given});
        shares.received_bytes += given;
      }
      offset += bytes;
    }
    return shares;
  }

  absl::Status WriteExtents(const std::vector<Extent>& extents, NpyStaging& buffer) const {
    return buffer.Drain([&](std::span<std::byte> bytes) {
      for (const Extent& extent : extents) {
        RETURN_IF_ERROR(file_.WriteAt(extent.offset, bytes.subspan(extent.start, extent.bytes)));
      }
      return absl::OkStatus();
    });
  }

  Context& ctx_;
  const NpyPanels& panels_;
  const File& file_;
  const int64_t offset_;
  PageWriters writers_;
  NpyStaging heads_;
};

// Collective. Writes A's rows, which are the columns of Aᵀ, from byte `offset` on.
absl::Status WriteRows(Context& ctx, const Operand& a, const File& file, int64_t offset) {
  const NpyPanels panels(ctx.pool(), a.type(), a.shape(), Order::kRowMajor);
  NpyStaging staging(ctx);
  PanelWriter writer(ctx, panels, file, offset);
  for (Index panel = 0; panel < panels.count(); ++panel) {
    RETURN_IF_ERROR(ctx.Checkpoint(static_cast<double>(panel) / panels.count()));
    RETURN_IF_ERROR(ctx.Agree(staging.Allocate(a.type(), panels.Pieces(panel))));
    const Operand transposed = {a.Sub(panels.rect(panel)).matrix,
                                a.op == Op::kNone ? Op::kTranspose : Op::kNone};
    RETURN_IF_ERROR(Copy(ctx, transposed, staging.view()));
    if (a.op == Op::kAdjoint && IsComplex(a.type())) ctx.stream().Conjugate(staging.view().local);
    RETURN_IF_ERROR(writer.Write(panel, staging));
  }
  // Each host's cache must reach the file server before the file gets its name.
  return ctx.Agree(ctx.timer().During(Phase::kTransfer, [&] { return file.Sync(); }));
}

// Rank 0 makes the file under a temporary name, all ranks fill it, and rank 0 renames it.
absl::Status Execute(const v1::SaveNpy& save, StepScope& scope) {
  Context& ctx = scope.ctx();
  const Operand& a = scope.operand(save.a());
  const std::string header = FormatNpyHeader(a.type(), a.shape(), save.vector());
  const absl::StatusOr<DataRoot> root = DataRoot::Open(scope.data_root());
  std::optional<PendingFile> pending;
  const auto create = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(PendingFile file,
                     root->Create(save.path(), a.shape().elements() * SizeOf(a.type())));
    return pending.emplace(std::move(file)).file().WriteAt(0, std::as_bytes(std::span(header)));
  };
  RETURN_IF_ERROR(ctx.Agree(root.ok() && ctx.rank() == 0 ? create() : root.status()));
  ASSIGN_OR_RETURN(const std::string name,
                   ShareName(ctx, pending ? pending->temporary_name() : ""));
  const absl::StatusOr<File> file = root->Join(save.path(), name);
  RETURN_IF_ERROR(ctx.Agree(file.status()));
  RETURN_IF_ERROR(WriteRows(ctx, a, *file, std::ssize(header)));
  return ctx.Agree(pending ? pending->Commit() : absl::OkStatus());
}

const bool kRegistered = OperationTable<StepScope>::Add(Execute);

}  // namespace
}  // namespace tilewise
