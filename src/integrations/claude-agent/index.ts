export * as ClaudeAgentExtensions from "./ClaudeAgentExtensions.js"
export * as ClaudeAgentProvider from "./ClaudeAgentProvider.js"
