// Saves through a stand-in for NFS, as if each rank were on a host of its own.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/formats/npy.h"
#include "core/host/host_copy.h"
#include "tests/support/test_pool.h"

namespace {

// A client that keeps writes until they are synced, and then sends whole pages. Where it wrote
// nothing, they hold the zeros of a new file.
class PageCache {
 public:
  explicit PageCache(off_t file_bytes) : end_(file_bytes) {}

  void Write(std::string_view bytes, off_t offset) {
    while (!bytes.empty()) {
      const off_t start = offset % kPage;
      const off_t count = std::min<off_t>(std::ssize(bytes), kPage - start);
      std::string& page = pages_.try_emplace(offset - start, kPage, '\0').first->second;
      page.replace(start, count, bytes.substr(0, count));
      bytes.remove_prefix(count);
      offset += count;
    }
    used_ = true;
  }

  void Flush(int descriptor) {
    for (const auto& [offset, page] : pages_) {
      const off_t count = std::min(kPage, end_ - offset);
      ASSERT_EQ(syscall(SYS_pwrite64, descriptor, page.data(), count, offset), count);
    }
    pages_.clear();
  }

  bool used() const { return used_; }

 private:
  static constexpr off_t kPage = 64 << 10;

  std::map<off_t, std::string> pages_;
  const off_t end_;
  bool used_ = false;
};

thread_local PageCache* cache = nullptr;

}  // namespace

// These two take the place of the C library's in this program.
extern "C" ssize_t pwrite(int descriptor, const void* data, size_t count, off_t offset) {
  if (cache == nullptr) return syscall(SYS_pwrite64, descriptor, data, count, offset);
  cache->Write({static_cast<const char*>(data), count}, offset);
  return static_cast<ssize_t>(count);
}

extern "C" int fdatasync(int descriptor) {
  if (cache == nullptr) return static_cast<int>(syscall(SYS_fdatasync, descriptor));
  cache->Flush(descriptor);
  return 0;
}

namespace tilewise {
namespace {

using SaveNpyTest = GridTest;

TEST_P(SaveNpyTest, HostsThatWriteWholePagesLoseNothing) {
  // Less than a page, pieces below and above a page, several panels, and rows that are split.
  std::vector<std::pair<Shape, ScalarType>> cases = {{{7, 5}, ScalarType::kFloat32},
                                                     {{149, 131}, ScalarType::kComplex64},
                                                     {{3, 30'001}, ScalarType::kFloat64}};
  if (GetParam() == Grid{2, 1}) {
    cases.push_back({{751, 709}, ScalarType::kComplex128});
    cases.push_back({{2, 270'001}, ScalarType::kComplex128});
  }
  for (const auto& [shape, type] : cases) {
    TestPool pool(GetParam(), 64);
    double process = getpid();
    ASSERT_TRUE(pool.rank().communicator.AllReduceHost({&process, 1}, Reduction::kMax).Wait().ok());
    pool.rank().data_root = testing::TempDir();
    const Dense a = Dense::Random(shape, type, 1);
    v1::Step step;
    *step.mutable_save_npy()->mutable_a() = pool.Put(a, type, Layout::kGrid);
    step.mutable_save_npy()->set_path(absl::StrCat("saved-", static_cast<int>(process), ".npy"));

    const std::string header = FormatNpyHeader(type, shape, /*vector=*/false);
    PageCache host(std::ssize(header) + shape.elements() * SizeOf(type));
    cache = &host;
    const absl::Status status = pool.Run(step).status();
    cache = nullptr;
    ASSERT_TRUE(status.ok()) << status;
    if (pool.rank().communicator.rank() > 0) continue;

    EXPECT_TRUE(host.used()) << "the stand-in saw no write";
    const std::string path = absl::StrCat(testing::TempDir(), "/", step.save_npy().path());
    std::ifstream file(path, std::ios::binary);
    const std::string saved(std::istreambuf_iterator<char>(file), {});
    unlink(path.c_str());
    const Dense rows = a.After(Op::kTranspose);
    std::string elements(shape.elements() * SizeOf(type), '\0');
    HostConvert(rows.view(), View::Packed(elements.data(), type, rows.shape()));
    EXPECT_TRUE(saved == header + elements) << ToString(shape);
  }
}

INSTANTIATE_ON_ALL_GRIDS(SaveNpyTest);

}  // namespace
}  // namespace tilewise
