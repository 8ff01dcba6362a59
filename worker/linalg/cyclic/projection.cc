#include "worker/linalg/cyclic/projection.h"

#include "core/status_macros.h"

namespace tilewise {

absl::StatusOr<PlacedOperand> PlaceVector(Context& ctx, const History& history, const Operand& v) {
  ASSIGN_OR_RETURN(
      PlacedOperand placed,
      PlaceOperand(ctx, v, history.distribution(), v.op == Op::kNone && v.matrix.local.packed()));
  placed.local = history.Flat(placed.local);
  return placed;
}

absl::StatusOr<Projection> Projection::Create(Context& ctx, const History& history, Shape shape) {
  Projection projection(ctx);
  ASSIGN_OR_RETURN(
      projection.partials_,
      ctx.Allocate(ScalarType::kFloat64, Shape{shape.elements(), history.sizes().parts()}));
  ASSIGN_OR_RETURN(projection.products_, ctx.Allocate(ScalarType::kFloat64, shape));
  ctx.stream().Fill(0, projection.products());
  return projection;
}

void Projection::Add(const PairColumns& pairs, std::initializer_list<ConstView> vectors,
                     Index first_row) {
  ctx_->stream().cyclic().Project(pairs, vectors, partials_.local(),
                                  products().Rows(first_row, pairs.ring.slots));
}

absl::Status Projection::Reduce() {
  return ctx_->Wait(ctx_->communicator().AllReduce(Group::kWorld, products()));
}

absl::StatusOr<std::vector<double>> FetchDoubles(Context& ctx, ConstView view) {
  std::vector<double> values(view.shape().elements());
  RETURN_IF_ERROR(ctx.timer().During(Phase::kTransfer, [&] {
    ctx.stream().CopyToHost(view, View::Packed(values.data(), view.type, view.shape()));
    return ctx.stream().Synchronize();
  }));
  return values;
}

absl::Status StoreDoubles(Context& ctx, const std::vector<double>& values, View view) {
  return ctx.timer().During(Phase::kTransfer, [&] {
    ctx.stream().CopyToDevice(ConstView::Packed(values.data(), view.type, view.shape()), view);
    return ctx.stream().Synchronize();
  });
}

}  // namespace tilewise
