// The merges of divide and conquer.
#include <algorithm>
#include <vector>

#include "worker/device/cpu/share_work.h"
#include "worker/device/cpu/spectral.h"
#include "worker/device/cpu/vector_loops.h"

namespace tilewise::cpu {
namespace {

// The lanes of one core's vectors.
struct Lanes {
  static Sums Sum(int begin, int end, auto term) {
    double a = 0;
    double b = 0;
    double c = 0;
#pragma omp simd reduction(+ : a, b, c)
    for (int i = begin; i < end; ++i) Add(term, i, a, b, c);
    return {a, b, c};
  }

  static double Product(int begin, int end, auto factor) {
    double product = 1;
#pragma omp simd reduction(* : product)
    for (int i = begin; i < end; ++i) product *= factor(i);
    return product;
  }

  // A struct that is declared in the loop itself would keep it from being vectorized.
  static void Add(auto& term, int i, double& a, double& b, double& c) {
    const Sums terms = term(i);
    a += terms.a;
    b += terms.b;
    c += terms.c;
  }
};

void WithRealType(ScalarType type, auto work) {
  WithWideVectors([&] { type == ScalarType::kFloat32 ? work(float{}) : work(double{}); });
}

// The roots of some rows of one merge, gathered so that a loop over them has vectors.
struct Roots {
  std::vector<double> origin, offset, scale;
};

// Entry `entry` of the roots' vectors. A deflated row has the scale 0.
template <typename R>
void FillEntries(const Roots& roots, double pole, double weight, R* __restrict to) {
  for (size_t v = 0; v < roots.scale.size(); ++v) {
    to[v] = static_cast<R>(weight * roots.scale[v] / ((pole - roots.origin[v]) - roots.offset[v]));
  }
}

// `rows` all lie in one merge.
void FillVectors(MergeTable<const double> table, const std::vector<Index>& rows, Index first,
                 View to) {
  const Index start = table.At(kMergeStart, rows[0]);
  const Index active = table.At(kMergeActive, rows[0]);
  Roots roots;
  for (const Index row : rows) {
    const bool deflated = row - start >= active;
    roots.origin.push_back(table[kOrigin][row]);
    roots.offset.push_back(deflated ? HUGE_VAL : table[kOffset][row]);
    roots.scale.push_back(deflated ? 0 : table[kScale][row]);
  }
  WithRealType(to.type, [&]<typename R>(R) {
    for (Index c = 0; c < to.cols; ++c) {
      R* const column = to.as<R>() + c * to.ld;
      const Index entry = start + first + c;
      if (first + c < active) {
        FillEntries(roots, table[kPole][entry], table[kExactWeight][entry], column);
      } else {
        for (Index v = 0; v < to.rows; ++v) column[v] = rows[v] == entry ? 1 : 0;
      }
    }
  });
}

}  // namespace

void RunMergePass(MergePass pass, Share share, View table) {
  const Index rows = CeilDiv(table.rows - share.rank, share.ranks);
  if (rows <= 0) return;
  const MergeTable<double> merges{table.as<double>(), table.rows};
  ShareWork(rows, rows * merges.At(kMergeActive, 0), [&](Index begin, Index end) {
    WithWideVectors([&] {
      for (Index i = begin; i < end; ++i) {
        MergeRow<Lanes>(merges, share.rank + i * share.ranks).Run(pass);
      }
    });
  });
}

void MergeVectors(ConstView table, ConstView rows, Index first, View to) {
  const MergeTable<const double> merges{table.as<double>(), table.rows};
  const auto row = [&](Index v) {
    return rows.empty() ? v : static_cast<Index>(rows.as<double>()[v]);
  };
  ShareWork(to.rows, to.shape().elements(), [&](Index begin, Index end) {
    while (begin < end) {
      std::vector<Index> together;
      const Index start = merges.At(kMergeStart, row(begin));
      for (Index v = begin; v < end && merges.At(kMergeStart, row(v)) == start; ++v) {
        together.push_back(row(v));
      }
      FillVectors(merges, together, first, to.Rows(begin, std::ssize(together)));
      begin += std::ssize(together);
    }
  });
}

void UndoDeflation(ConstView table, ConstView from, View to) {
  const MergeTable<const double> merges{table.as<double>(), table.rows};
  ShareWork(to.cols, to.shape().elements(), [&](Index begin, Index end) {
    WithRealType(to.type, [&]<typename R>(R) {
      const auto target = [&](Index row) { return to.as<R>() + merges.At(kTarget, row) * to.ld; };
      for (Index head = begin; head < end; ++head) {
        if (merges.At(kLinked, head) != 0) continue;
        std::copy_n(from.as<R>() + head * from.ld, to.rows, target(head));
        for (Index row = head, link; (link = merges.At(kLink, row)) >= 0; row = link) {
          const double cosine = merges[kCosine][row];
          const double sine = merges[kSine][row];
          const R* __restrict const deflated = from.as<R>() + link * from.ld;
          R* __restrict const kept = target(row);
          R* __restrict const passed = target(link);
          for (Index v = 0; v < to.rows; ++v) {
            passed[v] = static_cast<R>(cosine * deflated[v] - sine * kept[v]);
            kept[v] = static_cast<R>(sine * deflated[v] + cosine * kept[v]);
          }
        }
      }
    });
  });
}

}  // namespace tilewise::cpu
