// onemkl-peer N: times oneMKL's float64 product of order N on SYCL's best device, after a warm-up,
// and prints a JSON line.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <oneapi/mkl/blas.hpp>
#include <random>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const int64_t n = std::stoll(argv[1]);
  std::vector<double> operands(2 * n * n);
  std::mt19937_64 random(1);
  std::ranges::generate(operands,
                        [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); });
  sycl::queue queue{sycl::property::queue::in_order()};
  double* const a = sycl::malloc_device<double>(3 * n * n, queue);
  queue.memcpy(a, operands.data(), operands.size() * sizeof(double)).wait();
  const auto seconds = [&] {
    const auto plain = oneapi::mkl::transpose::nontrans;
    const auto start = std::chrono::steady_clock::now();
    oneapi::mkl::blas::column_major::gemm(queue, plain, plain, n, n, n, 1.0, a, n, a + n * n, n,
                                          0.0, a + 2 * n * n, n)
        .wait_and_throw();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  seconds();
  std::printf("{\"seconds\": %g}\n", seconds());
  sycl::free(a, queue);
}
