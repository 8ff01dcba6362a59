#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/data_root.h"
#include "core/npy.h"
#include "core/plan/npy_panels.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/runtime/operations/npy_staging.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

// Collective. Gives every rank the short ASCII `name` that one of them passes; the others pass "".
absl::StatusOr<std::string> ShareName(Context& ctx, std::string name) {
  constexpr size_t kMaxLength = 64;
  name.resize(kMaxLength);
  std::vector<double> letters(name.begin(), name.end());
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduceHost(letters, Reduction::kMax)));
  return std::string(letters.begin(), std::ranges::find(letters, 0.0));
}

// Collective. Writes A's rows, which are the columns of Aᵀ, from byte `offset` on.
absl::Status WriteRows(Context& ctx, const Operand& a, const File& file, int64_t offset) {
  const NpyPanels panels(ctx.pool(), a.type(), a.shape(), Order::kRowMajor);
  NpyStaging staging(ctx);
  for (Index panel = 0; panel < panels.count(); ++panel) {
    RETURN_IF_ERROR(ctx.Checkpoint(static_cast<double>(panel) / panels.count()));
    RETURN_IF_ERROR(ctx.Agree(staging.Allocate(a.type(), panels.Pieces(panel))));
    const Operand transposed = {a.Sub(panels.rect(panel)).matrix,
                                a.op == Op::kNone ? Op::kTranspose : Op::kNone};
    RETURN_IF_ERROR(Copy(ctx, transposed, staging.view()));
    if (a.op == Op::kAdjoint) ctx.stream().Conjugate(staging.view().local);
    RETURN_IF_ERROR(ctx.Agree(staging.Drain([&](std::span<std::byte> piece) {
      return file.WriteAt(offset + panels.Start(panel, ctx.rank()) * SizeOf(a.type()), piece);
    })));
  }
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
