# cpu, cuda, rocm or xpu. Each is a stage with the system packages that the device needs.
ARG DEVICE=cpu

FROM python:3.12-slim AS cpu

# Kokoro's fused kernels are compiled with Triton, which needs a C compiler.
FROM cpu AS cuda
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -r /var/lib/apt/lists

FROM cpu AS rocm
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -r /var/lib/apt/lists

# Debian 13 does not have Intel's GPU driver, which Intel packages for Ubuntu.
FROM ubuntu:24.04 AS xpu
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update && apt-get install -y --no-install-recommends \
        gpg-agent software-properties-common \
    && add-apt-repository -y ppa:kobuk-team/intel-graphics \
    && apt-get install -y --no-install-recommends \
        g++ intel-ocloc intel-opencl-icd libze-dev libze-intel-gpu1 libze1 python3-dev python3-venv \
    && rm -r /var/lib/apt/lists \
    && userdel ubuntu \
    && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

FROM ${DEVICE}
ARG DEVICE
# Such as [torch], [omnivoice] or [voxcpm].
ARG EXTRAS=""
# The package index that has torch's build for the device. rocm and xpu need one.
ARG TORCH_INDEX_URL=""

COPY . /src
RUN (cd /src && sh docker/install) \
    && rm -r /src \
    && useradd --create-home --uid 1000 rhapsode \
    && install -d -o rhapsode -g rhapsode /var/lib/rhapsode /var/cache/rhapsode

ENV RHAPSODE_HOME=/var/lib/rhapsode HF_HOME=/var/cache/rhapsode
USER rhapsode
WORKDIR /home/rhapsode
EXPOSE 8000
CMD ["rhapsode", "serve", "--host", "0.0.0.0"]
