# From the repository's root:
#   docker build -f deploy/Dockerfile --build-arg VERSION="$(git describe --tags --always --dirty)" -t sluice .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/sluice ./cmd/sluice \
    && mkdir /out/data

FROM scratch
# For `sluice copy` to a server with a public certificate.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/sluice /sluice
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# Not in CMD, which the first flag given to `docker run` would replace.
ENV SLUICE_BIND=0.0.0.0 SLUICE_HTTP=0.0.0.0:9379 SLUICE_DIR=/data
VOLUME /data
EXPOSE 6379 9379 16379/tcp 16379/udp
ENTRYPOINT ["/sluice"]
