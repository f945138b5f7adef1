export { Metadata } from "./metadata.js"
export { fromLanguageModel, layer, type Options } from "./model.js"
export { ToolContext, type ToolsOf, tools } from "./toolkit.js"
