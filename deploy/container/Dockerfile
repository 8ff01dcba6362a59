# After `./dev dist`, from the checkout's root:
#   docker build -f deploy/container/Dockerfile -t tilewise:0.1.0-cpu .
#   docker build -f deploy/container/Dockerfile -t tilewise:0.1.0-cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM debian:bookworm-slim AS cpu

# It has cuBLAS and cuSOLVER, and the driver comes from the host. Not every CUDA 13 image has NCCL,
# which needs the verbs library and its drivers for InfiniBand.
FROM nvidia/cuda:13.0.1-runtime-ubuntu24.04 AS cuda
RUN apt-get update \
  && apt-get install -y --no-install-recommends --allow-change-held-packages \
    libnccl2=2.28.9-1+cuda13.0 libibverbs1 ibverbs-providers \
  && rm -rf /var/lib/apt/lists/*

FROM cpu AS unpack
RUN apt-get update && apt-get install -y --no-install-recommends xz-utils
COPY dist/tilewise-0.1.0-linux-x86_64.tar.xz /release.tar.xz
RUN mkdir /release && tar -xf /release.tar.xz -C /release --strip-components=1 \
  && rm -r /release/include /release/lib/cmake /release/lib/pkgconfig /release/lib/libtilewise.so*

FROM ${DEVICE}
# curl is for the health check, and OpenSSH for pools of several containers.
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    curl openssh-client openssh-server \
  && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* \
  && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp --shell /bin/bash tilewise \
  && install -d -o tilewise -g tilewise /var/lib/tilewise
COPY --from=unpack /release /opt/tilewise
COPY deploy/container/tilewise-pool /opt/tilewise/bin/tilewise-pool
# A CUDA image that cannot load the GPU plug-in would compute on the CPU.
RUN test ! -d /usr/local/cuda || { test -e /opt/tilewise/bin/libtilewise_cuda.so \
  && ! ldd /opt/tilewise/bin/libtilewise_cuda.so | grep "not found"; }
ENV PATH=/opt/tilewise/bin:$PATH
USER 10001:10001
EXPOSE 7410 7412
HEALTHCHECK --interval=10s --start-period=60s \
  CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:7412/readyz"]
ENTRYPOINT ["tilewise"]
CMD ["serve", "--listen=0.0.0.0:7410", "--metrics-listen=0.0.0.0:7412", \
  "--state-dir=/var/lib/tilewise/state", "--token-file=/run/secrets/tokens", \
  "--tls-cert=/run/secrets/tls.crt", "--tls-key=/run/secrets/tls.key"]
