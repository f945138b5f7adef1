import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import { requesterOf } from "../../agent/services.js"
import { runGuards } from "../../guards/run.js"
import type { Action, Errand, Question } from "../../plan/types.js"
import { modelLevels } from "../../quotas/levels.js"
import { accept } from "../../waits/accept.js"
import type { Telemetry } from "../telemetry/Telemetry.js"
import { assess } from "./assess.js"
import type { Crew } from "./Driver.js"
import type { Inbox } from "./Inbox.js"
import type { Jobs } from "./Jobs.js"
import { ProviderSession } from "./ProviderSession.js"
import { reconcile, resultOf, runTool, timeoutOf } from "./tools.js"

/** Does what the planner asks, on fibers that only ever leave word in the inbox. */
export class Workers<R> {
  readonly #session: ProviderSession<R>
  /** The last text that the output guards have passed, which is mostly the run's output too. */
  #passed: string | undefined

  constructor(
    readonly crew: Crew<R>,
    readonly inbox: Inbox,
    readonly jobs: Jobs<R>,
    readonly telemetry: Telemetry
  ) {
    this.#session = new ProviderSession(crew, inbox, jobs.timer, jobs.fork)
  }

  perform(next: Question | Action): void {
    const { inbox } = this
    const { agent, journal } = this.crew
    switch (next._tag) {
      case "Judge": {
        const call = journal.call(next.callId)
        const when = { decisions: call.decisions, toolCalls: journal.state.usage.toolCalls, again: next.again }
        this.jobs.ask(assess(agent, journal, call, next.effect), (ruling) =>
          inbox.attempts.set(call.callId, { ruling, ...when })
        )
        break
      }
      case "Reconcile":
        this.jobs.ask(reconcile(agent, journal, journal.call(next.callId)), (found) =>
          inbox.reconciled.set(next.pendingId, Either.getOrNull(found))
        )
        break
      case "CheckOutput":
        this.jobs.ask(agent.output.check(next.of.data.output), (checked) => {
          next.of.checked = Either.map(checked, ({ json }) => json)
        })
        break
      case "LoadPrices":
        this.jobs.ask(journal.env.prices.load, () => {})
        break
      case "Accept": {
        const call = journal.call(next.callId)
        if (call.stage._tag !== "Answered") throw new Error(`Call ${call.callId} has no answer`)
        const { output, sequence } = call.stage
        this.jobs.ask(accept(agent, journal, call, output), (accepted) =>
          inbox.accepted.set(
            sequence,
            Either.getOrElse(accepted, (fault) => ({ result: Either.left(fault) }))
          )
        )
        break
      }
      case "Guard":
        this.#guard(next)
        break
      case "ReadQuotas":
        if (next.until) next.of.waitingSince ??= journal.now()
        this.jobs.ask(modelLevels(journal, next.until), (levels) => {
          next.of.levels = Either.getOrUndefined(levels)
        })
        break
      case "VisitChildren":
        for (const runId of next.runIds) this.#visitChild(runId, next.to)
        break
      case "OpenProvider":
        inbox.suspended = inbox.reopening = false
        inbox.openedAtHandoff = journal.state.handoffs
        this.#session.open(next)
        break
      case "Permit":
        this.#session.permit(next)
        break
      case "Postpone":
        inbox.postponeFact()
        break
      case "Match":
        inbox.match(next.of, next.callIds)
        break
      case "RunTools":
        for (const callId of next.callIds) this.#runTool(callId)
        break
      case "GiveResults":
        this.#session.giveResults(next.sequence, next.results)
        break
      case "Suspend":
        inbox.reopening ||= next.toReopen === true
        this.#session.suspend(next.sequence)
        break
      case "StopWork":
        inbox.stopWith(next.because)
        this.stop()
    }
  }

  stop(): void {
    if (this.inbox.workStopped) return
    this.inbox.workStopped = true
    this.#session.stop()
    this.jobs.stop(this.crew.journal.env.limits.writeGrace)
  }

  #guard({ key, about, texts, deltas = [] }: Extract<Question, { readonly _tag: "Guard" }>): void {
    const { agent, journal, release } = this.crew
    const side = about.subject === "output" ? "output" : "input"
    if (side === "output" && deltas.length === 0 && texts.every((text) => text === this.#passed)) {
      this.inbox.guarded.set(key, "seen")
      return
    }
    const requester = requesterOf(journal.state.started.request)
    this.jobs.ask(runGuards(agent.guards[side] ?? [], texts, requester, journal.env.limits.ruleTimeout), (answer) => {
      const said = Either.getOrElse(answer, (reason) => ({ verdict: "stop", reason }) as const)
      this.inbox.guarded.set(key, { ...about, ...said })
      if (side === "input" || said.verdict === "stop") return
      this.#passed = texts.at(-1)
      for (const delta of deltas) release?.(delta)
    })
  }

  #visitChild(runId: string, to: Errand): void {
    const { crew, inbox, jobs } = this
    const child = crew.journal.state.children.find((each) => each.runId === runId)
    if (child === undefined) throw new Error(`There is no child ${runId}`)
    const { callId } = child
    const fiber = jobs.fork(
      Effect.suspend(() => crew.visitChild(crew, child, to)),
      { callId, span: this.telemetry.spanOf(callId) }
    )
    jobs.start("child", fiber, undefined, (end) => {
      if (typeof end === "string") return
      if (Exit.isSuccess(end)) inbox.children.set(runId, { found: end.value, driven: to === "drive" })
      else if (!Exit.isInterrupted(end) || !inbox.workStopped) inbox.breakdown ??= end.cause
    })
  }

  #runTool(callId: string): void {
    const { agent, journal } = this.crew
    const call = journal.call(callId)
    const attempt = this.inbox.attempts.get(callId)
    if (attempt === undefined || Either.isLeft(attempt.ruling)) throw new Error(`Call ${callId} was not cleared`)
    const fiber = this.jobs.fork(runTool(agent, journal, call, attempt.ruling.right), {
      callId,
      span: this.telemetry.spanOf(callId)
    })
    this.jobs.start(call.effect === "read" ? "read" : "write", fiber, timeoutOf(agent, journal, call), (end) => {
      attempt.end = resultOf(end, journal.env.limits, agent.tools.get(call.tool)?.rejects)
    })
  }
}
