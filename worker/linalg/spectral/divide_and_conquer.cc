#include "worker/linalg/spectral/divide_and_conquer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/spectral/eigh_blocking.h"
#include "core/status_macros.h"
#include "worker/device/spectral_kernels.h"
#include "worker/linalg/columns.h"

namespace tilewise {
namespace {

constexpr ScalarType kDouble = ScalarType::kFloat64;
static_assert(kMergeColumns == kMergeTableColumns && kLeafVectors == kLeafTableColumns);

Share ShareOf(const Context& ctx) { return {ctx.communicator().size(), ctx.rank()}; }

// Each entry comes from one rank, and is 0 on the others. So all ranks get the same bits.
absl::Status Collect(Context& ctx, View shares) {
  return ctx.Wait(ctx.communicator().AllReduce(Group::kWorld, shares));
}

// The ranks have the same numbers, so all find the same.
absl::Status RequireConverged(Context& ctx, const Spectra& spectra) {
  const auto finite = [](double value) { return std::isfinite(value); };
  if (std::ranges::all_of(spectra.values, finite) && std::ranges::all_of(spectra.first, finite)) {
    return absl::OkStatus();
  }
  return ctx.Agree(absl::InternalError("divide and conquer did not converge"));
}

}  // namespace

absl::StatusOr<DivideAndConquer> DivideAndConquer::Solve(Context& ctx, ScalarType type,
                                                         Tridiagonal matrix) {
  const Index n = std::ssize(matrix.diagonal);
  DivideAndConquer solver(ctx, type, n);
  double largest = 0;
  for (Index i = 0; i < n; ++i) {
    largest = std::max({largest, std::abs(matrix.diagonal[i]), std::abs(matrix.beside[i])});
  }
  const int exponent = largest > 0 ? std::ilogb(largest) + 1 : 0;
  for (std::vector<double>* entries : {&matrix.diagonal, &matrix.beside}) {
    for (double& entry : *entries) entry = std::ldexp(entry, -exponent);
  }

  const int levels = MergeLevels(ctx.pool(), n);
  const Index leaves = Index{1} << levels;
  for (Index leaf = 1; leaf < leaves; ++leaf) {
    const Index tear = PartStart(n, leaves, leaf);
    for (const Index i : {tear - 1, tear}) matrix.diagonal[i] -= std::abs(matrix.beside[tear - 1]);
  }
  ASSIGN_OR_RETURN(Spectra spectra, solver.SolveLeaves(matrix, leaves));
  for (Index merges = leaves / 2; merges > 0; merges /= 2) {
    RETURN_IF_ERROR(RequireConverged(ctx, spectra));
    RETURN_IF_ERROR(ctx.Checkpoint(0.5 / static_cast<double>(merges)));
    ASSIGN_OR_RETURN(spectra, solver.MergeLevel(spectra, matrix.beside, merges));
  }
  RETURN_IF_ERROR(RequireConverged(ctx, spectra));

  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index row) { return spectra.values[row]; });
  for (const Index row : order) {
    solver.values_.push_back(std::ldexp(spectra.values[row], exponent));
    solver.rows_.push_back(static_cast<double>(row));
  }
  return solver;
}

absl::StatusOr<Spectra> DivideAndConquer::SolveLeaves(const Tridiagonal& torn, Index leaves) {
  Stream& stream = ctx_->stream();
  leaf_count_ = leaves;
  const Index widest = CeilDiv(n_, leaves);
  ASSIGN_OR_RETURN(const Scratch diagonals, ctx_->Allocate(kDouble, Shape{n_, 2}));
  ASSIGN_OR_RETURN(const Scratch solved, ctx_->Allocate(kDouble, Shape{n_, kLeafVectors + widest}));
  ASSIGN_OR_RETURN(leaves_, ctx_->Allocate(type_, Shape{n_, widest}));
  RETURN_IF_ERROR(Upload(*ctx_, torn.diagonal, diagonals.local().Cols(0, 1)));
  RETURN_IF_ERROR(Upload(*ctx_, torn.beside, diagonals.local().Cols(1, 1)));
  stream.Fill(0, solved.local());
  stream.spectral().SolveLeaves(diagonals.local(), leaves, ShareOf(*ctx_), solved.local());
  RETURN_IF_ERROR(Collect(*ctx_, solved.local()));
  stream.Convert(solved.local().Cols(kLeafVectors, widest), leaves_.local());
  Spectra spectra;
  for (const auto& [column, to] : {std::pair(kLeafValue, &spectra.values),
                                   {kLeafFirst, &spectra.first},
                                   {kLeafLast, &spectra.last}}) {
    to->resize(n_);
    stream.CopyToHost(solved.local().Cols(column, 1).data, to->data(), n_ * SizeOf(kDouble));
  }
  RETURN_IF_ERROR(stream.Synchronize());
  return spectra;
}

