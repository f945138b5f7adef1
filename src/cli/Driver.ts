import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Budget } from "../contract/Budget.js"
import type { AgentEvent, App, Delta, Harness, Provider, RunRequest, RunSnapshot } from "../index.js"
import { askIfTheirs } from "./asking.js"
import { exitCodeOf, refusal } from "./exit.js"
import { Host, type Service } from "./Host.js"
import { isExpired, showAnswers, showPending } from "./output/pending.js"
import { showStanding } from "./output/standing.js"
import { Timeline } from "./output/Timeline.js"
import type { Actor } from "./setup/settings.js"
import type { Workspace } from "./setup/Workspace.js"

export interface Options {
  readonly workspace: Workspace
  readonly selection: App.Selection
  readonly actor: Actor
  readonly runId: string
  /** The last event that happened before this command. */
  readonly after?: number | undefined
  readonly json: boolean
  readonly noInput?: boolean | undefined
  readonly wait?: boolean | undefined
  readonly migrate?: boolean | undefined
}

/** Gives the exit code for where the run then stands. */
type Driven = Effect.Effect<number, unknown, Host>

/** Prints where a run stands, as text or as its outcome in JSON. */
export const report: (workspace: Workspace, run: RunSnapshot, json: boolean, lastText?: string) => Driven =
  Effect.fnUntraced(function* ({ suggest }, run, json, lastText) {
    const { out } = yield* Host
    if (json) out.json(run.outcome ?? { status: run.status, runId: run.runId })
    else showStanding(out, suggest, run, yield* Clock.currentTimeMillis, lastText)
    return exitCodeOf(run)
  })

/** Executes a run in this process, shows it as it goes, and carries it over the pauses that get answered. */
export class Driver {
  readonly #host: Service
  #options: Options
  readonly #timeline: Timeline
  /** The sequence number of the last event that was taken in. */
  #seen: number
  #introduced = false

  constructor(host: Service, options: Options) {
    this.#host = host
    this.#options = options
    this.#timeline = new Timeline(host.out, { live: true })
    this.#seen = options.after ?? -1
  }

  start(request: RunRequest): Driven {
    const { workspace, selection } = this.#options
    return this.#drive(this.#watch(workspace.harness.stream(selection.agent, request)))
  }

  resume(checkpointId: string): Driven {
    return this.#drive(this.#resume(checkpointId))
  }

  /** From its first event on, the run that is driven is the successor. */
  retry(budget: Budget | undefined): Driven {
    const { workspace, selection, actor, runId } = this.#options
    const { harness, tenantId } = workspace
    const events = harness.retryStream(selection.agent, { tenantId, runId, actorId: actor.actorId, budget })
    const noted = Stream.map(events, (event) => {
      if ("sequence" in event) this.#options = { ...this.#options, runId: event.runId }
      return event
    })
    return this.#drive(this.#watch(noted))
  }

  recover(force: boolean): Driven {
    const { workspace, selection, actor, runId, migrate } = this.#options
    const { harness, tenantId } = workspace
    const recovery = harness.recover(selection.agent, { tenantId, runId, actorId: actor.actorId, force, migrate })
    // Recovery has no stream of its own, so its events are read from the store.
    const following = Effect.zipRight(Effect.ignore(this.#catchUp({ follow: true })), Effect.never)
    return this.#drive(Effect.asVoid(Effect.raceFirst(Effect.provide(recovery, selection.context), following)))
  }

  /** Printed with the first event, so that a refusal to start stays one line. */
  #introduce(): void {
    const { runId, selection } = this.#options
    if (this.#introduced) return
    this.#introduced = true
    this.#host.out.line(`Run ${runId}: ${selection.agent.name} on ${selection.providerName}`, "bold")
  }

  #watch<E>(events: Stream.Stream<AgentEvent | Delta, E, Provider.Provider>): Effect.Effect<void, E> {
    const { json, selection } = this.#options
    const show = (chunk: Iterable<AgentEvent | Delta>): void => {
      for (const event of chunk) {
        if ("sequence" in event && event.sequence <= this.#seen) continue
        if ("sequence" in event) this.#seen = event.sequence
        if (json) continue
        this.#introduce()
        this.#timeline.add(event)
      }
    }
    return events.pipe(
      Stream.runForEachChunk((chunk) => Effect.sync(() => show(chunk))),
      Effect.provide(selection.context)
    )
  }

  /** Shows what was recorded outside this process's stream, such as another person's decision. */
  #catchUp({ follow }: { readonly follow?: boolean } = {}): Effect.Effect<void, Harness.ReadError> {
    const { workspace, runId } = this.#options
    const { harness, tenantId } = workspace
    return Effect.suspend(() => this.#watch(harness.events({ tenantId, runId, after: this.#seen, follow })))
  }

  #resume(checkpointId: string): Effect.Effect<void, Harness.ResumeError> {
    const { workspace, selection, actor, migrate } = this.#options
    const { harness, tenantId } = workspace
    return this.#watch(
      harness.resumeStream(selection.agent, { tenantId, actorId: actor.actorId, checkpointId, migrate })
    )
  }

