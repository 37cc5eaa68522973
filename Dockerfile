# The guardproof binary alone. It can grade a URL or serve the desk; to grade a command,
# copy /guardproof into an image that has what the command needs.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && mkdir /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty /tmp
COPY --from=build --chown=65532:65532 /empty /state
COPY --from=build /src/bin/guardproof /guardproof
USER 65532:65532
ENTRYPOINT ["/guardproof"]
