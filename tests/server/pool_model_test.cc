#include "server/jobs/pool_model.h"

#include "gtest/gtest.h"

namespace tilewise::server {
namespace {

constexpr PoolShape kSmallCard{.block = 512,
                               .device = {.lanes = 40960, .own_memory = true, .tensor_cores = true},
                               .rates = {.flops_per_second = 1e12,
                                         .single_flops_per_second = 30e12,
                                         .integer_ops_per_second = 200e12}};

TEST(PoolModelTest, KeepsTheRealCardAndItsMeasuredRates) {
  v1::PoolModel model;
  model.set_device("cuda");
  model.set_ranks(16);
  const PoolShape pool = ModelledPool(model, kSmallCard, 1).value();
  EXPECT_EQ(pool.device, kSmallCard.device);
  EXPECT_EQ(pool.rates.single_flops_per_second, 30e12);
  EXPECT_EQ(pool.rates.bytes_per_second, 40e9) << "one rank has no peer to measure with";
}

TEST(PoolModelTest, AGivenFlopRateScalesThoseOfOtherProducts) {
  v1::PoolModel model;
  model.mutable_rates()->set_flops_per_second(2e12);
  const Rates rates = ModelledPool(model, kSmallCard, 1).value().rates;
  EXPECT_EQ(rates.single_flops_per_second, 60e12);
  EXPECT_EQ(rates.integer_ops_per_second, 400e12);
}

TEST(PoolModelTest, AnotherKindOfDeviceIsTheExample) {
  v1::PoolModel model;
  model.set_device("cpu");
  const PoolShape cores = ModelledPool(model, kSmallCard, 1).value();
  EXPECT_EQ(cores.device, DeviceProfile());
  EXPECT_EQ(cores.rates.integer_ops_per_second, 0);
  model.set_device("cuda");
  const PoolShape cards = ModelledPool(model, cores, 1).value();
  EXPECT_EQ(cards.block, cards.device.panel_width());
  EXPECT_EQ(cards.rates.flops_per_second, 55e12);
}

}  // namespace
}  // namespace tilewise::server
