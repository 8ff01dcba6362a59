#include "worker/linalg/indexing/sort.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/indexing/lines.h"
#include "core/indexing/sort_bytes.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/pass.h"
#include "worker/linalg/indexing/tiles.h"

namespace tilewise::indexing {
namespace {

// Two columns, of which one that is not wanted is empty.
struct Items {
  Scratch values;
  Scratch positions;
};

absl::Status SortHere(Context& ctx, const Sorting& how, const Strided& from, View values,
                      View positions) {
  const Index elements = std::max(values.shape().elements(), positions.shape().elements());
  ASSIGN_OR_RETURN(const Scratch work, AllocateBytes(ctx, SortBytes(elements)));
  if (elements > 0) ctx.stream().indexing().Sort(how, from, values, positions, work.local());
  return absl::OkStatus();
}

// Sorts one line on all ranks by regular sampling. Equal elements are told apart by their rank and
// their place there, so no data can overfill a bucket.
class SampleSort {
 public:
  SampleSort(Context& ctx, const SortOptions& options, ScalarType type, Index length)
      : ctx_(ctx),
        options_(options),
        type_(type),
        ranks_(ctx.communicator().size()),
        chunks_(InChunks(length, ctx.pool().grid)),
        count_(chunks_.LocalShape(ctx.rank()).rows),
        gap_(SampleGap(chunks_.rows.block, ranks_)) {}

  absl::Status Run(const Operand& line, const DistView& to) {
    ASSIGN_OR_RETURN(Items items, SortChunk(line));
    RETURN_IF_ERROR(ctx_.Checkpoint(0.4));
    ASSIGN_OR_RETURN(const std::vector<Index> mine, CountBuckets(items.values.local()));
    ASSIGN_OR_RETURN(const std::vector<Index> counts, ShareNumbers(ctx_, mine));
    std::vector<Index> buckets(ranks_);
    for (size_t k = 0; k < counts.size(); ++k) buckets[k % ranks_] += counts[k];
    ASSIGN_OR_RETURN(items, Exchange(items, counts, buckets[ctx_.rank()]));
    RETURN_IF_ERROR(ctx_.Checkpoint(0.5));
    ASSIGN_OR_RETURN(const Scratch result, SortBucket(std::move(items)));
    return Join(ctx_, result.local(), buckets, to);
  }

 private:
  absl::StatusOr<Items> NewItems(Index count, bool positions) const {
    Items items;
    ASSIGN_OR_RETURN(items.values, ctx_.Allocate(type_, Shape{count, 1}));
    ASSIGN_OR_RETURN(items.positions, AllocateNumbers(ctx_, positions ? count : 0));
    return items;
  }

  absl::StatusOr<Items> SortChunk(const Operand& line) const {
    ASSIGN_OR_RETURN(const Broadcast chunk,
                     Broadcast::Over(ctx_, line, chunks_.After(TurnOf(options_.axis))));
    ASSIGN_OR_RETURN(Items items, NewItems(count_, options_.positions));
    RETURN_IF_ERROR(SortHere(
        ctx_, {.descending = options_.descending, .first = ctx_.rank() * chunks_.rows.block},
        options_.axis == 0 ? chunk.local : chunk.local.Transposed(), items.values.local(),
        items.positions.local()));
    return items;
  }

  // The last element of each gap of each rank's chunk, sorted, with their positions among those.
  absl::StatusOr<Items> SortSamples(ConstView sorted) const {
    std::vector<Index> counts(ranks_);
    for (int rank = 0; rank < ranks_; ++rank) counts[rank] = chunks_.rows.LocalSize(rank) / gap_;
    const Index total = std::reduce(counts.begin(), counts.end());
    ASSIGN_OR_RETURN(const Scratch mine, ctx_.Allocate(type_, Shape{counts[ctx_.rank()], 1}));
    if (!mine.local().empty()) {
      ctx_.stream().indexing().Gather(
          Strided::Of(sorted), {{gap_ - 1, gap_, mine.local().rows, count_}, Selection::All(1)},
          mine.local());
    }
    ASSIGN_OR_RETURN(const Scratch all,
                     ctx_.Allocate(type_, ctx_.pool().Distribute({total, 1}, Layout::kReplicated)));
    RETURN_IF_ERROR(Join(ctx_, mine.local(), counts, all.view()));
    ASSIGN_OR_RETURN(Items samples, NewItems(total, /*positions=*/true));
    RETURN_IF_ERROR(SortHere(ctx_, {.descending = options_.descending}, Strided::Of(all.local()),
                             samples.values.local(), samples.positions.local()));
    return samples;
  }

