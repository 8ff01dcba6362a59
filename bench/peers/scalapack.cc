// Times one ScaLAPACK call on random matrices and prints {"seconds": ...}.
//
//   scalapack-peer P Q BLOCK ROUTINE TYPE MODE M N K
//
// gemm: TYPE is float64 or complex128 and MODE is two of N, T and C.
// syrk is the lower triangle of such a product of a matrix with itself: herk if it is complex.
// The others are float64 alone. potrf factors the triangle that MODE names, L or U, of an N×N
// matrix, and gesv solves such a matrix for K columns.
// getrf factors an M×N matrix with partial pivoting.
// syevd finds all eigenpairs of a symmetric N×N matrix from the triangle that MODE names.
// gesvd decomposes an M×N matrix; MODE is V for the singular vectors too, and N for the values
// alone. geqrf factors an M×N matrix, and gels solves it for K columns. ormqr applies K reflectors
// to an M×N matrix; MODE is L or R, then N or T.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "bench/peers/eigenproblem.h"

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
using Psyrk = void(const char*, const char*, const int*, const int*, const double*, const double*,
                   const int*, const int*, const int*, const double*, double*, const int*,
                   const int*, const int*);
Psyrk pdsyrk_, pzherk_;
void pdelset_(double*, const int*, const int*, const int*, const double*);
void pdpotrf_(const char*, const int*, double*, const int*, const int*, const int*, int*, size_t);
void pdgesv_(const int*, const int*, double*, const int*, const int*, const int*, int*, double*,
             const int*, const int*, const int*, int*);
void pdgetrf_(const int*, const int*, double*, const int*, const int*, const int*, int*, int*);
void pdsyevd_(const char*, const char*, const int*, double*, const int*, const int*, const int*,
              double*, double*, const int*, const int*, const int*, double*, const int*, int*,
              const int*, int*, size_t, size_t);
void pdgesvd_(const char*, const char*, const int*, const int*, double*, const int*, const int*,
              const int*, double*, double*, const int*, const int*, const int*, double*, const int*,
              const int*, const int*, double*, const int*, int*, size_t, size_t);
void pdgeqrf_(const int*, const int*, double*, const int*, const int*, const int*, double*, double*,
              const int*, int*);
void pdormqr_(const char*, const char*, const int*, const int*, const int*, double*, const int*,
              const int*, const int*, const double*, double*, const int*, const int*, const int*,
              double*, const int*, int*, size_t, size_t);
void pdgels_(const char*, const int*, const int*, const int*, double*, const int*, const int*,
             const int*, double*, const int*, const int*, const int*, double*, const int*, int*,
             size_t);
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

double Syrk(const Problem& p) {
  const Matrix a = p.mode[0] == 'N' ? Matrix(p, p.n, p.k) : Matrix(p, p.k, p.n);
  Matrix c(p, p.n, p.n);
  const double alpha = 1;
  const double beta = 0;
  const auto multiply = [&](int k) {
    (p.complex ? pzherk_ : pdsyrk_)("L", &p.mode[0], &p.n, &k, &alpha, a.values.data(), &kFirst,
                                    &kFirst, a.descriptor.data(), &beta, c.values.data(), &kFirst,
                                    &kFirst, c.descriptor.data());
  };
  multiply(std::min(p.k, 256));  // warms its buffers
  return Seconds([&] { multiply(p.k); });
}

double CheckedSeconds(const std::function<void(int* info)>& routine) {
  int info = 0;
  const double seconds = Seconds([&] { routine(&info); });
  if (info != 0) MPI_Abort(MPI_COMM_WORLD, std::abs(info));
  return seconds;
}

double Potrf(const Problem& p) {
  Matrix a(p, p.n, p.n);
  const double dominant = p.n;
  for (int i = 1; i <= p.n; ++i) pdelset_(a.values.data(), &i, &i, a.descriptor.data(), &dominant);
  return CheckedSeconds([&](int* info) {
    pdpotrf_(&p.mode[0], &p.n, a.values.data(), &kFirst, &kFirst, a.descriptor.data(), info, 1);
  });
}

double Gesv(const Problem& p) {
  Matrix a(p, p.n, p.n);
  Matrix b(p, p.n, p.k);
  std::vector<int> pivots(p.n + p.block);
  return CheckedSeconds([&](int* info) {
    pdgesv_(&p.n, &p.k, a.values.data(), &kFirst, &kFirst, a.descriptor.data(), pivots.data(),
            b.values.data(), &kFirst, &kFirst, b.descriptor.data(), info);
  });
}

