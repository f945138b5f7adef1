export * as Mcp from "./Mcp.js"
