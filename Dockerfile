# docker build --build-arg VERSION=0.2.0 --tag REGISTRY/graphquota:0.2.0 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w ${VERSION:+-X graphquota/internal/cli.version=$VERSION}" \
    -o /coprocessor ./cmd/coprocessor

FROM scratch
# For a store, a key set or a trace collector behind TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /coprocessor /coprocessor
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 8081 8082
ENTRYPOINT ["/coprocessor"]
# Other hosts can reach port 8081, so set GRAPHQUOTA_STAGE_SECRET.
CMD ["serve", "--listen=:8081", "--ops-listen=:8082"]
