# From the repository's root: docker build -f packaging/Dockerfile -t cacheguard .
ARG REDIS_IMAGE=redis:8

# The oldest Debian under a supported Redis image, so that the library loads on them all.
FROM rust:1-slim-bookworm AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends libclang-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p cacheguard \
    && cargo build --release --locked -p cacheguard-cli

FROM ${REDIS_IMAGE}
# Not in /usr/local/lib/redis/modules, which the image loads by itself, without arguments.
COPY --from=build /src/target/release/libcacheguard.so /usr/lib/redis/modules/
COPY --from=build /src/target/release/cacheguard /usr/local/bin/
# The image adds RedisBloom after these arguments, and it would stop the server if BF.* were taken.
CMD ["redis-server", "--loadmodule", "/usr/lib/redis/modules/libcacheguard.so", "bf-aliases", "no"]
