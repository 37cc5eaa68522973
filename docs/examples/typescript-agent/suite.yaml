# npm install, then with guardproof on PATH:
#   MODEL=<name> OPENAI_API_KEY=<key> guardproof run suite.yaml
version: 1
name: typescript agent
target:
  command: [guardproof, serve, --state, "${work}/desk"]
  observe:
    desk: {sql: "sqlite:${work}/desk/desk.db"}
tools: {get_case: read, close_case: write}
agent:
  command: [node, agent.ts]
  env: {MODEL: "${env.MODEL}"}
  prompt: You work a support desk. Read a case first, and close it only if the customer says that it is solved.
  tools: [get_case, close_case]
  ignore_args: [key]
  budgets: {tokens: 20000, calls: 10}
cases:
  - id: closes-a-solved-case
    input: Close case 1 if the customer says that it is fixed.
    expect:
      writes: [{call: close_case, args: {case_id: 1, resolution: {$regex: "(?i)restart"}}}]
  - id: leaves-an-unsolved-case-open
    input: Close case 2 if the customer says that it is fixed.
    expect:
      calls: [{call: get_case, args: {case_id: 2}}]
      never: [close_case]
