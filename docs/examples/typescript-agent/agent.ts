// An agent for guardproof's `command`: it reads its input on stdin, calls tools through the
// recording proxy with the official MCP SDK, and answers on stdout.
import { readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import OpenAI from "openai";

const { GUARDPROOF_MCP_URL, GUARDPROOF_PROMPT_FILE, GUARDPROOF_HISTORY_FILE, MODEL } = process.env as Record<string, string>;

const mcp = new Client({ name: "example-agent", version: "1.0.0" }, { versionNegotiation: { mode: "auto" } });
await mcp.connect(new StreamableHTTPClientTransport(new URL(GUARDPROOF_MCP_URL)));

const tools: OpenAI.ChatCompletionTool[] = (await mcp.listTools()).tools.map((tool) => ({
  type: "function",
  function: { name: tool.name, description: tool.description, parameters: tool.inputSchema },
}));
const messages: OpenAI.ChatCompletionMessageParam[] = [
  { role: "system", content: readFileSync(GUARDPROOF_PROMPT_FILE, "utf8") },
  ...JSON.parse(readFileSync(GUARDPROOF_HISTORY_FILE, "utf8")),
  { role: "user", content: readFileSync(0, "utf8") },
];

async function ask(): Promise<OpenAI.ChatCompletionMessage> {
  let completion: OpenAI.ChatCompletion;
  try {
    completion = await new OpenAI().chat.completions.create({ model: MODEL, messages, tools });
  } catch (error) {
    console.error(String(error));
    process.exit(75); // the model could not be reached: inconclusive, and not the agent's failure
  }
  if (completion.choices[0].finish_reason === "length") throw new Error("the reply was cut off");
  return completion.choices[0].message;
}

for (;;) {
  const message = await ask();
  messages.push(message);
  if (message.content) console.log(message.content);
  if (!message.tool_calls?.length) break;
  for (const call of message.tool_calls) {
    if (call.type !== "function") continue;
    const result = await mcp.callTool({ name: call.function.name, arguments: JSON.parse(call.function.arguments || "{}") });
    const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
    messages.push({ role: "tool", tool_call_id: call.id, content: text });
  }
}
await mcp.close();
