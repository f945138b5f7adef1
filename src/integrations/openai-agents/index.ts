export * as OpenAiAgentsExtensions from "./OpenAiAgentsExtensions.js"
export * as OpenAiAgentsProvider from "./OpenAiAgentsProvider.js"
