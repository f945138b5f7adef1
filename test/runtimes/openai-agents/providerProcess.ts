import { Agent, hostedMcpTool } from "@openai/agents"
import { serveParent } from "../remoteProvider.js"
import { providerFor } from "./provider.js"

const tools = [hostedMcpTool({ serverLabel: "hosted", serverUrl: "https://mcp.invalid" })]

await serveParent((url) => providerFor(url, { agent: new Agent({ name: "Desk", tools }) }))
