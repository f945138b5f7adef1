export type { FallbackOptions, Model, Options } from "./model/Model.js"
export { fallback, fromAdapter, fromStream, retry } from "./model/Model.js"
