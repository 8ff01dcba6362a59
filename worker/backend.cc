#include "worker/backend.h"

#include <dlfcn.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "worker/backend_plugin.h"
#include "worker/comm/mpi/transport.h"
#include "worker/device/cpu/device.h"

namespace tilewise {
namespace {

constexpr int64_t kMax32 = std::numeric_limits<int32_t>::max();
constexpr int64_t kGiB = int64_t{1} << 30;

// Much quicker than loading the CUDA libraries only to find that they have no driver.
bool HasNvidiaDriver() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

absl::Status NoCuda(std::string_view cause) {
  return absl::UnavailableError(absl::StrCat("CUDA is not available: ", cause));
}

absl::StatusOr<const GpuPlugin*> LoadCuda() {
  if (!HasNvidiaDriver()) return NoCuda(absl::StrCat("no NVIDIA driver (", dlerror(), ")"));
  std::error_code ignored;
  const char* const chosen = std::getenv("TILEWISE_CUDA_PLUGIN");
  const std::filesystem::path path = chosen != nullptr
                                         ? std::filesystem::absolute(chosen, ignored)
                                         : std::filesystem::read_symlink("/proc/self/exe", ignored)
                                               .replace_filename("libtilewise_cuda.so");
  void* const library = dlopen(path.c_str(), RTLD_NOW);
  void* const entry = library != nullptr ? dlsym(library, "TilewiseGpuPlugin") : nullptr;
  if (entry == nullptr) return NoCuda(absl::StrCat("cannot load ", path.string(), ": ", dlerror()));
  return reinterpret_cast<decltype(&TilewiseGpuPlugin)>(entry)();
}

// How many ranks of this host, this one included, use the hardware `id`.
absl::StatusOr<int> CountSharers(MpiWorld& world, const std::string& id) {
  ASSIGN_OR_RETURN(const std::vector<std::string> ids, world.AllGather(id));
  return std::ranges::count_if(world.neighbors(), [&](int rank) { return ids[rank] == id; });
}

// A launcher may bind ranks to cores, so a rank shares its cores only with those that overlap it.
absl::StatusOr<int> ShareOfCores(MpiWorld& world, const HostResources& host) {
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof(mine), &mine);
  ASSIGN_OR_RETURN(const std::vector<std::string> masks,
                   world.AllGather({reinterpret_cast<const char*>(&mine), sizeof(mine)}));
  int sharers = 0;
  for (const int rank : world.neighbors()) {
    cpu_set_t common;
    std::memcpy(&common, masks[rank].data(), sizeof(common));
    CPU_AND(&common, &common, &mine);
    if (CPU_COUNT(&common) > 0) ++sharers;
  }
  const double cores = std::min(static_cast<double>(CPU_COUNT(&mine)) / std::max(1, sharers),
                                host.core_quota / std::ssize(world.neighbors()));
  return std::max(1, static_cast<int>(cores));
}

absl::StatusOr<std::unique_ptr<Device>> OpenCpu(MpiWorld& world, const DeviceOptions& options) {
  const HostResources host = ReadHostResources();
  ASSIGN_OR_RETURN(const int cores, ShareOfCores(world, host));
  // The rest is for the gateway, the libraries' own buffers and the system.
  const int64_t share = host.free_bytes / 5 * 4 / std::ssize(world.neighbors());
  return OpenCpuDevice(host, options.threads > 0 ? options.threads : cores,
                       options.memory_limit > 0 ? options.memory_limit : share,
                       options.max_blas_size);
}

absl::StatusOr<std::unique_ptr<Device>> OpenCuda(MpiWorld& world, int local_rank,
                                                 int64_t memory_limit) {
  const absl::StatusOr<const GpuPlugin*> plugin = LoadCuda();
  const absl::StatusOr<DeviceInfo> info =
      plugin.ok() ? (*plugin)->Describe(local_rank) : plugin.status();
  RETURN_IF_ERROR(world.Agree(info.status()));
  ASSIGN_OR_RETURN(const int sharers, CountSharers(world, info->id));
  if (memory_limit == 0) {
    // Room for kernels, the BLAS workspace, the pool's fragments and three NCCL communicators.
    const int64_t share = info->free_bytes / sharers;
    const int64_t reserve = share / 32 + (world.size() > 1 ? 3 : 1) * kGiB;
    memory_limit = std::max(share - reserve, share / 2);
  }
  absl::StatusOr<std::unique_ptr<Device>> device = (*plugin)->OpenDevice(local_rank, memory_limit);
  RETURN_IF_ERROR(world.Agree(device.status()));
  return device;
}

// NCCL lets ranks share a GPU only if it takes them for different hosts, which then talk over
// sockets. That is slower than MPI, so it is done only when NCCL was `asked` for.
absl::Status PrepareNccl(MpiWorld& world, const Device& device, bool asked) {
  RETURN_IF_ERROR(world.Agree(
      device.host_accessible()
          ? absl::FailedPreconditionError("NCCL needs a GPU but the device is the CPU; use MPI")
          : absl::OkStatus()));
  ASSIGN_OR_RETURN(const int sharers, CountSharers(world, device.info().id));
  absl::Status apart = world.Agree(sharers > 1 ? absl::FailedPreconditionError("ranks share a GPU")
                                               : absl::OkStatus());
  if (!asked || !absl::IsFailedPrecondition(apart)) return apart;
  setenv("NCCL_HOSTID", absl::StrCat("tilewise-", world.rank()).c_str(), /*overwrite=*/1);
  return absl::OkStatus();
}

// Even on one host, NCCL would listen on an outside interface, and report its state to any account.
void KeepNcclOnThisHost() {
  setenv("NCCL_SOCKET_IFNAME", "lo", /*overwrite=*/1);
  setenv("NCCL_RAS_ENABLE", "0", /*overwrite=*/1);
  unsetenv("NCCL_COMM_ID");
}

absl::StatusOr<std::unique_ptr<Transport>> OpenNccl(MpiWorld& world, Device& device, Grid grid) {
  if (std::ssize(world.neighbors()) == world.size()) KeepNcclOnThisHost();
  // The device came from the plugin, so it is loaded on every rank.
  ASSIGN_OR_RETURN(const GpuPlugin* const plugin, LoadCuda());
  const absl::StatusOr<std::string> token =
      world.rank() == 0 ? plugin->NewTransportToken() : std::string();
  RETURN_IF_ERROR(world.Agree(token.status()));
  ASSIGN_OR_RETURN(const std::vector<std::string> tokens, world.AllGather(*token));
  absl::StatusOr<std::unique_ptr<Transport>> transport =
      plugin->OpenTransport(device, grid, world.rank(), tokens.front());
  RETURN_IF_ERROR(world.Agree(transport.status()));
  return transport;
}

}  // namespace

