export type { FallbackOptions, Model, Options } from "./Model.js"
export { backoff, fallback, fromAdapter, fromStream, retry } from "./Model.js"
