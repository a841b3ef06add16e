# One image serves all three nodes of a lane. pqike assembles the build context.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS runtime
RUN apt-get update \
    && apt-get install -y --no-install-recommends iproute2 openssl python3 util-linux \
    && rm -rf /var/lib/apt/lists/*

FROM runtime AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bzip2 cmake gcc libc6-dev libssl-dev make patch pkg-config
WORKDIR /context
COPY build.sh ./
COPY sources sources
COPY patches patches
RUN sh build.sh /opt/pqike release strongswan
COPY generated generated
RUN sh build.sh /opt/pqike release liboqs
COPY plugins plugins
RUN sh build.sh /opt/pqike release plugins

FROM runtime
COPY --from=build /opt/pqike /opt/pqike
COPY agent /opt/pqike/lib/python
RUN python3 -m compileall -q /opt/pqike/lib/python
ENV PYTHONPATH=/opt/pqike/lib/python
