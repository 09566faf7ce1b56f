# From the repository's root: docker build --file packaging/docker/Dockerfile --tag tftrun .
# Then: docker run --rm --gpus all --user "$(id -u)" --volume "$PWD:/work" tftrun forecast.yaml data=sales.csv ...
FROM debian:bookworm-slim AS build
ARG DEBIAN_FRONTEND=noninteractive
COPY packaging/debian /source/tftrun/debian
WORKDIR /source/tftrun
RUN apt-get update \
    && apt-get build-dep --yes --no-install-recommends ./ \
    && apt-get install --yes --no-install-recommends python3-pip
# NVRTC 12 serves every card from compute 5.0 to 12.1. Its second build, .alt, is never opened.
RUN pip install --no-cache-dir --no-deps --target /opt/nvrtc nvidia-cuda-nvrtc-cu12==12.9.86 \
    && rm /opt/nvrtc/nvidia/cuda_nvrtc/lib/*.alt.so*
COPY . .
RUN dpkg-buildpackage --build=binary --no-sign \
    && mkdir /packages \
    && mv ../*.deb /packages \
    && rm /packages/*-dbgsym_* /packages/libtftrun-dev_* /packages/tftrun-mpi_*

FROM debian:bookworm-slim
ARG DEBIAN_FRONTEND=noninteractive
COPY --from=build /opt/nvrtc /opt/nvrtc
COPY --from=build /packages /packages
RUN apt-get update \
    && apt-get install --yes --no-install-recommends /packages/*.deb \
    && rm -r /packages /var/lib/apt/lists/* \
    && install --directory --mode 1777 /cache /work
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility TFTRUN_NVRTC=/opt/nvrtc TFTRUN_CACHE_DIR=/cache
USER 1000
WORKDIR /work
ENTRYPOINT ["tftrun"]
CMD ["--help"]
