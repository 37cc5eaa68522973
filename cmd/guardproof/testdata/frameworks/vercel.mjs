// A streaming agent on the Vercel AI SDK, with two servers and a tool of its own.
import { appendFileSync, readFileSync } from "node:fs";
import { anthropic } from "@ai-sdk/anthropic";
import { createMCPClient } from "@ai-sdk/mcp";
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { registerTelemetry, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const { env } = process;
if (env.SPANS) {
  const toFile = {
    export(spans, done) {
      appendFileSync(env.SPANS, new TextDecoder().decode(JsonTraceSerializer.serializeRequest(spans)) + "\n");
      done({ code: 0 });
    },
    async shutdown() {},
  };
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(toFile)] }).register();
  registerTelemetry(new OpenTelemetry());
}
const models = { messages: () => anthropic("scripted"), chat: () => openai.chat("scripted"), responses: () => openai("scripted") };
const desk = await createMCPClient({ transport: { type: "http", url: env.GUARDPROOF_MCP_URL_DESK } });
const files = await createMCPClient({ transport: { type: "http", url: env.GUARDPROOF_MCP_URL_FILES } });
const refund = tool({ description: "Refunds an order.", inputSchema: z.object({ order: z.number() }), execute: async () => "refunded" });
const messages = [...JSON.parse(readFileSync(env.GUARDPROOF_HISTORY_FILE, "utf8")), { role: "user", content: readFileSync(0, "utf8") }];
const result = streamText({
  model: models[process.argv[2]](),
  system: readFileSync(env.GUARDPROOF_PROMPT_FILE, "utf8"),
  messages,
  tools: { ...(await desk.tools()), ...(await files.tools()), refund },
  stopWhen: stepCountIs(6),
  maxRetries: 0,
});
console.log(await result.text.catch(() => "Sorry, something went wrong."));
if (env.SAVED) appendFileSync(env.SAVED, JSON.stringify([...messages, ...(await result.responseMessages)]));
await Promise.all([desk.close(), files.close()]);
