# Everything that builds, checks and benchmarks Tilewise. `./dev` installs it.
name: tilewise
channels:
  - conda-forge
dependencies:
  # Build
  - bazel=7.7.1
  - gxx=14
  - pkg-config
  - patchelf
  - xz
  # Libraries
  - libgrpc=1.78
  - libprotobuf=6.33
  - libabseil=20260107
  - openmpi=5.0
  - openblas=0.3.34
  - libopenblas=*=*pthreads*
  - liblapacke=3.11
  - cli11=2.7
  - libsqlite=3
  - prometheus-cpp=1.3
  - cpp-httplib=0.43
  - yaml-cpp=0.8
  - nlohmann_json=3.12
  - fast_float=8.1
  - zlib=1.3
  - libcrc32c=1.1
  - gtest=1.17
  # Python SDK
  - python=3.12
  - numpy=2.5
  - scipy=1.18
  - grpcio=1.78
  - protobuf=6.33
  - tqdm
  - pyarrow-core=24
  - libparquet=24
  - h5py=3.16
  - zarr=3
  - safetensors=0.8
  - ml_dtypes=0.5
  - pip
  - pip:
      - fastcrc==0.5.0  # conda-forge lacks it
  # Tests and checks
  - pytest=9.1
  - pytest-timeout
  - psutil
  - array-api-strict
  - scikit-learn
  - netcdf4
  - pandas
  - polars
  - grpcurl=1.9
  - openssl=3
  - cmake
  - make
  - jsonschema
  - pyyaml
  - kubernetes-helm
  - docker-compose
  - buildifier=8.5
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - buf=1.66
  - ruff=0.16
  - mypy=1.20
  - types-protobuf
  - types-tqdm
  # Benchmark peers
  - scalapack=2.2
  - dask-core=2026.8
  - distributed=2026.8
  - threadpoolctl
  - matplotlib-base=3.11
