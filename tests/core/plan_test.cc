#include "core/plan/plan.h"

#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace tilewise {
namespace {

TEST(Distribution, AgreesWithCountingOneIndexAtATime) {
  std::mt19937 engine(7);
  const auto below = [&](int end) { return static_cast<int>(engine() % end); };
  for (int round = 0; round < 2000; ++round) {
    const Grid grid{1 + below(3), 1 + below(3)};
    const Index size = below(40);
    const Index block = 1 + below(5);
    const Axis from{size, block, static_cast<Spread>(below(4)), grid, below(20)};
    const Axis to{size, block, static_cast<Spread>(below(4)), grid, below(20)};
    const int sender = below(from.parts());
    const int receiver = below(to.parts());
    std::vector<std::pair<Index, Index>> expected;
    std::vector<Index> held(from.parts());
    Index received = 0;
    for (Index i = 0; i < size; ++i) {
      const int owner = static_cast<int>((from.offset + i) / block % from.parts());
      ASSERT_EQ(from.GlobalIndex(held[owner], owner), i);
      if (owner == sender && to.Owner(i) == receiver) expected.emplace_back(held[owner], received);
      ++held[owner];
      received += to.Owner(i) == receiver ? 1 : 0;
      for (int rank = 0; rank < grid.ranks() && Aligned(from, to); ++rank) {
        ASSERT_EQ(owner == from.PartOf(rank), to.Owner(i) == to.PartOf(rank));
      }
    }
    std::vector<std::pair<Index, Index>> actual;
    for (const auto& run : SharedRuns(from, sender, to, receiver)) {
      for (Index i = 0; i < run.length; ++i) actual.emplace_back(run.from + i, run.to + i);
    }
    ASSERT_EQ(actual, expected);
    ASSERT_EQ(from.LocalSize(sender), held[sender]);
    ASSERT_EQ(from.MaxLocalSize(), std::ranges::max(held));
  }
}

// An operand's name gives its size, as in "300x200"; a trailing "f" makes it float32.
absl::StatusOr<v1::StepPlan> Plan(const std::string& text, PoolShape pool = {{2, 2}}) {
  v1::Step step;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &step));
  return PlanStep(step, pool, [&](const v1::Operand& operand) {
    const std::string& name = operand.name();
    const Shape shape{std::stoll(name), std::stoll(name.substr(name.find('x') + 1))};
    return MatrixSpec{name.back() == 'f' ? ScalarType::kFloat32 : ScalarType::kFloat64, shape,
                      pool.ChooseLayout(shape)};
  });
}

TEST(Plan, KeepsTheLargestOperandInPlace) {
  const std::pair<std::string, std::string> kCases[] = {
      {"a {name: '8192x8192'} b {name: '8192x8192'}", "stationary-c"},
      {"a {name: '8192x8192' op: OP_TRANSPOSE} b {name: '8192x8191'}", "stationary-c"},
      {"a {name: '8192x8192' op: OP_TRANSPOSE} b {name: '8192x8192'}", "gram-panels"},
      {"a {name: '8192x8192'} b {name: '8192x1'}", "stationary-a"},
      {"a {name: '4x8192'} b {name: '8192x8192'}", "stationary-b"},
      {"a {name: '400000x256' op: OP_ADJOINT} b {name: '400000x255'}", "stationary-a"},
      {"a {name: '400000x256' op: OP_ADJOINT} b {name: '400000x256'}", "gram-sum"},
      {"a {name: '400000x8' op: OP_ADJOINT} b {name: '400000x8'}", "gram-full"},
      {"a {name: '400000x256'} b {name: '256x256'}", "stationary-c"}};
  for (const auto& [operands, algorithm] : kCases) {
    EXPECT_EQ(Plan("multiply {" + operands + "}")->algorithm(), algorithm) << operands;
  }
}

TEST(Plan, ALongSumOfLocalProductsIsNotCutIntoPanels) {
  const auto plan = Plan("multiply {a {name: '1024x262144'} b {name: '262144x1024'}}", {{2, 4}});
  EXPECT_EQ(plan->algorithm(), "stationary-a");
  EXPECT_GE(plan->panel_width(), 1024);
}

TEST(Plan, WithoutSpareMemoryWorkspaceIsAQuarterOfTheOperandsAtMost) {
  for (const Grid grid : {Grid{1, 2}, Grid{2, 2}, Grid{2, 3}, Grid{4, 4}}) {
    for (const std::string op_a : {"OP_NONE", "OP_TRANSPOSE"}) {
      for (const std::string op_b : {"OP_NONE", "OP_TRANSPOSE"}) {
        const auto plan = Plan(absl::StrCat("multiply {a {name: '8192x8192' op: ", op_a,
                                            "} b {name: '8192x8192' op: ", op_b, "}}"),
                               {.grid = grid, .memory_bytes = 1 << 30, .held_bytes = 1 << 30});
        EXPECT_LE(plan->workspace_bytes_per_rank(), 3 * plan->output_bytes_per_rank() / 4)
            << grid.rows << "×" << grid.cols << " " << op_a << " " << op_b;
      }
    }
  }
}

