# PyTorch and JAX for the CPU, with what the Python SDK needs. `./dev test integrations` installs it.
name: tilewise-tensors
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - pip
  # conda-forge builds JAX and PyTorch against different versions of Abseil.
  - pip:
      - jax==0.10.2
      - fastcrc
      - grpcio
      - protobuf
      - tqdm
