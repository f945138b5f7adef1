import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Cause from "effect/Cause"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { YieldWrap } from "effect/Utils"
import { Harness, type Message, type Provider, type RunOutcome, RunStore, Tool } from "effect-harness"
import { LoopbackServer, type Script, type ScriptContext, type Turn } from "effect-harness/testing"
import { expect } from "vitest"
import { claudeAt, type Settings } from "./provider.js"

export const ticket = { tenantId: "acme", actorId: "sam", runId: "r1", task: "See to order A1." }
export const lookup = (order: string) => ({ name: "lookup", input: { order } })
export const refund = (order: string) => ({ name: "refund", input: { order } })
export const delegate = (subagent_type = "clerk") => ({
  name: "Agent",
  input: { subagent_type, description: "Check", prompt: "Check order A1." }
})

export const clerk = { description: "Checks orders", prompt: "You are the clerk." }

/** One script for the main agent and one for its subagents. */
export const withSubagent =
  (main: ReadonlyArray<Turn | string>, subagent: ReadonlyArray<Turn | string>) =>
  ({ request, turn }: ScriptContext) =>
    (request?.headers["x-claude-code-agent-id"] ? subagent : main)[turn] ?? { error: "auth" as const }

export const resultsIn = (context: { prompt: ReadonlyArray<Message> } | undefined) =>
  context?.prompt.flatMap((message) => (message.role === "tool" ? message.content.map(({ result }) => result) : []))

export const statusIs = <Output, Status extends RunOutcome["status"]>(outcome: RunOutcome<Output>, status: Status) => {
  expect(outcome.status, outcome.status === "failed" ? outcome.error.message : undefined).toBe(status)
  return outcome as Extract<RunOutcome<Output>, { status: Status }>
}

/** A scripted model, a store, a folder for built-in tools, and two tools that note their calls. */
export const makeWorld = Effect.fnUntraced(function* (script: (folder: string) => Script, settings: Settings = {}) {
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "claude-test-"))),
    (made) => Effect.sync(() => rmSync(made, { recursive: true }))
  )
  const asked: Array<ScriptContext> = []
  const turns = script(folder)
  const server = yield* LoopbackServer.make((context) => {
    asked.push(context)
    const turn = typeof turns === "function" ? turns : turns[context.turn]
    return (typeof turn === "function" ? turn(context) : turn) ?? { error: "auth" }
  })
  const ran: Array<string> = []
  const tool = <Name extends string>(name: Name, effect: "read" | "write") =>
    Tool.make(name, {
      description: `Does a ${name}`,
      input: Schema.Struct({ order: Schema.String }),
      effect,
      run: ({ order }) => Effect.sync(() => ran.push(`${name} ${order}`)).pipe(Effect.as(`${name} of ${order} is done`))
    })
  const harness = Layer.succeedContext(yield* Layer.build(Layer.provide(Harness.layer, RunStore.layerMemory)))
  const claude = claudeAt(server.url, { ...settings, sdk: { cwd: folder, ...settings.sdk } })
  const on = <A, E>(effect: Effect.Effect<A, E, Harness.Harness | Provider.Provider>, provider = claude) =>
    Effect.provide(effect, [harness, provider])
  const { tenantId, actorId, runId } = ticket

  /** Answers all that waits, and gives what `Harness.resume` takes. */
  const decide = Effect.fnUntraced(function* (outcome: RunOutcome<unknown>, verdict: "approve" | "reject" = "approve") {
    const { pending, checkpointId } = statusIs(outcome, "waiting_for_approval")
    for (const { id } of pending) yield* on(Harness.decide({ tenantId, runId, actorId: "kim", pendingId: id, verdict }))
    return { tenantId, actorId, checkpointId }
  })
  const settle = Effect.fnUntraced(function* (outcome: RunOutcome<unknown>, resolution: "done" | "retry") {
    const { pending, checkpointId } = statusIs(outcome, "waiting_for_approval")
    for (const { id } of pending)
      yield* on(Harness.settle({ tenantId, runId, actorId: "kim", pendingId: id, resolution }))
    return { tenantId, actorId, checkpointId }
  })
  const journal = on(Effect.map(Stream.runCollect(Harness.events({ tenantId, runId })), Chunk.toReadonlyArray))
  const tools = [tool("lookup", "read"), tool("refund", "write")]
  return { folder, server, asked, ran, tools, on, decide, settle, journal }
})

/** A test's body. A failed assertion comes out as itself, with its diff. */
export const scenario =
  (body: () => Generator<YieldWrap<Effect.Effect<unknown, unknown, Scope.Scope>>, void, never>) => async () => {
    const exit = await Effect.runPromiseExit(Effect.scoped(Effect.gen(body)))
    if (Exit.isFailure(exit)) throw Cause.squash(exit.cause)
  }

export const eventually = (holds: () => boolean) =>
  Effect.repeat(Effect.delay(Effect.sync(holds), "20 millis"), { until: (held) => held })
