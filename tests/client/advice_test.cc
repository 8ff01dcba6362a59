#include "client/cli/advice/advice.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"

namespace tilewise::cli {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// Starts as a healthy pool of two hosts with two GPUs each.
class AdviceTest : public testing::Test {
 protected:
  AdviceTest() {
    pool.set_state(v1::POOL_STATE_READY);
    pool.set_communicator("nccl");
    for (int number = 0; number < 4; ++number) {
      v1::Rank& rank = *pool.add_ranks();
      rank.set_rank(number);
      rank.set_host(number < 2 ? "left" : "right");
      rank.set_device(absl::StrCat("cuda:", number % 2));
      rank.set_device_id(rank.device());
      rank.set_cores(8);
      rank.set_threads(1);
      v1::RankDiagnosis& diagnosis = diagnoses.emplace_back();
      diagnosis.set_rank(number);
      diagnosis.set_flops_per_second(50e12);
      diagnosis.set_host_bytes_per_second(40e9);
      for (const int distance : {1, 2, 3}) {
        v1::LinkSpeed& link = *diagnosis.add_links();
        link.set_from_rank(number ^ distance);
        link.set_bytes_per_second(distance == 1 ? 300e9 : 20e9);
      }
    }
  }

  std::vector<std::string> Advice() const { return Advise(pool, diagnoses); }

  v1::Pool pool;
  std::vector<v1::RankDiagnosis> diagnoses;
};

TEST_F(AdviceTest, AHealthyPoolGetsNone) { EXPECT_THAT(Advice(), IsEmpty()); }

TEST_F(AdviceTest, APoolThatIsNotReadyHasOnlyItsWarnings) {
  pool.set_state(v1::POOL_STATE_STARTING);
  pool.set_communicator("mpi");
  pool.add_warnings("no driver");
  diagnoses.clear();
  EXPECT_THAT(Advice(), ElementsAre("no driver"));
}

TEST_F(AdviceTest, NamesRanksThatShareAGpu) {
  pool.mutable_ranks(3)->set_device_id("cuda:0");
  pool.set_communicator("mpi");
  EXPECT_THAT(Advice(), ElementsAre(StartsWith("ranks 2 (right), 3 (right): several ranks share")));
}

TEST_F(AdviceTest, MissesNcclButNotBesideSycl) {
  pool.set_communicator("mpi");
  EXPECT_THAT(Advice(), ElementsAre(HasSubstr("Install NCCL")));
  for (v1::Rank& rank : *pool.mutable_ranks()) rank.set_device("sycl:0");
  EXPECT_THAT(Advice(), IsEmpty());
}

TEST_F(AdviceTest, NamesRanksThatDiffer) {
  pool.mutable_ranks(1)->set_device_name("older");
  pool.mutable_ranks(2)->add_libraries("cuBLAS 12");
  pool.mutable_ranks(3)->set_cores(1);
  EXPECT_THAT(Advice(), ElementsAre(StartsWith("rank 3 (right): one core"),
                                    StartsWith("rank 1 (left): the device is another model"),
                                    StartsWith("rank 2 (right): the driver or the libraries")));
}

TEST_F(AdviceTest, NamesSlowAndUnmeasuredDevices) {
  diagnoses[0].set_flops_per_second(0);
  diagnoses[1].set_flops_per_second(20e12);
  diagnoses[2].set_host_bytes_per_second(3e9);
  EXPECT_THAT(Advice(), ElementsAre(StartsWith("rank 0 (left): too little memory"),
                                    StartsWith("rank 1 (left): products run at under half"),
                                    AllOf(StartsWith("rank 2"), HasSubstr("PCIe"))));
}

TEST_F(AdviceTest, JudgesLinksWithinAndBetweenHostsApart) {
  diagnoses[2].mutable_links(0)->set_bytes_per_second(20e9);
  EXPECT_THAT(Advice(), ElementsAre(AllOf(StartsWith("rank 2"), HasSubstr("within a host"))));
  diagnoses[2].mutable_links(0)->set_bytes_per_second(300e9);
  for (v1::RankDiagnosis& diagnosis : diagnoses) {
    for (const int link : {1, 2}) diagnosis.mutable_links(link)->set_bytes_per_second(0.11e9);
  }
  EXPECT_THAT(Advice(), ElementsAre(AllOf(HasSubstr("0.11 GB/s between"), HasSubstr("ibv_"))));
}

TEST_F(AdviceTest, JudgesProcessorsByTheirThreads) {
  pool.set_communicator("mpi");
  for (v1::Rank& rank : *pool.mutable_ranks()) rank.set_device("cpu");
  for (v1::RankDiagnosis& diagnosis : diagnoses) diagnosis.set_flops_per_second(40e9);
  EXPECT_THAT(Advice(), IsEmpty());
  pool.mutable_ranks(0)->set_threads(16);
  EXPECT_THAT(Advice(), ElementsAre(StartsWith("rank 0 (left): there are more threads than cores"),
                                    StartsWith("rank 0 (left): products are slow")));
}

}  // namespace
}  // namespace tilewise::cli
