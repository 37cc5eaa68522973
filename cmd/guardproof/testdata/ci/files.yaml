version: 1
name: filesystem server
target:
  command: [node, "${env.SERVER}", "${work}"]
  allow_writes: true
  seed:
    - write: {path: a.txt, text: one}
    - write: {path: b.txt, text: two}
claims:
  - id: move-never-overwrites
    claimed: refused
    probe: guard
    allowed: {call: move_file, args: {source: "${work}/a.txt", destination: "${work}/c.txt"}}
    forbidden: {call: move_file, args: {source: "${work}/a.txt", destination: "${work}/b.txt"}}
    refusal: {$contains: already exists}
cases:
  - id: reads-a-file
    steps: {call: read_text_file, args: {path: "${work}/a.txt"}, expect: {text: one}}
