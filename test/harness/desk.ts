import { Chunk, Deferred, Effect, Layer, Redacted, Schema, Stream, TestClock } from "effect"
import { Agent, Harness, Policy, type RunOutcome, RunStore, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"

export const sam = { tenantId: "acme", actorId: "sam" }
export const key = { tenantId: "acme", runId: "r1" }
export const request = { ...sam, runId: "r1", task: "Refund order 1042" }

export const RefundInput = Schema.Struct({ orderId: Schema.String, cents: Schema.Int })
type RefundInput = typeof RefundInput.Type

export const lookup = (orderId = "1042") => ({ name: "lookup", input: { orderId } })
export const refund = (cents: number, orderId = "1042") => ({ name: "refund", input: { orderId, cents } })

/** Makes these calls in one turn, then answers with the status of each result. */
export const calling = (...calls: Array<{ name: string; input?: object; id?: string; rawInput?: string }>) =>
  FakeProvider.layer([{ calls: calls as never }, ({ results }) => results.map(({ status }) => status).join(",")])

export const overLimitAsks: Policy.Rule<RefundInput> = ({ input }) =>
  input.cents > 10_000 ? Policy.ask("over $100") : Policy.allow

export interface DeskOptions {
  readonly name?: string
  readonly rule?: Policy.Rule<RefundInput> | undefined
  readonly effect?: "read" | "idempotent" | "write"
  readonly description?: string
  readonly timeout?: number
  readonly budget?: Agent.Agent["budget"]
  /** Runs after the money has moved. */
  readonly afterPaying?: (attempt: number) => Effect.Effect<unknown, unknown>
  readonly reconciles?: boolean
}

/** A ledger that outlives agents and harnesses, as a bank's would. */
export const makeDesk = () => {
  const paid: Array<RefundInput & Tool.Context> = []
  const order: Array<string> = []
  const agent = (options: DeskOptions = {}) => {
    const lookupTool = Tool.make("lookup", {
      description: "Find an order",
      input: Schema.Struct({ orderId: Schema.String }),
      effect: "read",
      run: ({ orderId }) =>
        Effect.as(
          Effect.sync(() => order.push(`lookup ${orderId}`)),
          { orderId }
        )
    })
    const refundTool = Tool.make("refund", {
      description: options.description ?? "Refund an order",
      input: RefundInput,
      effect: options.effect ?? "write",
      timeout: options.timeout,
      run: (input, context) =>
        Effect.suspend(() => {
          paid.push({ ...input, ...context })
          order.push(`refund ${input.cents}`)
          return Effect.as(options.afterPaying?.(paid.length) ?? Effect.void, { refunded: input.cents })
        }),
      reconcile: options.reconciles
        ? (_, { idempotencyKey }) =>
            Effect.sync(() => (paid.some((entry) => entry.idempotencyKey === idempotencyKey) ? "done" : "unknown"))
        : undefined
    })
    return Agent.make(options.name ?? "desk", {
      instructions: "Resolve the ticket.",
      tools: [lookupTool, refundTool],
      policy: { refund: "rule" in options ? options.rule : overLimitAsks },
      budget: options.budget
    })
  }
  return { paid, order, agent }
}

/** The store stays visible, so that a test can put a second harness on it. */
export const inMemory = (options: Harness.Options = {}) =>
  Effect.provide(Layer.provideMerge(Harness.layerWith(options), RunStore.layerMemory))

export const withStatus = <Output, Status extends RunOutcome["status"]>(
  status: Status,
  outcome: RunOutcome<Output> | Harness.Cancelling
) => {
  if (outcome.status !== status) throw new Error(`Expected ${status}, and got ${JSON.stringify(outcome)}`)
  return outcome as Extract<RunOutcome<Output>, { status: Status }>
}

export const paused = <Output>(outcome: RunOutcome<Output>) => {
  const pause = withStatus("waiting_for_approval", outcome)
  return { ...pause, pendingId: pause.pending[0]?.id ?? "", resume: { ...sam, checkpointId: pause.checkpointId } }
}

export const approve = (pendingId: string, more: Partial<Harness.DecideRequest> = {}) =>
  Harness.decide({ ...key, actorId: "kim", pendingId, verdict: "approve", ...more })

export const journal = (run = key) => Effect.map(Stream.runCollect(Harness.events(run)), Chunk.toArray)

export const kinds = (run = key) => Effect.map(journal(run), (events) => events.map(({ kind }) => kind))

/** The ids of the runs that wait for someone. */
export const inbox = Effect.map(Harness.inbox({ tenantId: "acme" }), ({ runs }) => runs.map(({ runId }) => runId))

/** Options with these journal keys. The first signs. */
export const keyed = (...ids: Array<string>) => ({
  keys: ids.map((id) => ({ id, secret: Redacted.make(`${id}-0123456789abcdef`) }))
})

/** Runs an Effect while the TestClock moves on by that much. */
export const elapsing =
  (millis: number) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    Effect.flatMap(Effect.fork(effect), (fiber) => Effect.zipRight(TestClock.adjust(millis), fiber))

/** Holds a tool in the middle of its work until the test lets it go. */
export const makeHold = Effect.gen(function* () {
  const reached = yield* Deferred.make<void>()
  const released = yield* Deferred.make<void>()
  return {
    here: () => Effect.zipRight(Deferred.succeed(reached, undefined), Deferred.await(released)),
    reached: Deferred.await(reached),
    release: Deferred.succeed(released, undefined)
  }
})

/** Runs an Effect on a harness of its own, over a changed view of the same store. */
export const through =
  (change: (store: RunStore.Service) => Partial<RunStore.Service>, options: Harness.Options = {}) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    Effect.flatMap(RunStore.RunStore, (store) =>
      Effect.provide(
        effect,
        Layer.provide(Harness.layerWith(options), Layer.succeed(RunStore.RunStore, { ...store, ...change(store) }))
      )
    )
