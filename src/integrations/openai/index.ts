export * as OpenAiProvider from "./OpenAiProvider.js"
