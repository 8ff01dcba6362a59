// Times one ScaLAPACK call on random matrices and prints {"seconds": ...}.
//
//   scalapack-peer P Q BLOCK ROUTINE TYPE MODE M N K
//
// gemm: TYPE is float64 or complex128 and MODE is two of N, T and C.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <random>
#include <string>
#include <vector>

extern "C" {
void Cblacs_get(int, int, int*);
void Cblacs_gridinit(int*, const char*, int, int);
void Cblacs_gridinfo(int, int*, int*, int*, int*);
int numroc_(const int*, const int*, const int*, const int*, const int*);
using Pgemm = void(const char*, const char*, const int*, const int*, const int*, const double*,
                   const double*, const int*, const int*, const int*, const double*, const int*,
                   const int*, const int*, const double*, double*, const int*, const int*,
                   const int*);
Pgemm pdgemm_, pzgemm_;
}

namespace {

constexpr int kZero = 0;
constexpr int kFirst = 1;

struct Problem {
  int context = 0;
  int block = 0;
  bool complex = false;
  std::string mode;
  int m = 0;
  int n = 0;
  int k = 0;
};

struct Matrix {
  Matrix(const Problem& problem, int rows, int cols) {
    int p = 0, q = 0, my_row = 0, my_col = 0;
    Cblacs_gridinfo(problem.context, &p, &q, &my_row, &my_col);
    const int ld = std::max(1, numroc_(&rows, &problem.block, &my_row, &kZero, &p));
    const size_t local_cols = numroc_(&cols, &problem.block, &my_col, &kZero, &q);
    descriptor = {1, problem.context, rows, cols, problem.block, problem.block, 0, 0, ld};
    values.resize(std::max<size_t>(1, ld * local_cols * (problem.complex ? 2 : 1)));
    std::minstd_rand engine(1 + my_row * q + my_col);
    std::ranges::generate(values, [&] { return static_cast<double>(engine()) * 0x1p-30 - 1; });
  }

  std::array<int, 9> descriptor{};
  std::vector<double> values;
};

double Seconds(const std::function<void()>& call) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  call();
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime() - start;
}

double Gemm(const Problem& p) {
  const Matrix a = p.mode[0] == 'N' ? Matrix(p, p.m, p.k) : Matrix(p, p.k, p.m);
  const Matrix b = p.mode[1] == 'N' ? Matrix(p, p.k, p.n) : Matrix(p, p.n, p.k);
  Matrix c(p, p.m, p.n);
  constexpr double kOne[] = {1, 0};
  constexpr double kNothing[] = {0, 0};
  const auto multiply = [&](int k) {
    (p.complex ? pzgemm_ : pdgemm_)(&p.mode[0], &p.mode[1], &p.m, &p.n, &k, kOne, a.values.data(),
                                    &kFirst, &kFirst, a.descriptor.data(), b.values.data(), &kFirst,
                                    &kFirst, b.descriptor.data(), kNothing, c.values.data(),
                                    &kFirst, &kFirst, c.descriptor.data());
  };
  multiply(std::min(p.k, 256));  // warms its buffers
  return Seconds([&] { multiply(p.k); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 9 || words[3] != "gemm") {
    std::fputs("usage: scalapack-peer P Q BLOCK ROUTINE TYPE MODE M N K\n", stderr);
    return 2;
  }
  MPI_Init(nullptr, nullptr);
  Problem problem{0,
                  std::stoi(words[2]),
                  words[4] == "complex128",
                  words[5],
                  std::stoi(words[6]),
                  std::stoi(words[7]),
                  std::stoi(words[8])};
  Cblacs_get(0, 0, &problem.context);
  Cblacs_gridinit(&problem.context, "Row", std::stoi(words[0]), std::stoi(words[1]));
  const double seconds = Gemm(problem);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) std::printf("{\"seconds\": %.6g}\n", seconds);
  return MPI_Finalize();
}
