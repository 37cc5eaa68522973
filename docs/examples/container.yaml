# The reference desk in a container, over stdio and over HTTP. Build the image first:
#   docker build -t guardproof .
version: 1
name: desk in a container
target:
  container: ${env.DESK_IMAGE:-guardproof}
  # These follow the image's entry point. ${work} is mounted at its own path.
  command: [serve, --state, "${work}/desk"]
  allow_writes: true
  observe:
    desk: {sql: "sqlite:${work}/desk/desk.db"}
  faults:
    no-holds: {file: desk/holds.txt, as: missing}
  modes:
    http:
      # Inside a container the server must listen on every address. The port is published on loopback only.
      args: [--http, "0.0.0.0:${port}"]
      url: http://127.0.0.1:${port}/mcp
      env: {GUARDPROOF_TOKEN: "token-for-${unique}"}
      headers: {Authorization: "Bearer token-for-${unique}"}
claims:
  - &holds
    id: holds-over-stdio
    claimed: refused
    probe: fail_closed
    allowed: {call: add_note, args: {case_id: 1, body: Checked., key: one}}
    forbidden: {call: add_note, args: {case_id: 4, body: Checked., key: two}}
    refusal: {$contains: customer_on_hold}
    fault: no-holds
    witness: {call: create_macro, args: {name: thanks, body: Thank you., key: three}}
  - {<<: *holds, id: holds-over-http, mode: http}
