// The kernels that create, combine and reduce elements.
#include <vector>

#include "worker/device/random_numbers.h"
#include "worker/device/sycl/interpreter.h"
#include "worker/device/tallies.h"

namespace tilewise::on_sycl {
namespace {

using AnyTally = Bits<3>;

// Calls visit(tally, E{}) with the tally that these bits hold, and keeps what it does to it.
void WithTally(Measure measure, ScalarType type, AnyTally& bits, auto visit) {
  element::DispatchTally(measure, type, [&]<Measure kMeasure, typename E>() {
    auto tally = bits.As<element::TallyFor<kMeasure, E>>();
    visit(tally, E{});
    bits = AnyTally::Of(tally);
  });
}

// A reduction of some lines. Term k of a line goes to its tally k mod (slices·parts), so that items
// side by side read terms side by side, and slice s is made of the tallies s, s + slices, and so
// on.
struct Tallying {
  AnyTally& TallyAt(Index line, Index number) const {
    return tallies[by_rows ? line + number * lines : number + line * slices * parts];
  }

  void TakeTerms(const auto& terms, Index line, Index number) const {
    AnyTally bits = empty;
    for (Index k = number; k < length; k += slices * parts) {
      const Cell term = terms(by_rows ? first + line : k, by_rows ? k : first + line);
      WithTally(measure, type, bits, [&]<typename E>(auto& tally, E) {
        if constexpr (requires { tally.position; }) {
          tally.Add(term.As<E>(), k);
        } else {
          tally.Add(term.As<E>());
        }
      });
    }
    TallyAt(line, number) = bits;
  }

  void Finish(const element::Results& results, Index line, Index slice) const {
    AnyTally bits = TallyAt(line, slice);
    WithTally(measure, type, bits, [&]<typename Tally>(Tally& tally, auto) {
      for (Index part = 1; part < parts; ++part) {
        tally.Merge(TallyAt(line, slice + part * slices).As<Tally>());
      }
      results.Set(first + line, slice, tally);
    });
  }

  Measure measure;
  ScalarType type;
  bool by_rows;
  Index length;
  Index slices;
  Index parts;
  Index first = 0;
  Index lines = 0;
  AnyTally empty = {};
  AnyTally* tallies = nullptr;
};

class SyclArrays final : public ArrayKernels {
 public:
  explicit SyclArrays(SyclStream& stream) : stream_(stream), code_(stream), tallies_(stream) {}

  void Random(uint64_t seed, RandomDistribution distribution, const Positions& positions,
              View to) override {
    namespace random = random_numbers;
    ForEach(stream_, to.shape(), [=](Index i, Index j) {
      const auto row = static_cast<uint64_t>(positions.rows(i));
      const bool real = !IsComplex(to.type);
      const auto bits =
          random::Philox(seed, {real ? row / 2 : row, static_cast<uint64_t>(positions.cols(j))});
      const auto pair = distribution == RandomDistribution::kNormal ? random::Normal(bits)
                        : RealType(to.type) == ScalarType::kFloat32 ? random::Uniform<float>(bits)
                                                                    : random::Uniform<double>(bits);
      WithFloating(to.type, [&]<typename E>(E) {
        At<E>(to, i, j) = Make<E>(real && row % 2 != 0 ? pair.second : pair.first, pair.second);
      });
    });
  }

  void KeepBand(Band band, const Positions& positions, ConstView from, View to) override {
    ForEach(stream_, to.shape(), [=](Index i, Index j) {
      const Index beyond = positions.cols(j) - positions.rows(i) - band.offset;
      const bool inside = band.side == Uplo::kUpper ? beyond >= 0 : beyond <= 0;
      WithElement(to.type,
                  [&]<typename E>(E zero) { At<E>(to, i, j) = inside ? At<E>(from, i, j) : zero; });
    });
  }

  void Reduce(LineReduction how, const Elements& terms, View to) override {
    constexpr Index kMostTallies = Index{1} << 18;
    constexpr Index kFewestTerms = 32;
    constexpr Index kMostParts = 256;
    if (to.empty()) return;
    const bool by_rows = how.lines == Lines::kRows;
    const Index length = by_rows ? terms.shape.cols : terms.shape.rows;
    const Index parts = std::clamp<Index>(
        std::min(kMostTallies / to.shape().elements(), length / to.cols / kFewestTerms), 1,
        kMostParts);
    const Index per_line = to.cols * parts;
    const Index batch = std::clamp<Index>(kMostTallies / per_line, 1, to.rows);
    Tallying job{how.measure, terms.program->type(), by_rows, length, to.cols, parts};
    job.tallies =
        reinterpret_cast<AnyTally*>(tallies_.Reserve(batch * per_line * sizeof(AnyTally)));
    WithTally(job.measure, job.type, job.empty, [](auto& tally, auto) { tally = tally.Empty(); });
    const element::Results results(to, how);
    for (; job.first < to.rows; job.first += batch) {
      job.lines = std::min(batch, to.rows - job.first);
      WithReader(terms, [&](auto read) {
        ForEach(stream_, by_rows ? Shape{job.lines, per_line} : Shape{per_line, job.lines},
                [=](Index i, Index j) { job.TakeTerms(read, by_rows ? i : j, by_rows ? j : i); });
      });
      ForEach(stream_, {job.lines, to.cols},
              [=](Index line, Index slice) { job.Finish(results, line, slice); });
    }
  }

 private:
  void RunEvaluate(const Elements& elements, View to) override {
    WithReader(elements, [&](auto read) {
      ForEach(stream_, to.shape(), [=](Index i, Index j) {
        const Cell value = read(i, j);
        WithElement(to.type, [&]<typename E>(E) { At<E>(to, i, j) = value.As<E>(); });
      });
    });
  }

  // Calls `use` with the simplest function that gives a kernel the elements.
  void WithReader(const Elements& elements, auto use) {
    const Program& program = *elements.program;
    if (program.copies()) return use(Input{elements.slots[0]});
    std::vector<std::byte> image;
    const auto append = [&](const auto& values) {
      const auto bytes = std::as_bytes(std::span(values));
      image.insert(image.end(), bytes.begin(), bytes.end());
      return image.size();
    };
    const size_t constants_at = append(elements.inputs());
    for (const Constant& constant : program.constants) append(constant.bytes);
    const size_t code_at = image.size();
    append(program.code);
    const std::byte* const data = Upload(stream_, image, code_);
    const auto* const inputs = reinterpret_cast<const Strided*>(data);
    const auto* const constants = reinterpret_cast<const Cell*>(data + constants_at);
    const auto* const code = reinterpret_cast<const Instruction*>(data + code_at);
    const auto length = static_cast<int>(program.code.size());
    std::ranges::any_of(program.code, IsRare, &Instruction::function)
        ? use(Interpreter<true>{inputs, constants, code, length})
        : use(Interpreter<false>{inputs, constants, code, length});
  }

  SyclStream& stream_;
  Workspace code_;
  Workspace tallies_;
};

}  // namespace

std::unique_ptr<ArrayKernels> NewArrays(SyclStream& stream) {
  return std::make_unique<SyclArrays>(stream);
}

}  // namespace tilewise::on_sycl