  // How many of this rank's elements go to each rank. A bucket ends with its splitter.
  absl::StatusOr<std::vector<Index>> CountBuckets(ConstView sorted) const {
    ASSIGN_OR_RETURN(const Items samples, SortSamples(sorted));
    const Index total = samples.values.local().rows;
    const Index step = CeilDiv(total, ranks_);
    const Index splitters = std::min<Index>(ranks_ - 1, total / step);
    Strided values = Strided::Of(samples.values.local()).From(step - 1, 0);
    values.row_step *= step;
    ASSIGN_OR_RETURN(const Scratch found, ctx_.Allocate(ScalarType::kInt64, Shape{splitters, 2}));
    for (const bool right : {false, true}) {
      ctx_.stream().indexing().Search({right, options_.descending}, Strided::Of(sorted), count_,
                                      values, found.local().Cols(right, 1));
    }
    ASSIGN_OR_RETURN(const std::vector<Index> places, ReadNumbers(ctx_, found.local()));
    ASSIGN_OR_RETURN(const std::vector<Index> origins,
                     ReadNumbers(ctx_, samples.positions.local()));
    const Index per_rank = chunks_.rows.block / gap_;
    std::vector<Index> ends(ranks_, count_);
    for (Index k = 0; k < splitters; ++k) {
      const Index origin = origins[(k + 1) * step - 1];
      const Index rank = origin / per_rank;
      ends[k] = ctx_.rank() == rank ? (origin % per_rank + 1) * gap_
                                    : places[k + (ctx_.rank() < rank ? splitters : 0)];
    }
    std::adjacent_difference(ends.begin(), ends.end(), ends.begin());
    return ends;
  }

  // counts[p·ranks + q] items go from rank p to rank q, where they lie in the order of the ranks.
  absl::StatusOr<Items> Exchange(const Items& items, std::span<const Index> counts,
                                 Index arriving) const {
    ASSIGN_OR_RETURN(Items bucket, NewItems(arriving, options_.positions));
    std::vector<Send> sends;
    std::vector<Receive> receives;
    const auto post = [&](View from, View to) {
      Index sent = 0;
      Index received = 0;
      for (int rank = 0; rank < ranks_; ++rank) {
        const View out = from.Rows(sent, counts[ctx_.rank() * ranks_ + rank]);
        const View in = to.Rows(received, counts[rank * ranks_ + ctx_.rank()]);
        sends.push_back({rank, out.data, out.bytes()});
        receives.push_back({rank, in.data, in.bytes()});
        sent += out.rows;
        received += in.rows;
      }
    };
    post(items.values.local(), bucket.values.local());
    if (options_.positions) post(items.positions.local(), bucket.positions.local());
    RETURN_IF_ERROR(ctx_.Wait(ctx_.communicator().Exchange(sends, receives)));
    return bucket;
  }

  // Frees the bucket.
  absl::StatusOr<Scratch> SortBucket(Items bucket) const {
    const Sorting how{.descending = options_.descending};
    const View values = bucket.values.local();
    ASSIGN_OR_RETURN(Scratch result, ctx_.Allocate(options_.positions ? ScalarType::kInt64 : type_,
                                                   values.shape()));
    if (!options_.positions) {
      RETURN_IF_ERROR(SortHere(ctx_, how, Strided::Of(values), result.local(), {}));
    } else if (!values.empty()) {
      ASSIGN_OR_RETURN(const Scratch order, AllocateNumbers(ctx_, values.rows));
      RETURN_IF_ERROR(SortHere(ctx_, how, Strided::Of(values), {}, order.local()));
      ctx_.stream().indexing().Gather(
          Strided::Of(bucket.positions.local()),
          {Selection::Listed(order.local(), values.rows), Selection::All(1)}, result.local());
    }
    bucket = {};
    return result;
  }

  Context& ctx_;
  const SortOptions options_;
  const ScalarType type_;
  const int ranks_;
  const Distribution chunks_;
  const Index count_;  // in this rank's chunk
  const Index gap_;
};

}  // namespace

absl::Status Sort(Context& ctx, const SortOptions& options, const Operand& a, const DistView& to) {
  const Shape shape = a.shape();
  if (shape.empty()) return absl::OkStatus();
  const Cut cut = options.axis == 0 ? Cut::kCols : Cut::kRows;
  if (SortsAcrossRanks(a.distribution(), options.axis, ctx.pool())) {
    const Index lines = Extent(shape, cut);
    SampleSort sort(ctx, options, a.type(), shape.elements() / lines);
    for (Index line = 0; line < lines; ++line) {
      const Rect rect = PanelRect(shape, cut, line, 1);
      ctx.BeginPart(line, lines);
      RETURN_IF_ERROR(sort.Run(a.Sub(rect), to.Sub(rect)));
    }
    return ctx.stream().status();
  }
  const Tiling tiling = SortTiling(a.distribution(), options.axis, ctx.pool());
  const Sorting how{options.axis == 0 ? Lines::kColumns : Lines::kRows, options.descending};
  return ForEachTile(ctx, shape, tiling.tile, cut, [&](Rect rect) -> absl::Status {
    const Distribution where = tiling.where.Sub(rect);
    ASSIGN_OR_RETURN(const Broadcast from, Broadcast::Over(ctx, a.Sub(rect), where));
    return Produce(ctx, where, to.Sub(rect), [&](View mine) {
      return options.positions ? SortHere(ctx, how, from.local, {}, mine)
                               : SortHere(ctx, how, from.local, mine, {});
    });
  });
}

}  // namespace tilewise::indexing
