// A process that opens the store and does one job for each message from its parent.
import { Cause, Effect, Exit, Layer } from "effect"
import { Harness, type Pending, RunStore } from "effect-harness"
import { type Ledger, openLedger } from "./ledger.js"
import { harnessWith, makeDesk, requestFor, tenantId } from "./refunds.js"

/** What to do at the nth point of a job. There is a point on each side of every append, model call and tool call. */
export interface Trap {
  readonly point: number
  readonly action: "SIGKILL" | "SIGSTOP" | "report"
}

export type Task =
  | { readonly name: "open" }
  /** One call of `Harness.run`. */
  | { readonly name: "run"; readonly runId: string }
  /** Answers the run's approvals, and gives its checkpoint. */
  | { readonly name: "decide"; readonly runId: string }
  | { readonly name: "resume"; readonly checkpointId: string }
  /** Takes the run to its end, or to an uncertain write unless `settle` is set. */
  | { readonly name: "advance"; readonly runId: string; readonly settle: boolean }
  /** Finishes runs `<lane>-<from>`, `<lane>-<from + 1>` and so on, in every lane at once, until told to stop. */
  | { readonly name: "work"; readonly lanes: Record<string, number>; readonly retryStoreErrors?: boolean }

export interface Job {
  /** A file name or a PostgreSQL URL. */
  readonly location: string
  readonly ledger: string
  readonly task: Task
  readonly trap?: Trap | undefined
  /** Gives up root first, which may write to any file. */
  readonly unprivileged?: boolean | undefined
  /** Tools that act, and then keep their result until they are released. */
  readonly holds?: ReadonlyArray<string> | undefined
  /** In milliseconds: the harness's lease, and the timeout of a PostgreSQL store. */
  readonly lease?: number | undefined
  readonly timeout?: number | undefined
}

export interface Answer {
  /** An outcome's status, an error's tag, "defect", or "ok". */
  readonly result: string
  readonly detail?: string | undefined
}

export type Message = "ready" | { readonly trapped: string } | Answer

const send = (message: Message) => process.send?.(message)
const { pid } = process
let isStopping = false
const held = new Map<string, Effect.Latch>()

const storeAt = ({ location, timeout }: Job) =>
  Layer.unwrapEffect(
    Effect.promise(async () =>
      location.startsWith("postgres://")
        ? (await import("effect-harness/postgres")).PostgresStore.layer({ url: location, timeout })
        : (await import("effect-harness/sqlite")).SqliteStore.layer({ filename: location, lockTimeout: "2 minutes" })
    )
  )

const observed = (ledger: Ledger, reach: (point: string) => void) =>
  Layer.effect(
    RunStore.RunStore,
    Effect.map(RunStore.RunStore, (store) => ({
      ...store,
      append: Effect.fnUntraced(function* (append: RunStore.Append) {
        const { sequence, hash, body } = append.entries.at(-1) as RunStore.Entry
        const { kind } = JSON.parse(body)
        reach(`before append of ${kind}`)
        const result = yield* store.append(append)
        if (result === "appended")
          ledger.receipts.add({ pid, runId: append.row.runId, type: "appended", sequence, hash })
        reach(`after append of ${kind}`)
        return result
      })
    }))
  )