  /** Asks about what this actor may answer, and waits for the rest if told to. Gives whether the run can go on. */
  #getAnswers(run: RunSnapshot): Effect.Effect<boolean, Harness.AnswerError, Host> {
    const { workspace, actor, runId, json, noInput, wait } = this.#options
    const { out, interactive } = this.#host
    return Effect.gen(function* () {
      for (const entry of interactive && !json && !noInput ? run.pending : [])
        yield* askIfTheirs(workspace, actor, run, entry)
      const now = yield* Clock.currentTimeMillis
      const open = (yield* workspace.inspect(runId)).pending.filter((entry) => !isExpired(entry, now))
      if (open.length === 0 || !wait) return open.length === 0
      if (!json) {
        for (const entry of open) {
          showPending(out, run, entry, now)
          showAnswers(out, workspace.suggest, run, entry, now)
        }
        out.line()
        out.line("Waiting for an answer. Ctrl-C leaves the run paused.", "dim")
      }
      yield* workspace.harness.awaitDecisions({ tenantId: workspace.tenantId, runId })
      return true
    })
  }

  #carryOn(): Driven {
    const { workspace, runId, json } = this.#options
    return Effect.gen(this, function* () {
      while (true) {
        const run = yield* workspace.inspect(runId)
        yield* this.#catchUp()
        if (run.outcome?.status !== "waiting_for_approval" || !(yield* this.#getAnswers(run))) {
          return yield* report(workspace, yield* workspace.inspect(runId), json, this.#timeline.lastText)
        }
        if (!json) this.#host.out.line()
        yield* this.#catchUp()
        // A server on the same store may be quicker to resume it, and then this process only watches.
        yield* Effect.catchTag(this.#resume(run.outcome.checkpointId), "RunBusy", () => this.#watchUntilItRests())
      }
    })
  }

  #watchUntilItRests(): Effect.Effect<void, Harness.ReadError> {
    const { workspace, runId } = this.#options
    const { harness, tenantId } = workspace
    const events = harness.events({ tenantId, runId, after: this.#seen, follow: true })
    return this.#watch(Stream.takeUntil(events, ({ kind }) => kind === "run.paused"))
  }

  #sayHowToGoOn(): Effect.Effect<void> {
    const { workspace, runId } = this.#options
    return workspace.inspect(runId).pipe(
      Effect.andThen(({ status }) => {
        if (status !== "running" && status !== "waiting_for_approval") return
        const command = workspace.suggest(status === "running" ? "recover" : "resume", [runId])
        this.#host.err.line()
        this.#host.err.line(`Stopped. The run is saved, and goes on with: ${command}`)
      }),
      Effect.ignore
    )
  }

  #drive(first: Effect.Effect<void, Harness.RetryError | Harness.ResumeError>): Driven {
    return first.pipe(
      Effect.catchTag("MigrationRequired", ({ from, to }) =>
        refusal(`Run ${this.#options.runId} is on ${from}. Add --migrate to move it to ${to}`)
      ),
      Effect.andThen(() => this.#carryOn()),
      Effect.ensuring(Effect.sync(() => this.#timeline.end())),
      Effect.onInterrupt(() => this.#sayHowToGoOn())
    )
  }
}
