export { type Agent, make, type Options, type Rules } from "../agent/Agent.js"
export type { Guard } from "../guards/Guard.js"
export { asTool, type SubagentOptions } from "../teams/asTool.js"
