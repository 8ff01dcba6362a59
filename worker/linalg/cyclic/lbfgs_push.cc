#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/linalg/cyclic/lbfgs.h"
#include "worker/linalg/cyclic/projection.h"

namespace tilewise {
namespace {

// The columns of the products of S and Y with the new s and y.
enum Column { kSs, kYs, kSy, kYy, kColumns };

// Pairs whose squared distance is below this share of their squared norm differ by rounding alone.
constexpr double kSamePair = 1e-12;

struct Pair {
  ConstView s;
  ConstView y;

  PairColumns AsRing() const { return {{.slots = 1, .oldest = 0, .next = 1}, s, y}; }
};

// The test does not depend on the scale of either vector, and fails for NaN and infinity.
bool HasGoodCurvature(const std::vector<double>& dots, ScalarType type) {
  return std::isnormal(dots[kSs]) && std::isnormal(dots[kYy]) &&
         std::isnormal(dots[kSy] / dots[kYy]) &&
         dots[kSy] > Epsilon(type) * std::sqrt(dots[kSs]) * std::sqrt(dots[kYy]);
}

absl::Status WrongVersion(const HistoryState& state, int64_t expected) {
  return absl::FailedPreconditionError(
      absl::StrCat("the push expects version ", expected, " but the history is at version ",
                   state.version, "; another push came first, so read the version again"));
}

// OK if the pair is the one that the last push offered, or is skipped as that one was.
absl::Status CheckRepeated(Context& ctx, const History& history, const Pair& pair) {
  const HistoryState& state = history.state();
  ASSIGN_OR_RETURN(Projection projection, Projection::Create(ctx, history, {2, kColumns}));
  projection.Add(pair.AsRing(), {pair.s, pair.y});
  if (state.last_accepted) {
    const Index slot = (state.accepted - 1) % history.sizes().slots;
    const Pair newest{history.s().Cols(slot, 1), history.y().Cols(slot, 1)};
    projection.Add(newest.AsRing(), {pair.s, pair.y}, /*first_row=*/1);
  }
  RETURN_IF_ERROR(projection.Reduce());
  ASSIGN_OR_RETURN(const auto own, FetchDoubles(ctx, projection.products().Rows(0, 1)));
  ASSIGN_OR_RETURN(const auto mixed, FetchDoubles(ctx, projection.products().Rows(1, 1)));
  const auto same = [&](Column column, double stored) {
    return std::abs((own[column] - mixed[column]) + (stored - mixed[column])) <= kSamePair * stored;
  };
  const bool repeated = state.last_accepted ? same(kSs, state.ss) && same(kYy, state.yy)
                                            : !HasGoodCurvature(own, history.sizes().type);
  return ctx.Agree(repeated ? absl::OkStatus() : WrongVersion(state, state.version - 1));
}

// The new pair is the last in the window's order, so its column is in every upper triangle.
void Overwrite(Stream& stream, const History& history, Index slot, const Pair& pair,
               ConstView products) {
  stream.Copy(Op::kNone, pair.s, history.s().Cols(slot, 1));
  stream.Copy(Op::kNone, pair.y, history.y().Cols(slot, 1));
  stream.Copy(Op::kTranspose, products.Cols(kYs, 1), history.sy().Rows(slot, 1));
  stream.Copy(Op::kNone, products.Cols(kSy, 1), history.sy().Cols(slot, 1));
  stream.Copy(Op::kNone, products.Cols(kYy, 1), history.yy().Cols(slot, 1));
  stream.Copy(Op::kNone, products.Cols(kSs, 1), history.ss().Cols(slot, 1));
}

absl::Status Offer(Context& ctx, const History& history, const Pair& pair) {
  HistoryState& state = history.state();
  const Index m = history.sizes().slots;
  const Index slot = state.accepted % m;
  PairColumns staying = history.pairs();
  if (staying.ring.size() == m) ++staying.ring.oldest;

  ASSIGN_OR_RETURN(Projection projection, Projection::Create(ctx, history, {m, kColumns}));
  projection.Add(staying, {pair.s, pair.y});
  projection.Add(pair.AsRing(), {pair.s, pair.y}, slot);
  RETURN_IF_ERROR(projection.Reduce());
  ASSIGN_OR_RETURN(const auto dots, FetchDoubles(ctx, projection.products().Rows(slot, 1)));

  // The last chance to stop. The ranks vote, so that none can differ from the others.
  double skip = HasGoodCurvature(dots, history.sizes().type) ? 0 : 1;
  RETURN_IF_ERROR(ctx.Checkpoint(0.8));
  RETURN_IF_ERROR(ctx.MaxOverRanks(skip));
  RETURN_IF_ERROR(ctx.Checkpoint(0.9));

  ++state.version;
  state.last_accepted = skip == 0;
  if (!state.last_accepted) return absl::OkStatus();
  Overwrite(ctx.stream(), history, slot, pair, projection.products());
  ++state.accepted;
  state.ss = dots[kSs];
  state.sy = dots[kSy];
  state.yy = dots[kYy];
  return ctx.stream().status();
}

}  // namespace

absl::Status PushPair(Context& ctx, const History& history, const Operand& s, const Operand& y,
                      int64_t expected_version) {
  const HistoryState& state = history.state();
  const bool repeated = expected_version == state.version - 1;
  if (!repeated && expected_version != state.version) {
    return ctx.Agree(WrongVersion(state, expected_version));
  }
  ASSIGN_OR_RETURN(const PlacedOperand my_s, PlaceVector(ctx, history, s));
  ASSIGN_OR_RETURN(const PlacedOperand my_y, PlaceVector(ctx, history, y));
  const Pair pair{my_s.local, my_y.local};
  return repeated ? CheckRepeated(ctx, history, pair) : Offer(ctx, history, pair);
}

}  // namespace tilewise
