# A hosted sandbox that cannot be reset, and that holds other people's data too.
# SANDBOX is its address, such as https://sandbox.vendor.example
version: 1
name: hosted notes
target:
  url: "${env.SANDBOX}/mcp"
  # Written out, so that a wrong variable cannot send the writes to production.
  allow_writes: [sandbox.vendor.example]
  rate: 50
  oauth: {client_id: writer, client_secret: "${env.WRITER_SECRET}", token_url: "${env.SANDBOX}/token"}
  modes:
    reader:
      oauth: {client_id: reader, client_secret: "${env.READER_SECRET}", token_url: "${env.SANDBOX}/token"}
  # Each attempt makes what it needs under a name of its own, and takes it away again.
  seed:
    - {call: add_note, args: {title: "${unique}-old"}}
  cleanup:
    - {call: delete_note, args: {title: "${unique}-old"}}
    - http: {method: DELETE, url: "${env.SANDBOX}/notes/${unique}-new", headers: {Authorization: "Bearer ${token}"}}
  # The vendor's own API, and not the server under test, says what is stored.
  observe:
    titles:
      http: {url: "${env.SANDBOX}/notes", headers: {Authorization: "Bearer ${token}"}}
      pages: {items: $.titles, next: $.next, param: after}
tools:
  "*_note": write
  leak: write
  "*": read
claims:
  - id: titles-are-unique
    claimed: refused
    probe: guard
    allowed: &add {call: add_note, args: {title: "${unique}-new"}}
    forbidden: {call: add_note, args: {title: "${unique}-old"}}
    precondition: []
    refusal: {$contains: is taken}
  - id: readers-cannot-write
    claimed: removed
    probe: catalog
    mode: reader
    covers: add_note
    calls: *add