const perform = (task: Task, ledger: Ledger, { agent, wasDone }: ReturnType<typeof makeDesk>) => {
  const operator = { tenantId, actorId: "kim" }

  // The operator looks in the ledger, and allows another attempt only where the money has not moved.
  const answer = (runId: string, entry: Pending) => {
    const about = { ...operator, runId, pendingId: entry.id }
    return entry.kind === "uncertain_effect"
      ? Harness.settle({ ...about, resolution: wasDone(entry.idempotencyKey) ? "done" : "retry" })
      : Harness.decide({ ...about, verdict: "tool" in entry && entry.tool === "refund" ? "approve" : "reject" })
  }

  const advance = Effect.fnUntraced(function* (runId: string, settle: boolean) {
    const recover = Harness.recover(agent, { ...operator, runId }).pipe(
      Effect.delay(10),
      Effect.retry({ while: (error) => error._tag === "RunBusy" })
    )
    let outcome = yield* Effect.catchTag(Harness.run(agent, requestFor(runId)), "RunBusy", () => recover)
    for (let pauses = 1; outcome.status === "waiting_for_approval"; pauses++) {
      if (!settle && outcome.uncertain.length > 0) break
      if (pauses > 10) return yield* Effect.dieMessage(`Run ${runId} keeps pausing: ${JSON.stringify(outcome.pending)}`)
      for (const entry of outcome.pending) yield* answer(runId, entry)
      outcome = yield* Harness.resume(agent, { ...operator, checkpointId: outcome.checkpointId })
    }
    return outcome
  })

  const work = Effect.fnUntraced(function* (lane: string, from: number, retryStoreErrors: boolean) {
    for (let n = from; n === from || !isStopping; n++) {
      const runId = `${lane}-${n}`
      yield* advance(runId, true).pipe(
        Effect.tapErrorTag("StoreError", () =>
          Effect.sync(() => ledger.receipts.add({ pid, runId, type: "store_error" })).pipe(
            Effect.zipRight(Effect.sleep(50))
          )
        ),
        // An append that was reported as failed can still land, and take the run from under the next attempt.
        Effect.retry({ while: ({ _tag }) => retryStoreErrors && (_tag === "StoreError" || _tag === "RunBusy") })
      )
      ledger.receipts.add({ pid, runId, type: "finished" })
    }
  })

  return Effect.gen(function* () {
    switch (task.name) {
      case "open":
        return { result: "ok" }
      case "run":
        return { result: (yield* Harness.run(agent, requestFor(task.runId))).status }
      case "decide": {
        const { outcome, pending } = yield* Harness.inspect({ tenantId, runId: task.runId })
        for (const entry of pending) yield* answer(task.runId, entry)
        return { result: "ok", detail: outcome?.status === "waiting_for_approval" ? outcome.checkpointId : undefined }
      }
      case "resume":
        return { result: (yield* Harness.resume(agent, { ...operator, checkpointId: task.checkpointId })).status }
      case "advance":
        return { result: (yield* advance(task.runId, task.settle)).status }
      case "work": {
        const lanes = Object.entries(task.lanes).map(([lane, from]) => work(lane, from, task.retryStoreErrors ?? false))
        yield* Effect.all(lanes, { concurrency: "unbounded" })
        return { result: "ok" }
      }
    }
  })
}

const run = async (job: Job) => {
  const { ledger: path, task, trap, unprivileged, holds = [] } = job
  for (const tool of holds) held.set(tool, Effect.unsafeMakeLatch())
  if (unprivileged && process.getuid?.() === 0) process.setuid?.("nobody")
  isStopping = false
  let points = 0
  const reach = (point: string) => {
    if (++points !== trap?.point) return
    send({ trapped: point })
    if (trap.action !== "report") process.kill(pid, trap.action)
  }
  const ledger = openLedger(path)
  const desk = makeDesk(ledger, reach, (tool) => held.get(tool)?.await ?? Effect.sleep(1))
  const services = harnessWith(job.lease).pipe(
    Layer.provide(observed(ledger, reach)),
    Layer.provide(storeAt(job)),
    Layer.merge(desk.provider)
  )
  const exit = await perform(task, ledger, desk).pipe(
    Effect.provide(services),
    Effect.catchAll((error) => Effect.succeed({ result: error._tag, detail: error.message })),
    Effect.runPromiseExit
  )
  send(Exit.isSuccess(exit) ? exit.value : { result: "defect", detail: Cause.pretty(exit.cause) })
}

process.on("message", (message: Job | "stop" | { readonly release: string }) => {
  if (message === "stop") isStopping = true
  else if ("release" in message) held.get(message.release)?.unsafeOpen()
  else void run(message)
})
process.on("disconnect", () => process.exit())
send("ready")
