#include "core/product/conversion_choice.h"

#include <algorithm>
#include <cmath>

#include "core/product/host_windows.h"

namespace tilewise {

ConvertingStrategy ChooseConvertingGemm(ProductTypes types, const Distribution& a,
                                        const Distribution& b, const Distribution& c,
                                        const DeviceProfile& device) {
  const bool converts_a = types.a != types.computed();
  const bool converts_b = types.b != types.computed();
  // A rank's part of a window is square, unless the matrix is too thin for that.
  const Index room = ConvertedElements(device);
  const auto edge = static_cast<Index>(std::sqrt(static_cast<double>(room)));
  const auto beside = [&](Index other) { return std::max(edge, room / other); };
  const Index rows = a.rows.MaxLocalSize();
  const Index cols = b.cols.MaxLocalSize();
  const Index depth = beside(std::max(converts_a ? rows : 1, converts_b ? cols : 1));
  const int sharers = !converts_b   ? a.cols.parts()
                      : !converts_a ? b.rows.parts()
                                    : std::min(a.cols.parts(), b.rows.parts());
  const Index k = EvenWindow(a.cols, b.rows, depth * sharers);
  const auto outer = [&](const Axis& own, const Axis& inner, const Axis& result, Index across) {
    Index wanted = beside(CeilDiv(k, inner.parts())) * own.parts();
    // An exact product also has a window of the result.
    if (types.exact()) wanted = std::min(wanted, beside(across) * result.parts());
    return EvenWindow(result, own, wanted);
  };
  const Index m = converts_a ? outer(a.rows, a.cols, c.rows, c.cols.MaxLocalSize()) : c.rows.size;
  const Index n = converts_b ? outer(b.cols, b.rows, c.cols, c.rows.MaxLocalSize()) : c.cols.size;

  const Distribution a_window = a.Sub({0, 0, m, k});
  const Distribution b_window = b.Sub({0, 0, k, n});
  const Distribution c_window = c.Sub({0, 0, m, n});
  const GemmStrategy each = ChooseGemmStrategy(a_window, b_window, c_window, device);
  const double products = static_cast<double>(CeilDiv(c.rows.size, m)) *
                          static_cast<double>(CeilDiv(c.cols.size, n)) *
                          static_cast<double>(CeilDiv(a.cols.size, k));
  const Index held = (converts_a ? Held(a_window) : 0) + (converts_b ? Held(b_window) : 0) +
                     (types.exact() ? Held(c_window) + 1 : 0);
  return {{m, n, k}, each, {Repeated(each.cost.received, products), each.cost.workspace + held}};
}

}  // namespace tilewise
