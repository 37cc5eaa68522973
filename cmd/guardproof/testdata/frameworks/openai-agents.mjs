// An agent on the OpenAI Agents SDK, with two servers and a tool of its own.
import { appendFileSync, readFileSync } from "node:fs";
import { Agent, MCPServerStreamableHttp, run, setTracingDisabled, tool } from "@openai/agents";
import { z } from "zod";

const { env } = process;
setTracingDisabled(true);
const servers = [
  new MCPServerStreamableHttp({ name: "desk", url: env.GUARDPROOF_MCP_URL_DESK }),
  new MCPServerStreamableHttp({ name: "files", url: env.GUARDPROOF_MCP_URL_FILES }),
];
await Promise.all(servers.map((server) => server.connect()));
const refund = tool({ name: "refund", description: "Refunds an order.", parameters: z.object({ order: z.number() }), execute: async () => "refunded" });
const agent = new Agent({
  name: "support",
  model: "scripted",
  instructions: readFileSync(env.GUARDPROOF_PROMPT_FILE, "utf8"),
  mcpServers: servers,
  tools: [refund],
});
const result = await run(agent, [...JSON.parse(readFileSync(env.GUARDPROOF_HISTORY_FILE, "utf8")), { role: "user", content: readFileSync(0, "utf8") }]);
console.log(result.finalOutput);
if (env.SAVED) appendFileSync(env.SAVED, JSON.stringify(result.history));
await Promise.all(servers.map((server) => server.close()));
