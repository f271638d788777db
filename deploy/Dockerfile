# From the repository's root: docker build -f deploy/Dockerfile -t memleak:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# What memleak_build_info gives as the revision.
ARG MEMLEAK_REVISION
RUN cargo build --release --locked

FROM debian:bookworm-slim
COPY --from=build /src/target/release/memleak /usr/bin/memleak
EXPOSE 19470
ENTRYPOINT ["/usr/bin/memleak"]
CMD ["daemon"]
