export * as AiSdkProvider from "./AiSdkProvider.js"
