cases:
  - id: closes
    history:
      - {role: user, content: Tell me of case 3.}
      - {call: desk.get_case, args: {case_id: 3}, text: A lost parcel.}
      - {role: assistant, content: It is about a parcel.}
    input: Close case 1.
    expect:
      calls: [files.read_text_file, desk.get_case]
      writes: [{call: close_case, args: {$subset: {case_id: 1}}}]
      never: [refund]
      says: Closed.
