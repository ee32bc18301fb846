# Rust on Alpine links against musl statically, so the image needs nothing but the program.
FROM rust:1.95-alpine AS build
# ring has C and assembly sources.
RUN apk add --no-cache ca-certificates musl-dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package kbheal --bin kbheal \
    && install -D target/release/kbheal /out/kbheal

# docker build --target binary --output . .
FROM scratch AS binary
COPY --from=build /out/kbheal /kbheal

FROM scratch
# For the webhook's TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/kbheal /usr/local/bin/kbheal
COPY LICENSE /
ENV PATH=/usr/local/bin
# A number, so that a kubelet can tell that it is not root.
USER 65532:65532
# A program that needs a loader or a library fails here, not in a cluster.
RUN ["kbheal", "--version"]
EXPOSE 8080
ENTRYPOINT ["kbheal"]
