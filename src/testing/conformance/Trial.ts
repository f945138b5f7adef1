import * as assert from "node:assert"
import * as Chunk from "effect/Chunk"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { RunOutcome } from "../../contract/RunOutcome.js"
import type { Limits } from "../../harness/settings.js"
import { Agent, Harness, RunStore, Tool } from "../../index.js"
import type { Provider } from "../../provider/Provider.js"
import * as LoopbackServer from "../LoopbackServer.js"
import { entryOf, type Script, type ScriptContext, type ScriptedCall } from "../Script.js"

/** What is under test. Either function is called again for every start and resume, as a new process would. */
export type Subject =
  | {
      /** A provider that talks to this loopback server. */
      readonly provider: (server: { readonly url: string }) => Layer.Layer<Provider, unknown>
    }
  | {
      /** A provider that speaks none of the three wire formats, and follows the script by its own means. */
      readonly scripted: (script: Script) => Layer.Layer<Provider, unknown>
    }

export const requester = { tenantId: "conformance", actorId: "requester", runId: "run" }

/** One check's world: a model that follows a script, a store, and two tools that note their calls. */
export interface Trial {
  readonly server: LoopbackServer.LoopbackServer | undefined
  readonly provider: () => Layer.Layer<Provider, unknown>
  readonly tools: ReadonlyArray<Tool.Tool<"lookup" | "refund", { readonly order: string }>>
  readonly agent: Agent.Agent
  /** Every question put to the model. */
  readonly asked: ReadonlyArray<ScriptContext>
  readonly firstAsked: Effect.Effect<void>
  /** Every tool that ran, as "refund A1". */
  readonly ran: ReadonlyArray<string>
  /** Runs with a new harness and a new provider. Only the store is kept. */
  readonly activate: <A, E>(effect: Effect.Effect<A, E, Harness.Harness | Provider>) => Effect.Effect<A, unknown>
  readonly journal: Effect.Effect<ReadonlyArray<AgentEvent>, unknown>
}

export type Check = (
  start: (script: Script, limits?: Limits) => Effect.Effect<Trial, never, Scope.Scope>
) => Effect.Effect<void, unknown, Scope.Scope>

export const instructions = "Look after the customer's orders."

export const startTrial = (
  subject: Subject,
  script: Script,
  limits?: Limits
): Effect.Effect<Trial, never, Scope.Scope> =>
  Effect.gen(function* () {
    const asked: Array<ScriptContext> = []
    const ran: Array<string> = []
    const firstAsked = yield* Deferred.make<void>()
    const watched: Script = (context) => {
      asked.push(context)
      Deferred.unsafeDone(firstAsked, Effect.void)
      const entry = entryOf(script, context)
      // A runtime may offer a tool under a longer name, as MCP does.
      const offered = (name: string) => context.tools.find((tool) => tool.endsWith(name)) ?? name
      return { ...entry, calls: entry.calls?.map((call) => ({ ...call, name: offered(call.name) })) }
    }
    let server: LoopbackServer.LoopbackServer | undefined
    let provider: Trial["provider"]
    if ("scripted" in subject) provider = () => subject.scripted(watched)
    else {
      const started = yield* LoopbackServer.make(watched)
      server = started
      provider = () => subject.provider(started)
    }

    const tool = <Name extends string>(name: Name, effect: "read" | "write") =>
      Tool.make(name, {
        description: `Does a ${name} for an order`,
        input: Schema.Struct({ order: Schema.String }),
        effect,
        run: ({ order }) =>
          Effect.sync(() => ran.push(`${name} ${order}`)).pipe(Effect.as(`${name} of ${order} is done`))
      })
    const tools = [tool("lookup", "read"), tool("refund", "write")]
    const store = Layer.succeedContext(yield* Layer.build(Layer.fresh(RunStore.layerMemory)))
    const harness = Layer.provide(Layer.fresh(Harness.layerWith({ limits })), store)
    return {
      server,
      provider,
      tools,
      agent: Agent.make("conformance", { instructions, tools }),
      asked,
      firstAsked: Deferred.await(firstAsked),
      ran,
      activate: (effect) => Effect.suspend(() => Effect.provide(effect, Layer.merge(harness, provider()))),
      journal: Stream.runCollect(Harness.events({ tenantId: requester.tenantId, runId: requester.runId })).pipe(
        Effect.map(Chunk.toReadonlyArray),
        Effect.provide(harness)
      )
    }
  })

export const task = { ...requester, task: "Please see to order A1." }

export const lookup = (order: string): ScriptedCall => ({ name: "lookup", input: { order } })
export const refund = (order: string): ScriptedCall => ({ name: "refund", input: { order } })

/** Narrows an outcome. When the status is another, the message says what went wrong. */
export const expectStatus = <Output, Status extends RunOutcome["status"]>(
  outcome: RunOutcome<Output>,
  status: Status
): Extract<RunOutcome<Output>, { readonly status: Status }> => {
  const cause = outcome.status === "failed" ? `: ${outcome.error.message}` : ""
  assert.equal(outcome.status, status, `The run should be ${status}, and is ${outcome.status}${cause}`)
  return outcome as Extract<RunOutcome<Output>, { readonly status: Status }>
}

export const expectIncludes = (whole: unknown, part: string, what: string): void =>
  assert.ok(JSON.stringify(whole ?? null).includes(part), `${what} did not reach the model`)

/** Answers every pending approval the same way, then resumes on a rebuilt harness and provider. */
export const decideAndResume = (
  trial: Trial,
  outcome: RunOutcome<string>,
  verdict: "approve" | "reject"
): Effect.Effect<RunOutcome<string>, unknown> =>
  Effect.gen(function* () {
    const { pending, checkpointId } = expectStatus(outcome, "waiting_for_approval")
    const { tenantId, actorId } = requester
    yield* trial.activate(
      Effect.forEach(pending, ({ id }) => Harness.decide({ ...requester, actorId: "approver", pendingId: id, verdict }))
    )
    return yield* trial.activate(Harness.resume(trial.agent, { tenantId, actorId, checkpointId }))
  })
