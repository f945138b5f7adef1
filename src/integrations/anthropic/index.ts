export * as AnthropicProvider from "./AnthropicProvider.js"
