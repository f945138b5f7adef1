export { cardNumbers } from "./cardNumbers.js"
export type { Redactor } from "./redaction.js"
