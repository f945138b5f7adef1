// A process that takes runs to their ends, each of which tries to pay against one quota. It can be told to die.
import { appendFileSync, readFileSync } from "node:fs"
import { Data, Effect, Layer, Logger, LogLevel, Schema } from "effect"
import { Agent, Harness, Policy, Quota, RunStore, Tool } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { SqliteStore } from "effect-harness/sqlite"
import { FakeProvider } from "effect-harness/testing"

export interface Order {
  /** A file name or a PostgreSQL URL. */
  readonly location: string
  /** Gets a line for each payment: the id of its run. */
  readonly ledger: string
  readonly max: number
  /** A run's id is the cents that it pays, a dash and a number. The bank declines 13 cents. */
  readonly runIds: ReadonlyArray<string>
  /** There is a point on each side of every append, and of every payment. */
  readonly diesAt?: { readonly of: "append" | "payment"; readonly point: number } | undefined
}

class Declined extends Data.TaggedError("Declined") {}

const tenantId = "acme"

const work = ({ location, ledger, max, runIds, diesAt }: Order) => {
  let points = 0
  const between = <A, E>(what: "append" | "payment", effect: Effect.Effect<A, E>) => {
    const point = Effect.sync(
      () => what === diesAt?.of && ++points === diesAt.point && process.kill(process.pid, "SIGKILL")
    )
    return Effect.zipLeft(Effect.zipRight(point, effect), point)
  }

  const pay = Tool.make("pay", {
    description: "Pay",
    input: Schema.Struct({ cents: Schema.Int }),
    effect: "write",
    rejects: ["Declined"],
    run: ({ cents }, { runId }) =>
      between("payment", cents === 13 ? new Declined() : Effect.sync(() => appendFileSync(ledger, `${runId}\n`)))
  })
  const quota = Quota.make("payments", { max, per: "ever" })
  const agent = Agent.make("payer", {
    instructions: "",
    tools: [pay],
    policy: { pay: Policy.allow },
    quotas: { pay: ({ input }) => Quota.take(quota, { amount: input.cents }) }
  })

  const finish = Effect.fnUntraced(function* (runId: string) {
    const run = { tenantId, actorId: "sam", runId }
    let outcome = yield* Effect.catchTag(Harness.run(agent, { ...run, task: "Pay" }), "RunBusy", () =>
      Harness.recover(agent, run)
    )
    while (outcome.status === "waiting_for_approval") {
      const resolution = readFileSync(ledger, "utf8").split("\n").includes(runId) ? "done" : "failed"
      for (const { id } of outcome.pending) yield* Harness.settle({ ...run, actorId: "kim", pendingId: id, resolution })
      outcome = yield* Harness.resume(agent, { ...run, checkpointId: outcome.checkpointId })
    }
  })

  const finishOnceFree = (runId: string) =>
    finish(runId).pipe(
      Effect.tapError(() => Effect.sleep(100)),
      Effect.retry({ while: ({ _tag }) => _tag === "RunBusy" }),
      Effect.provide(
        FakeProvider.layer([{ calls: [{ name: "pay", input: { cents: Number.parseInt(runId, 10) } }] }, "Done"])
      )
    )

  const store = location.startsWith("postgres://")
    ? PostgresStore.layer({ url: location, maxConnections: 3 })
    : SqliteStore.layer({ filename: location, lockTimeout: "2 minutes" })
  const mortal = Layer.effect(
    RunStore.RunStore,
    Effect.map(RunStore.RunStore, (store) => ({
      ...store,
      append: (append: RunStore.Append) => between("append", store.append(append))
    }))
  )
  return Effect.forEach(runIds, finishOnceFree, { concurrency: 5 }).pipe(
    Logger.withMinimumLogLevel(LogLevel.Error),
    Effect.provide(
      Harness.layerWith({ limits: { lease: "1 second" } }).pipe(Layer.provide(mortal), Layer.provide(store))
    )
  )
}

process.once("message", (order: Order) => Effect.runPromise(work(order)).then(() => process.exit(0)))
process.on("disconnect", () => process.exit(1))
process.send?.("ready")