double Getrf(const Problem& p) {
  Matrix a(p, p.m, p.n);
  std::vector<int> pivots(p.m + p.block);
  return CheckedSeconds([&](int* info) {
    pdgetrf_(&p.m, &p.n, a.values.data(), &kFirst, &kFirst, a.descriptor.data(), pivots.data(),
             info);
  });
}

// Asks `routine` for the size of its workspace, then times it.
double WithWorkspace(const std::function<void(double* work, const int* size, int* info)>& routine) {
  double wanted = 0;
  int size = -1;
  int info = 0;
  routine(&wanted, &size, &info);
  size = 2 * static_cast<int>(wanted);  // pdsyevd asks for less than the pdormtr in it can need
  std::vector<double> work(size);
  return CheckedSeconds([&](int* code) { routine(work.data(), &size, code); });
}

double Geqrf(const Problem& p) {
  Matrix a(p, p.m, p.n);
  std::vector<double> tau(p.n);
  return WithWorkspace([&](double* work, const int* size, int* info) {
    pdgeqrf_(&p.m, &p.n, a.values.data(), &kFirst, &kFirst, a.descriptor.data(), tau.data(), work,
             size, info);
  });
}

double Ormqr(const Problem& p) {
  const int order = p.mode[0] == 'L' ? p.m : p.n;
  Matrix vectors(p, order, p.k);
  Matrix c(p, p.m, p.n);
  const std::vector<double> tau(p.k, 2.0 / order);  // small enough that C stays bounded
  return WithWorkspace([&](double* work, const int* size, int* info) {
    pdormqr_(&p.mode[0], &p.mode[1], &p.m, &p.n, &p.k, vectors.values.data(), &kFirst, &kFirst,
             vectors.descriptor.data(), tau.data(), c.values.data(), &kFirst, &kFirst,
             c.descriptor.data(), work, size, info, 1, 1);
  });
}

double Gels(const Problem& p) {
  Matrix a(p, p.m, p.n);
  Matrix b(p, p.m, p.k);
  return WithWorkspace([&](double* work, const int* size, int* info) {
    pdgels_("N", &p.m, &p.n, &p.k, a.values.data(), &kFirst, &kFirst, a.descriptor.data(),
            b.values.data(), &kFirst, &kFirst, b.descriptor.data(), work, size, info, 1);
  });
}

double Syevd(const Problem& p) {
  int rows = 0, cols = 0, my_row = 0, my_col = 0;
  Cblacs_gridinfo(p.context, &rows, &cols, &my_row, &my_col);
  Eigenproblem problem(rows, cols, p.block, p.n);
  const std::array<int, 9> descriptor = Matrix(p, p.n, p.n).descriptor;
  const int integers = 7 * p.n + 8 * cols + 2;
  std::vector<int> indices(integers);
  const double seconds = WithWorkspace([&](double* work, const int* size, int* info) {
    pdsyevd_("V", &p.mode[0], &p.n, problem.a.data(), &kFirst, &kFirst, descriptor.data(),
             problem.w.data(), problem.v.data(), &kFirst, &kFirst, descriptor.data(), work, size,
             indices.data(), &integers, info, 1, 1);
  });
  problem.Check();
  return seconds;
}

double Gesvd(const Problem& p) {
  const int k = std::min(p.m, p.n);
  Matrix a(p, p.m, p.n);
  Matrix u(p, p.m, k);
  Matrix vt(p, k, p.n);
  std::vector<double> values(k);
  return WithWorkspace([&](double* work, const int* size, int* info) {
    pdgesvd_(&p.mode[0], &p.mode[0], &p.m, &p.n, a.values.data(), &kFirst, &kFirst,
             a.descriptor.data(), values.data(), u.values.data(), &kFirst, &kFirst,
             u.descriptor.data(), vt.values.data(), &kFirst, &kFirst, vt.descriptor.data(), work,
             size, info, 1, 1);
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::map<std::string, double (*)(const Problem&)> routines = {
      {"gemm", Gemm},   {"syrk", Syrk}, {"potrf", Potrf}, {"gesv", Gesv},   {"geqrf", Geqrf},
      {"ormqr", Ormqr}, {"gels", Gels}, {"getrf", Getrf}, {"syevd", Syevd}, {"gesvd", Gesvd}};
  if (words.size() != 9 || !routines.contains(words[3])) {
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
  const double seconds = routines.at(words[3])(problem);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) std::printf("{\"seconds\": %.6g}\n", seconds);
  return MPI_Finalize();
}
