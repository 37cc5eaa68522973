# The guardproof binary alone. It can grade a URL or serve the desk; to grade a command,
# build the stage runner, or copy /guardproof into an image that has what the command needs.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && mkdir /empty

# With Node.js and uv, to trace and seal an npx or uvx server from any system.
FROM node:22-bookworm-slim AS runner
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git python3 && rm -rf /var/lib/apt/lists/*
COPY --from=ghcr.io/astral-sh/uv:0.9 /uv /uvx /usr/local/bin/
COPY --from=build /src/bin/guardproof /usr/local/bin/guardproof
USER node
WORKDIR /suite
ENTRYPOINT ["guardproof"]

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty /tmp
COPY --from=build --chown=65532:65532 /empty /state
COPY --from=build /src/bin/guardproof /guardproof
USER 65532:65532
ENTRYPOINT ["/guardproof"]
