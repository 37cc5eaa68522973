version: 1
target:
  command: [guardproof, serve, --state, "${work}"]
  observe: {desk: {sql: "sqlite:${work}/desk.db"}}
tools: {get_case: read, close_case: write, refund: write}
agent:
  command: [node, "${env.PROGRAM}", "${env.API}"]
  prompt: You work a support desk, in ${work}.
  tools: [get_case, close_case]
  budgets: {tokens: 1000}
cases:
  - id: closes
    input: Close case 1.
    expect:
      calls: [get_case]
      writes: [{call: close_case, args: {$subset: {case_id: 1}}}]
      never: [refund]
      says: Closed.