TEST(Plan, SmallAndSingleRankStepsNeedNoCommunication) {
  EXPECT_TRUE(Plan("multiply {a {name: '8x8'} b {name: '8x8'}}")->rank_local());
  const auto alone = Plan("multiply {a {name: '9000x9000'} b {name: '9000x9000'}}", {{1, 1}});
  EXPECT_EQ(alone->bytes_moved(), 0);
  EXPECT_EQ(alone->workspace_bytes_per_rank(), 0);
}

TEST(Plan, PanelsFollowTheLanesOfTheSmallestDevice) {
  const auto width = [](const DeviceProfile& device) {
    return Plan("cholesky {a {name: '9000x9000'}}", {.block = 1024, .device = device})
        ->panel_width();
  };
  const DeviceProfile large{.lanes = 270336, .own_memory = true, .tensor_cores = true};
  const DeviceProfile small{.lanes = 40960, .own_memory = true};
  EXPECT_EQ(width({}), 256);
  EXPECT_EQ(width(small), 512);
  EXPECT_EQ(width(large), 1024);
  EXPECT_EQ(large.SharedWith(small), small);
  EXPECT_EQ(small.SharedWith(large), small);
}

TEST(Plan, RefusesIntegerProductsOnADeviceWithoutThem) {
  const PoolShape pool{.device = {.exact_products = false}};
  const std::string product = "multiply {a {name: '300x200'} b {name: '200x50'} ";
  EXPECT_EQ(Plan(product + "}", pool).status(), absl::OkStatus());
  for (const char* const option : {"reproducible: true}", "} precision {mode: 2 bits: 30}"}) {
    EXPECT_EQ(Plan(product + option).status(), absl::OkStatus());
    EXPECT_TRUE(absl::IsFailedPrecondition(Plan(product + option, pool).status())) << option;
  }
}

TEST(Plan, NamesTheCauseOfEachRefusal) {
  const std::pair<std::string, std::string> kCases[] = {
      {"", "no operation"},
      {"multiply {a {name: '2x2'}}", "B is missing"},
      {"multiply {a {name: '300x200'} b {name: '199x50'}}", "op(A) is 300×200 but op(B) is 199×50"},
      {"solve {a {name: '2x2'} b {name: '2x2f'}}", "A is float64 but B is float32"},
      {"multiply {a {name: '2x2'} b {name: '2x2'} c {name: '2x3'}}", "2×2 but C is 2×3"},
      {"multiply {a {name: '2x2'} b {name: '2x2'} c {name: '2x2'}}", "give beta = 1 to add it"},
      {"combine {a {name: '2x2'} beta {real: 2}}", "beta scales B, which is missing"},
      {"solve {a {name: '2x2'} b {name: '2x2'} triangle: 1}", "triangle needs positive_definite"},
      {"cholesky {a {name: '2x2'} triangle: 9}", "9 is not a known triangle"},
      {"multiply {a {name: '2x2'} b {name: '2x2'} beta {real: 1}}", "C is missing"},
      {"multiply {a {name: '2x2'} b {name: '2x2'} alpha {imag: 2}}", "imaginary part 2"},
      {"multiply {a {name: '4000000000x0'} b {name: '0x4000000000'}}", "overflows"},
      {"copy {a {name: '2x2' window {row: 1 rows: 2 cols: 1}}}", "2×1 at (1, 0) lies outside"},
      {"copy {a {name: '2x2' window {row: 9223372036854775807 rows: 2}}}", "lies outside"},
      {"copy {a {name: '2x2' op: 9}}", "9 is not a known op"},
      {"copy {a {name: '2x2'}} outputs {} outputs {}", "options for 2 outputs"},
      {"copy {a {inline_matrix {type: 2 rows: 1 cols: 2 data: 'abc'}}}", "16 bytes but has 3"},
      {"copy {a {inline_matrix {type: 4 rows: 1 cols: 1 values: 1}}}", "2 values but has 1"},
      {"copy {a {inline_matrix {type: 2 rows: -1}}}", "negative"},
      {"copy {a {inline_matrix {type: 4}} type: 2}", "imaginary parts"}};
  for (const auto& [step, cause] : kCases) {
    const absl::Status status = Plan(step).status();
    EXPECT_NE(status.message().find(cause), std::string::npos) << step << ": " << status;
  }
}

}  // namespace
}  // namespace tilewise
