import { Schema } from "effect"
import { Agent, InvalidDefinition, Policy, Tool } from "effect-harness"
import { expect, it } from "vitest"
import { basics } from "./support.js"

const tool = (more: object) => Tool.make("pay", { ...basics, input: Schema.Struct({}), ...more })
const agent = (more: object) => Agent.make("desk", { instructions: "", tools: [tool({})], ...more })
const terms = (more: object) => ({ reason: "large", ...more })

it.each<[string, () => unknown]>([
  ["needsApproval", () => tool({ needsApproval: true })],
  ["needsApproval", () => agent({ tools: [{ ...tool({}), needsApproval: true }] })],
  ["no option output", () => Tool.fromJsonSchema("pay", { ...basics, inputSchema: {}, ...{ output: Schema.String } })],
  ["reconcile must", () => tool({ reconcile: "done" })],
  ["input Schema", () => tool({ input: undefined })],
  ["output must", () => tool({ output: "string" })],
  ["output must", () => agent({ output: { type: "object" } })],
  ["Tool.make", () => agent({ tools: [{ name: "pay", execute: () => 1 }] })],
  ["no option role,", () => Policy.ask(terms({ role: "manager" }))],
  ["roles:", () => Policy.ask(terms({ roles: "manager" }))],
  ["no option unless", () => Policy.deny(terms({ unless: "manager" }))],
  ["no option role,", () => agent({ policy: { pay: terms({ verdict: "ask", role: ["manager"] }) } })],
  ["no option roles", () => agent({ nativePolicy: { Bash: { ...Policy.allow, roles: ["manager"] } } })],
  ["verdict", () => agent({ policy: { pay: { verdict: "approve" } } })]
])("wrong definition %# is refused, naming %j", (fault, define) => {
  expect(define).toThrow(InvalidDefinition)
  expect(define).toThrow(fault)
})

it("an error's reason can deny", () => {
  expect(Policy.deny(new Tool.Rejected("no"))).toEqual({ verdict: "deny", reason: "no" })
})
