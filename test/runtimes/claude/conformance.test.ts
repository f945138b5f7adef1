import { Conformance } from "effect-harness/testing"
import { it } from "vitest"
import { capabilityChecks } from "./checks.js"
import { claudeAt } from "./provider.js"
import { clerk } from "./world.js"

// Every start and resume has a child process and a HOME of its own.
const checks = await Conformance.checks({
  provider: ({ url }) => claudeAt(url, { subagents: { clerk } }),
  capabilityChecks
})

for (const check of checks) it(check.name, check.run)
