// A random symmetric matrix in ScaLAPACK's layout, with room for its eigenpairs, and their test.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

struct Eigenproblem {
  // The ranks fill the p×q grid row after row.
  Eigenproblem(int p, int q, int block, int n) : w(n) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < n; ++i) {
      if (i / block % p == rank / q) rows.push_back(i);
      if (i / block % q == rank % q) cols.push_back(i);
    }
    for (const int j : cols) {
      for (const int i : rows) a.push_back(Entry(i, j));
    }
    v.resize(a.size());
  }

  // Uniform in [−1, 1), by SplitMix64's mixing.
  static double Entry(int i, int j) {
    uint64_t bits = ((uint64_t{1} + std::max(i, j)) << 32 | std::min(i, j)) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return static_cast<double>(bits >> 11) * 0x1p-52 - 1;
  }

  // The product of a whole vector and the matrix with entry(local row, local column).
  std::vector<double> Times(const auto& entry, const std::vector<double>& x) const {
    std::vector<double> y(x.size());
    for (size_t j = 0; j < cols.size(); ++j) {
      for (size_t i = 0; i < rows.size(); ++i) y[rows[i]] += entry(i, j) * x[cols[j]];
    }
    MPI_Allreduce(MPI_IN_PLACE, y.data(), static_cast<int>(y.size()), MPI_DOUBLE, MPI_SUM,
                  MPI_COMM_WORLD);
    return y;
  }

  // Ends the program unless A·V·1 = V·w.
  void Check() const {
    const auto matrix = [&](size_t i, size_t j) { return Entry(rows[i], cols[j]); };
    const auto vectors = [&](size_t i, size_t j) { return v[i + j * rows.size()]; };
    const std::vector<double> left = Times(matrix, Times(vectors, std::vector(w.size(), 1.0)));
    const std::vector<double> right = Times(vectors, w);
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < w.size(); ++i) {
      error = std::hypot(error, left[i] - right[i]);
      size = std::hypot(size, right[i]);
    }
    if (error < 1e-11 * size) return;
    std::fputs("the eigenpairs are wrong\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  // The global indices of this rank's part.
  std::vector<int> rows;
  std::vector<int> cols;
  std::vector<double> a;
  std::vector<double> w;
  std::vector<double> v;
};
