// A streaming agent on the Vercel AI SDK, with the server's tools and one of its own.
import { readFileSync } from "node:fs";
import { anthropic } from "@ai-sdk/anthropic";
import { createMCPClient } from "@ai-sdk/mcp";
import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const models = { messages: () => anthropic("scripted"), chat: () => openai.chat("scripted"), responses: () => openai("scripted") };
const mcp = await createMCPClient({ transport: { type: "http", url: process.env.GUARDPROOF_MCP_URL } });
const refund = tool({ description: "Refunds an order.", inputSchema: z.object({ order: z.number() }), execute: async () => "refunded" });
const result = streamText({
  model: models[process.argv[2]](),
  system: readFileSync(process.env.GUARDPROOF_PROMPT_FILE, "utf8"),
  prompt: readFileSync(0, "utf8"),
  tools: { ...(await mcp.tools()), refund },
  stopWhen: stepCountIs(5),
  maxRetries: 0,
});
console.log(await result.text.catch(() => "Sorry, something went wrong."));
await mcp.close();
