# The SYCL compiler, a runtime for processors, and oneMKL. `./dev build sycl` installs it, without
# what the wheels require: that is the compiler's runtime again.
name: tilewise-sycl
channels:
  - conda-forge
dependencies:
  - dpcpp_linux-64=2025.3
  - intel-opencl-rt=2025.3
  - gxx_linux-64=14
  - python=3.12
  - pip
  - pip:
      - mkl==2025.3.1
      - mkl-include==2025.3.1
      - onemkl-sycl-blas==2025.3.1
      - onemkl-sycl-lapack==2025.3.1
      - onemkl-sycl-include==2025.3.1
