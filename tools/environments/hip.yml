# What `./dev build hip` needs beyond environment.yml, whose clang compiles the kernels.
name: tilewise-hip
channels:
  - conda-forge
dependencies:
  - lld=22
  - rocm-device-libs=6.4
  - hip-runtime-amd=6.3
