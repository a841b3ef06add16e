# One image serves all three nodes of a lane. pqike assembles the build context.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS runtime
RUN echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/pqike \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        iperf3 iproute2 openssl python3 python3-cryptography util-linux \
    && rm -rf /var/lib/apt/lists/*

FROM runtime AS build
COPY libraries /context
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bzip2 cmake gcc libc6-dev libssl-dev make patch pkg-config \
    && cd /context && sh build.sh /opt/pqike release strongswan liboqs
COPY plugins /context/plugins
RUN cd /context && sh build.sh /opt/pqike release plugins

FROM runtime
COPY --from=build /opt/pqike /opt/pqike
COPY agent /opt/pqike/lib/python
RUN python3 -m compileall -q /opt/pqike/lib/python
ENV PYTHONPATH=/opt/pqike/lib/python:/usr/lib/python3/dist-packages
