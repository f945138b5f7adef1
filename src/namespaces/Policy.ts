export * from "../agent/Policy.js"
export type { Origin, Source } from "../trust/contract.js"
export { type TrustedOptions, trusted } from "../trust/trusted.js"
