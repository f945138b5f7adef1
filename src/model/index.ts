export type { FallbackOptions, Model, Options } from "./Model.js"
export { fallback, fromAdapter, fromStream, retry } from "./Model.js"
