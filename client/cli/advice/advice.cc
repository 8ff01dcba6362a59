#include "client/cli/advice/advice.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tilewise::cli {
namespace {

// A rank or a link is slow below this share of the usual one.
constexpr double kSlowShare = 0.5;
// Each is well under what the least hardware that suits the service reaches.
constexpr double kLeastCoreFlops = 8e9;
constexpr double kLeastGpuFlops = 2e12;
constexpr double kLeastLinkBytes = 1e9;
constexpr double kLeastUploadBytes = 5e9;

// The upper one, so that the faster of two counts as usual.
double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Adviser {
 public:
  Adviser(const v1::Pool& pool, const std::vector<v1::RankDiagnosis>& diagnoses)
      : pool_(pool),
        diagnoses_(diagnoses),
        advice_(pool.warnings().begin(), pool.warnings().end()) {}

  std::vector<std::string> Run() && {
    if (pool_.state() != v1::POOL_STATE_READY) return std::move(advice_);
    Placement();
    Sameness();
    if (std::ssize(diagnoses_) == pool_.ranks_size() && !diagnoses_.empty()) {
      Devices();
      Links(/*between_hosts=*/false);
      Links(/*between_hosts=*/true);
    }
    return std::move(advice_);
  }

 private:
  static bool OnGpu(const v1::Rank& rank) { return rank.device() != "cpu"; }

  // One piece of advice for all the ranks that it concerns.
  void ForRanks(const std::function<bool(const v1::Rank&)>& concerns, std::string_view text) {
    constexpr size_t kMostNamed = 8;
    std::vector<std::string> named;
    size_t count = 0;
    for (const v1::Rank& rank : pool_.ranks()) {
      if (!concerns(rank) || ++count > kMostNamed) continue;
      named.push_back(absl::StrFormat("%d (%s)", rank.rank(), rank.host()));
    }
    if (count == 0) return;
    if (count > kMostNamed) named.push_back(absl::StrFormat("and %d more", count - kMostNamed));
    advice_.push_back(
        absl::StrFormat("rank%s %s: %s", count > 1 ? "s" : "", absl::StrJoin(named, ", "), text));
  }

  void Placement() {
    std::map<std::pair<std::string, std::string>, int> sharers;
    for (const v1::Rank& rank : pool_.ranks()) ++sharers[{rank.host(), rank.device_id()}];
    const auto shares = [&](const v1::Rank& rank) {
      return OnGpu(rank) && sharers[{rank.host(), rank.device_id()}] > 1;
    };
    ForRanks(shares,
             "several ranks share a device, and take turns on it. Start one rank for each GPU, and "
             "check that CUDA_VISIBLE_DEVICES or the scheduler shows them all");
    const auto has_own_transport = [&](const v1::Rank& rank) {
      return OnGpu(rank) && !rank.device().starts_with("sycl") && !shares(rank);
    };
    if (pool_.ranks_size() > 1 && pool_.communicator() == "mpi" &&
        std::ranges::all_of(pool_.ranks(), has_own_transport)) {
      advice_.emplace_back(
          "matrices travel between the GPUs through host memory. Install NCCL or RCCL, and leave "
          "--communicator at auto");
    }
    ForRanks([](const v1::Rank& rank) { return !OnGpu(rank) && rank.threads() > rank.cores(); },
             "there are more threads than cores. Lower --threads, or give each rank more cores");
    ForRanks([](const v1::Rank& rank) { return OnGpu(rank) && rank.cores() == 1; },
             "one core must both drive the GPU and move tiles. Give each rank several, with "
             "srun's --cpus-per-task or mpirun's --bind-to none");
  }

  void Sameness() {
    if (pool_.ranks().empty()) return;
    const v1::Rank& first = pool_.ranks(0);
    ForRanks([&](const v1::Rank& rank) { return rank.device_name() != first.device_name(); },
             "the device is another model than rank 0's. Work is shared evenly, so the slowest "
             "sets the pace; use hosts of one kind");
    ForRanks(
        [&](const v1::Rank& rank) {
          return rank.device_name() == first.device_name() &&
                 (rank.driver() != first.driver() ||
                  !std::ranges::equal(rank.libraries(), first.libraries()));
        },
        "the driver or the libraries differ from rank 0's. Install the same on every host");
  }

  void Devices() {
    const auto flops = [&](const v1::Rank& rank) {
      return diagnoses_[rank.rank()].flops_per_second();
    };
    const auto below = [](double rate, double least) { return rate > 0 && rate < least; };
    std::vector<double> rates;
    for (const v1::Rank& rank : pool_.ranks()) rates.push_back(flops(rank));
    const double usual = Median(rates);
    ForRanks([&](const v1::Rank& rank) { return flops(rank) == 0; },
             "too little memory is free to time a product. Delete matrices, or raise "
             "--memory-limit");
    ForRanks(
        [&](const v1::Rank& rank) { return below(flops(rank), kSlowShare * usual); },
        "products run at under half the other ranks' rate, and every step waits for them. "
        "Look for other programs on the device, for throttling, and for ranks bound to one core");
    ForRanks(
        [&](const v1::Rank& rank) {
          return !OnGpu(rank) && below(flops(rank), kLeastCoreFlops * rank.threads());
        },
        "products are slow for so many threads. Check that the cores are idle and no container "
        "limits them, and that OpenBLAS has chosen this processor's kernels (OPENBLAS_CORETYPE)");
    ForRanks(
        [&](const v1::Rank& rank) { return OnGpu(rank) && below(flops(rank), kLeastGpuFlops); },
        "float64 products are slow for a GPU. If the device is idle, it has few float64 units; use "
        "float32 where that is accurate enough");
    ForRanks(
        [&](const v1::Rank& rank) {
          return below(diagnoses_[rank.rank()].host_bytes_per_second(), kLeastUploadBytes);
        },
        "copies from the host to the device are slow. Check the width of its PCIe link, and bind "
        "the rank to the processor that is nearest to it");
  }

  void Links(bool between_hosts) {
    std::map<int, double> slowest;  // by receiver
    std::vector<double> rates;
    for (const v1::RankDiagnosis& diagnosis : diagnoses_) {
      for (const v1::LinkSpeed& link : diagnosis.links()) {
        const bool apart =
            pool_.ranks(link.from_rank()).host() != pool_.ranks(diagnosis.rank()).host();
        if (apart != between_hosts) continue;
        double& least =
            slowest.try_emplace(diagnosis.rank(), link.bytes_per_second()).first->second;
        least = std::min(least, rates.emplace_back(link.bytes_per_second()));
      }
    }
    if (rates.empty()) return;
    const double usual = Median(rates);
    const std::string_view where = between_hosts ? "between hosts" : "within a host";
    if (usual < kLeastLinkBytes) {
      advice_.push_back(absl::StrFormat(
          "messages travel at %.2g GB/s %s, which will bound most steps. %s", usual / 1e9, where,
          between_hosts
              ? "Check that the fast network is up (ibv_devinfo), and choose it with "
                "NCCL_SOCKET_IFNAME and OMPI_MCA_btl_tcp_if_include"
              : "Check that each rank has a core of its own, and that /dev/shm is large"));
    }
    ForRanks(
        [&](const v1::Rank& rank) {
          return slowest.contains(rank.rank()) && slowest[rank.rank()] < kSlowShare * usual;
        },
        absl::StrFormat("some messages arrive at under half of the %.2g GB/s that is usual %s. "
                        "--json lists each link; check its cable, port and interface",
                        usual / 1e9, where));
  }

  const v1::Pool& pool_;
  const std::vector<v1::RankDiagnosis>& diagnoses_;
  std::vector<std::string> advice_;
};

}  // namespace

std::vector<std::string> Advise(const v1::Pool& pool,
                                const std::vector<v1::RankDiagnosis>& diagnoses) {
  return Adviser(pool, diagnoses).Run();
}

}  // namespace tilewise::cli