absl::StatusOr<DeviceKind> ParseDeviceKind(std::string_view text) {
  if (text == "auto") return DeviceKind::kAuto;
  if (text == "cpu") return DeviceKind::kCpu;
  if (text == "cuda") return DeviceKind::kCuda;
  return absl::InvalidArgumentError(
      absl::StrFormat("unknown device \"%s\"; use auto, cpu or cuda", text));
}

absl::StatusOr<CommunicatorKind> ParseCommunicatorKind(std::string_view text) {
  if (text == "auto") return CommunicatorKind::kAuto;
  if (text == "mpi") return CommunicatorKind::kMpi;
  if (text == "nccl") return CommunicatorKind::kNccl;
  return absl::InvalidArgumentError(
      absl::StrFormat("unknown communicator \"%s\"; use auto, mpi or nccl", text));
}

absl::StatusOr<std::unique_ptr<Backend>> Backend::Start() {
  ASSIGN_OR_RETURN(std::unique_ptr<MpiWorld> world, MpiWorld::Start());
  return std::unique_ptr<Backend>(new Backend(std::move(world)));
}

Backend::Backend(std::unique_ptr<MpiWorld> world) : world_(std::move(world)) {}

Backend::~Backend() = default;

int Backend::rank() const { return world_->rank(); }

int Backend::size() const { return world_->size(); }

int Backend::local_rank() const {
  return std::ranges::find(world_->neighbors(), rank()) - world_->neighbors().begin();
}

int Backend::local_size() const { return std::ssize(world_->neighbors()); }

int64_t Backend::HostMemoryShare() const {
  return ReadHostResources().free_bytes / 4 * 3 / local_size();
}

absl::StatusOr<std::unique_ptr<Device>> Backend::OpenDevice(const DeviceOptions& options) {
  if (options.threads < 0 || options.memory_limit < 0) {
    return absl::InvalidArgumentError(
        absl::StrFormat("threads (%d) and the memory limit (%d) must not be negative",
                        options.threads, options.memory_limit));
  }
  if (options.max_blas_size < 1 || options.max_blas_size > kMax32) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the largest BLAS size is %d but must be from 1 to %d", options.max_blas_size, kMax32));
  }
  if (options.kind != DeviceKind::kCpu) {
    auto gpu = OpenCuda(*world_, local_rank(), options.memory_limit);
    if (gpu.ok() || options.kind == DeviceKind::kCuda) return gpu;
    LOG_IF(WARNING, rank() == 0 && HasNvidiaDriver())
        << "using the CPU: " << gpu.status().message();
  }
  return OpenCpu(*world_, options);
}

absl::StatusOr<std::unique_ptr<Communicator>> Backend::OpenCommunicator(
    Device& device, Grid grid, const CommunicatorOptions& options) {
  if (grid.rows < 1 || int64_t{grid.rows} * grid.cols != size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the grid is %d×%d but there are %d ranks", grid.rows, grid.cols, size()));
  }
  const int64_t max_bytes = options.max_message_bytes;
  if (max_bytes < 8 || max_bytes > kMax32) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the largest message is %d bytes but must be from 8 to %d", max_bytes, kMax32));
  }
  bool nccl = false;
  if (options.kind != CommunicatorKind::kMpi) {
    const absl::Status fits = PrepareNccl(*world_, device, options.kind == CommunicatorKind::kNccl);
    if (options.kind == CommunicatorKind::kNccl) RETURN_IF_ERROR(fits);
    nccl = fits.ok();
  }
  std::unique_ptr<Transport> data;
  std::unique_ptr<Transport> host;
  if (size() > 1) {
    Device* const staged = options.always_stage || !device.host_accessible() ? &device : nullptr;
    ASSIGN_OR_RETURN(data, nccl ? OpenNccl(*world_, device, grid)
                                : OpenMpiTransport(*world_, grid, staged, max_bytes));
    ASSIGN_OR_RETURN(host, OpenMpiTransport(*world_, {1, size()}, nullptr, max_bytes));
    RETURN_IF_ERROR(world_->Agree(Warm(*data, device, grid, rank())));
  }
  return std::make_unique<Communicator>(nccl ? "nccl" : "mpi", grid, rank(), device.stream(),
                                        std::move(data), std::move(host));
}

}  // namespace tilewise