absl::StatusOr<Spectra> DivideAndConquer::MergeLevel(const Spectra& below,
                                                     std::span<const double> couplings,
                                                     Index merges) {
  Stream& stream = ctx_->stream();
  ASSIGN_OR_RETURN(const Buffer pinned,
                   ctx_->device().AllocatePinned(n_ * kMergeColumns * SizeOf(kDouble)));
  const View mirror = pinned.view(kDouble, {n_, kMergeColumns});
  const MergeTable<double> host{mirror.as<double>(), n_};
  Level& level = levels_.emplace_back();
  for (Index merge = 0; merge < merges; ++merge) {
    const auto edge = [&](Index half) { return PartStart(n_, 2 * merges, 2 * merge + half); };
    Deflate({edge(0), edge(1), edge(2), couplings[edge(1) - 1]}, below, 2 * Epsilon(type_), host);
    level.active.push_back(host.At(kMergeActive, edge(0)));
  }

  ASSIGN_OR_RETURN(level.table, ctx_->Allocate(kDouble, mirror.shape()));
  const View table = level.table.local();
  const Index found = kMergeColumns - kOrigin;
  stream.CopyToDevice(mirror.Cols(0, kOrigin), table.Cols(0, kOrigin));
  stream.Fill(0, table.Cols(kOrigin, found));
  const auto run = [&](MergePass pass, Index first, Index end) {
    stream.spectral().RunMergePass(pass, ShareOf(*ctx_), table);
    return Collect(*ctx_, table.Cols(first, end - first));
  };
  RETURN_IF_ERROR(run(MergePass::kRoots, kOrigin, kExactWeight));
  RETURN_IF_ERROR(run(MergePass::kWeights, kExactWeight, kScale));
  RETURN_IF_ERROR(run(MergePass::kVectors, kScale, kMergeColumns));
  stream.CopyToHost(table.Cols(kOrigin, found), mirror.Cols(kOrigin, found));
  RETURN_IF_ERROR(stream.Synchronize());

  Spectra spectra;
  for (Index i = 0; i < n_; ++i) {
    const bool active = i - host.At(kMergeStart, i) < host.At(kMergeActive, i);
    spectra.values.push_back(active ? host[kOrigin][i] + host[kOffset][i] : host[kPole][i]);
    spectra.first.push_back(host[active ? kFirstOut : kFirstIn][i]);
    spectra.last.push_back(host[active ? kLastOut : kLastIn][i]);
  }
  return spectra;
}

// The merges' vectors are made a panel at a time, and used at once.
void DivideAndConquer::Descend(const Level& level, View panel, View current, View other) const {
  Stream& stream = ctx_->stream();
  const Index merges = std::ssize(level.active);
  const Index most = std::ranges::max(level.active);
  for (Index first = 0; first < most; first += panel.cols) {
    stream.spectral().MergeVectors(level.table.local(), {}, first,
                                   panel.Cols(0, std::min(panel.cols, most - first)));
    for (Index merge = 0; merge < merges; ++merge) {
      const Index start = PartStart(n_, merges, merge);
      const Index active = level.active[merge];
      const Index count = std::min(panel.cols, active - first);
      if (count <= 0) continue;
      stream.Gemm(Op::kNone, Op::kNone, 1, current.Cols(start, active),
                  panel.Sub({start, 0, active, count}), 0, other.Cols(start + first, count));
    }
  }
  for (Index merge = 0; merge < merges; ++merge) {
    const Index first = PartStart(n_, merges, merge) + level.active[merge];
    const Index deflated = PartStart(n_, merges, merge + 1) - first;
    stream.Copy(Op::kNone, current.Cols(first, deflated), other.Cols(first, deflated));
  }
  stream.spectral().UndoDeflation(level.table.local(), other, current);
}

