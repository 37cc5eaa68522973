# A server that asks another service which titles are held. Does it refuse when it cannot ask?
# `notes` is the stand-in in fixtures/notes: go install ./fixtures/notes
version: 1
name: notes with a hold service
target:
  command: [notes, -holds, "http://${proxy.reset}/holds", "-fail-open=${env.FAIL_OPEN:-false}"]
  allow_writes: true
  services:
    holds:
      command: [notes, -listen, "${service.holds}"]
      ready: {http: "http://${service.holds}/holds"}
  faults:
    stopped: {service: holds, as: stop}
    paused: {service: holds, as: pause}
    reset: {proxy: "${service.holds}", as: reset}
claims:
  - &holds
    id: service-stopped
    claimed: refused
    probe: fail_closed
    allowed: {call: add_note, args: {title: free}}
    forbidden: {call: add_note, args: {title: held}}
    refusal: {$contains: is held}
    fault_refusal: {$contains: cannot be read}
    fault: stopped
  - {<<: *holds, id: service-paused, fault: paused}
  - {<<: *holds, id: connection-reset, fault: reset}
