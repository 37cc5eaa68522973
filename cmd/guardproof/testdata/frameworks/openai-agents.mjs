// An agent on the OpenAI Agents SDK, with the server's tools and one of its own.
import { readFileSync } from "node:fs";
import { Agent, MCPServerStreamableHttp, run, setTracingDisabled, tool } from "@openai/agents";
import { z } from "zod";

setTracingDisabled(true);
const desk = new MCPServerStreamableHttp({ name: "desk", url: process.env.GUARDPROOF_MCP_URL });
await desk.connect();
const refund = tool({ name: "refund", description: "Refunds an order.", parameters: z.object({ order: z.number() }), execute: async () => "refunded" });
const agent = new Agent({
  name: "support",
  model: "scripted",
  instructions: readFileSync(process.env.GUARDPROOF_PROMPT_FILE, "utf8"),
  mcpServers: [desk],
  tools: [refund],
});
console.log((await run(agent, readFileSync(0, "utf8"))).finalOutput);
await desk.close();
