// Does a turn cost more as a summarised session grows? Run with `npm run bench:session`.
import { ok } from "node:assert"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect, Layer } from "effect"
import { Agent, Audit, Harness, Provider } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { messagesTokens } from "../src/contract/estimate.js"

const TURNS = 1_000
const BLOCK = 100
const maxTokens = 4_000

const agent = Agent.make("chat", { instructions: "Chat.", context: { maxTokens } })
let seen = { largest: 0, summaries: 0, text: "" }

// Each summary keeps the secret, for as long as it is shown it.
const provider = Provider.layerModel(async ({ prompt }) => {
  const text = JSON.stringify(prompt)
  const summarises = prompt[0]?.content !== agent.instructions
  seen = {
    largest: Math.max(seen.largest, messagesTokens(prompt)),
    summaries: seen.summaries + Number(summarises),
    text
  }
  return summarises ? `${text.includes("SECRET") ? "SECRET " : ""}${"gist ".repeat(200)}` : "answer ".repeat(40)
})

const say = (sessionId: string, turn: number) =>
  Harness.run(agent, {
    tenantId: "acme",
    actorId: "sam",
    sessionId,
    runId: `${sessionId}-${turn}`,
    task: turn === 3 ? "SECRET" : "question ".repeat(20)
  }).pipe(Effect.map(({ status }) => ok(status === "succeeded")))

const program = Effect.gen(function* () {
  for (let turn = 0; turn < 500; turn++) yield* say("warm-up", turn)
  for (let first = 0; first < TURNS; first += BLOCK) {
    seen = { largest: 0, summaries: 0, text: "" }
    const before = process.cpuUsage()
    for (let turn = first; turn < first + BLOCK; turn++) yield* say("long", turn)
    const { user, system } = process.cpuUsage(before)
    const cpu = ((user + system) / BLOCK / 1_000).toFixed(2)
    console.log(
      `to turn ${first + BLOCK}: ${cpu} ms a turn, ${seen.summaries} summaries, largest prompt ${seen.largest}`
    )
    ok(seen.largest <= maxTokens && seen.text.includes("SECRET"))
  }
  yield* Audit.removeRun({ tenantId: "acme", runId: "long-3" })
  seen.summaries = 0
  yield* say("long", TURNS)
  ok(!seen.text.includes("SECRET"))
  console.log(`After turn 4 was deleted: ${seen.summaries} summaries, and no trace of it`)
})

const folder = mkdtempSync(join(tmpdir(), "effect-harness-session-"))
const harness = Layer.provide(Harness.layer, SqliteStore.layer({ filename: join(folder, "runs.db") }))
await Effect.runPromise(Effect.provide(program, [harness, provider])).finally(() => rmSync(folder, { recursive: true }))
