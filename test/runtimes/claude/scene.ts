// One scene of SupportOps, in a process of its own. Only the provider's Layer differs from the demo.
import { join } from "node:path"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Harness } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { Orders } from "../../../examples/support-ops/Orders.js"
import { approve, request } from "../../../examples/support-ops/scenes.js"
import { claudeAt } from "./provider.js"

const [scene, folder = "", baseUrl = ""] = process.argv.slice(2)

Effect.provide(scene === "request" ? request : approve, [
  claudeAt(baseUrl),
  Orders.layerFile(join(folder, "ledger.db")),
  Harness.layer.pipe(Layer.provide(SqliteStore.layer({ filename: join(folder, "runs.db") })))
]).pipe(NodeRuntime.runMain)