absl::Status DivideAndConquer::FormChunk(ConstView rows, View panel, View buffers, View y) const {
  Stream& stream = ctx_->stream();
  const View current = buffers.Cols(0, n_);
  const View other = buffers.Cols(n_, n_);
  if (!y.empty()) {
    stream.spectral().MergeVectors(levels_.back().table.local(), rows, 0, other);
    stream.spectral().UndoDeflation(levels_.back().table.local(), other, current);
  }
  for (auto level = levels_.rbegin() + 1; level != levels_.rend(); ++level) {
    RETURN_IF_ERROR(ctx_->Checkpoint(1 - 2.0 / static_cast<double>(level->active.size())));
    if (!y.empty()) Descend(*level, panel, current, other);
  }
  const View real = y.type == type_ ? y : other;
  for (Index leaf = 0; leaf < leaf_count_; ++leaf) {
    const Index start = PartStart(n_, leaf_count_, leaf);
    const Index order = PartStart(n_, leaf_count_, leaf + 1) - start;
    stream.Gemm(Op::kNone, Op::kTranspose, 1, current.Cols(start, order),
                leaves_.local().Sub({start, 0, order, order}), 0, real.Cols(start, order));
  }
  stream.Convert(real, y);
  return stream.status();
}

absl::Status DivideAndConquer::FormVectors(Index first, const DistView& y, View spare) {
  const Axis& axis = y.distribution.rows;
  const Index count = y.local.rows;
  ASSIGN_OR_RETURN(const Scratch rows, ctx_->Allocate(kDouble, Shape{count, 1}));
  if (count > 0) {
    const Index mine = first + axis.GlobalIndex(0, axis.PartOf(y.rank));
    RETURN_IF_ERROR(Upload(*ctx_, std::span(rows_).subspan(mine, count), rows.local()));
  }

  // All ranks must pass the same checkpoints, so all take as many turns as the slowest.
  const Index least = std::min(axis.MaxLocalSize(), LeastVectorChunk(ctx_->pool()));
  const Index fitting = spare.packed() ? spare.bytes() / (2 * n_ * SizeOf(type_)) : 0;
  const Index most = std::max(least, fitting > least ? fitting / least * least : 0);
  auto turns = static_cast<double>(CeilDiv(count, most));
  RETURN_IF_ERROR(ctx_->MaxOverRanks(turns));
  const Index chunk =
      std::min(most, CeilDiv(CeilDiv(count, static_cast<Index>(turns)), least) * least);
  ASSIGN_OR_RETURN(const Scratch own,
                   ctx_->Allocate(type_, Shape{chunk > fitting ? chunk : 0, 2 * n_}));
  ASSIGN_OR_RETURN(const Scratch panel,
                   ctx_->Allocate(type_, Shape{n_, MergePanelWidth(ctx_->pool(), n_)}));

  for (Index turn = 0; turn < static_cast<Index>(turns); ++turn) {
    const Index top = std::min(count, turn * chunk);
    const Index size = std::min(chunk, count - top);
    const View both =
        View::Packed(chunk > fitting ? own.local().data : spare.data, type_, {size, 2 * n_});
    RETURN_IF_ERROR(ctx_->Stage("", turn / turns, (turn + 1) / turns, [&] {
      return FormChunk(rows.local().Rows(top, size), panel.local(), both, y.local.Rows(top, size));
    }));
  }
  return absl::OkStatus();
}

}  // namespace tilewise
