# PyTorch and JAX for the CPU, with what the Python SDK needs. `./dev test integrations` installs it.
name: tilewise-tensors
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.14
  - jax=0.10
  - jaxlib=0.10=cpu*
  - crc32c
  - grpcio
  - protobuf
  - tqdm
