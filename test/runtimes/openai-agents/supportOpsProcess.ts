// Starts SupportOps, or approves and resumes the outcome that it is given, and prints the new outcome.
import { join } from "node:path"
import { Agent } from "@openai/agents"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Harness } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { support } from "../../../examples/support-ops/agent.js"
import { Orders } from "../../../examples/support-ops/Orders.js"
import { providerFor } from "./provider.js"

const [url, folder, paused] = process.argv.slice(2)
const sam = { tenantId: "acme", actorId: "sam" }
const agent = new Agent({ name: "Triage", handoffs: [new Agent({ name: "Billing" })] })

const resume = ({ pending: [{ id }], checkpointId }) =>
  Effect.andThen(
    Harness.decide({ tenantId: "acme", actorId: "kim", runId: "r1", pendingId: id, verdict: "approve" }),
    Harness.resume(support, { ...sam, checkpointId })
  )
const scene = paused
  ? resume(JSON.parse(paused))
  : Harness.run(support, { ...sam, runId: "r1", task: "Please refund $180 for order 1042" })

const harness = Layer.provide(Harness.layer, SqliteStore.layer({ filename: join(folder, "runs.db") }))
const layers = [providerFor(url, { agent }), Orders.layerFile(join(folder, "ledger.db")), harness]
console.log(JSON.stringify(await Effect.runPromise(Effect.provide(scene, layers))))
