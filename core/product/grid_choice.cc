#include "core/product/grid_choice.h"

#include <algorithm>

namespace tilewise {
namespace {

// Measured rates are rough, so the usual strategy gives way only to one that saves this much time,
// and this share of its time outside BLAS.
constexpr double kLeastSavedSeconds = 2e-3;
constexpr double kLeastSavedShare = 0.1;

LayeredAxes AxesOf(const ProductCase& product, const ProductStrategy& strategy) {
  return {product.c, product.a.cols.size, *strategy.layered, strategy.panel_width};
}

// The busiest rank's share.
ProductSizes ShareOf(const ProductCase& product, const ProductStrategy& strategy) {
  if (!strategy.layered) return LocalSizes(product.a, product.b, product.c, strategy.stationary);
  const LayeredAxes axes = AxesOf(product, strategy);
  return {axes.m.MaxLocalSize(), axes.n.MaxLocalSize(), axes.k.MaxLocalSize()};
}

Index ProductSizes::* CutOf(Stationary stationary) {
  return stationary == Stationary::kA   ? &ProductSizes::n
         : stationary == Stationary::kB ? &ProductSizes::m
                                        : &ProductSizes::k;
}

Traffic StationaryATraffic(const Distribution& a, const Distribution& b, const Distribution& c) {
  const Distribution partial{a.rows, c.cols.Replicated()};
  Traffic traffic(c.grid());
  traffic.Copy(b, {a.cols, b.cols.Replicated()});
  return a.cols.parts() > 1 ? traffic.Sum(partial, c) : traffic.Copy(partial, c);
}

class FastestStrategySearch {
 public:
  FastestStrategySearch(const PoolShape& pool, const ProductCase& product, int64_t spare_bytes)
      : pool_(pool), product_(product), spare_(spare_bytes / SizeOf(product.type)) {
    best_ = From(ChooseGemmStrategy(product.a, product.b, product.c, pool.device));
    Work work = ProductWork(product, best_, pool.device);
    to_beat_ = PredictSeconds(pool, product.type, work);
    work.flops = 0;
    to_beat_ -=
        std::max(kLeastSavedSeconds, kLeastSavedShare * PredictSeconds(pool, product.type, work));
  }

  ProductStrategy Run() {
    const int ranks = pool_.grid.ranks();
    if (to_beat_ <= 0 || ranks == 1) return best_;
    for (const Stationary stationary : {Stationary::kC, Stationary::kA, Stationary::kB}) {
      Consider(
          From(ChooseGemmStrategy(product_.a, product_.b, product_.c, pool_.device, stationary)));
    }
    // A step whose matrices are all replicated has no other ranks to share with.
    if (std::min({product_.a.copies(), product_.b.copies(), product_.c.copies()}) == ranks) {
      return best_;
    }
    std::vector<int> divisors;
    for (int divisor = 1; divisor <= ranks; ++divisor) {
      if (ranks % divisor == 0) divisors.push_back(divisor);
    }
    for (const int layers : divisors) {
      for (const int rows : divisors) {
        if (ranks / layers % rows == 0) ConsiderGrid({rows, ranks / layers / rows, layers});
      }
    }
    return best_;
  }

 private:
  static ProductStrategy From(const GemmStrategy& plain) {
    return {plain.stationary, std::nullopt, plain.panel_width};
  }

  // Narrow panels lose BLAS rate, but may leave room for another layer.
  void ConsiderGrid(LayeredGrid grid) {
    const Index usual = pool_.device.panel_width();
    for (const Index width : {usual, 2 * usual, usual / 2, usual / 4}) {
      Consider({Stationary::kC, grid, width});
    }
  }

  void Consider(const ProductStrategy& strategy) {
    if (ProductCost(product_, strategy).workspace > spare_) return;
    const double seconds =
        PredictSeconds(pool_, product_.type, ProductWork(product_, strategy, pool_.device));
    if (seconds >= to_beat_) return;
    best_ = strategy;
    to_beat_ = seconds;
  }

  const PoolShape& pool_;
  const ProductCase& product_;
  const Index spare_;
  ProductStrategy best_;
  double to_beat_ = 0;
};

}  // namespace

ProductStrategy ChooseProductStrategy(const PoolShape& pool, const ProductCase& product,
                                      int64_t spare_bytes, Index wanted_depth) {
  ProductStrategy strategy = FastestStrategySearch(pool, product, spare_bytes).Run();
  for (ProductStrategy wider = strategy; strategy.panel_width < wanted_depth; strategy = wider) {
    wider.panel_width *= 2;
    if (ProductCost(product, wider).workspace > spare_bytes / 2 / SizeOf(product.type)) break;
  }
  return strategy;
}

Cost ProductCost(const ProductCase& product, const ProductStrategy& strategy) {
  const auto& [type, a, b, c] = product;
  return strategy.layered ? LayeredCost(a, b, c, AxesOf(product, strategy))
                          : GemmCost(a, b, c, strategy.stationary, strategy.panel_width);
}

Traffic ProductTraffic(const ProductCase& product, const ProductStrategy& strategy) {
  const auto& [type, a, b, c] = product;
  if (strategy.layered) {
    const auto [m, n, k] = AxesOf(product, strategy);
    return Traffic(c.grid()).Copy(a, {m, k}).Copy(b, {k, n}).Sum({m, n}, c);
  }
  switch (strategy.stationary) {
    case Stationary::kA:
      return StationaryATraffic(a, b, c);
    case Stationary::kB:
      return StationaryATraffic(b.Transposed(), a.Transposed(), c.Transposed());
    case Stationary::kC:
      const Axis k = a.cols.Replicated();
      return Traffic(c.grid()).Copy(a, {c.rows, k}).Copy(b, {k, c.cols});
  }
  __builtin_unreachable();
}

Work ProductWork(const ProductCase& product, const ProductStrategy& strategy,
                 const DeviceProfile& device) {
  const ProductSizes share = ShareOf(product, strategy);
  const auto m = static_cast<double>(share.m);
  const auto n = static_cast<double>(share.n);
  const auto k = static_cast<double>(share.k);
  const auto size = static_cast<double>(SizeOf(product.type));
  const auto received = static_cast<double>(ProductCost(product, strategy).received);
  const Index panels = CeilDiv(share.*CutOf(strategy.stationary), strategy.panel_width);
  // The flop rate covers a pass over the result for each panel of the usual width, but no more.
  const Index more_passes =
      std::max<Index>(0, panels - CeilDiv(share.*CutOf(strategy.stationary), device.panel_width()));
  // Each factor is read once and the result written. What travels is packed or unpacked, and a
  // summand is also packed and then added to its sum.
  const bool summed = strategy.layered || strategy.stationary != Stationary::kC;
  return {
      .flops = (IsComplex(product.type) ? 8 : 2) * m * n * k,
      .received_bytes = received * size,
      .exchanges = received > 0 ? 2 * static_cast<double>(panels) : 0,
      .memory_bytes =
          size * (m * k + k * n +
                  ((summed ? 6 : 1) + 2 * static_cast<double>(more_passes)) * m * n + received)};
}

ProductSizes PanelSizes(const ProductCase& product, const ProductStrategy& strategy) {
  ProductSizes sizes = ShareOf(product, strategy);
  Index& cut = sizes.*CutOf(strategy.stationary);
  cut = std::min(cut, strategy.panel_width);
  return sizes;
}

}  // namespace tilewise
