import * as Either from "effect/Either"
import type { Action, Question } from "../../plan/types.js"
import type { Telemetry } from "../telemetry/Telemetry.js"
import type { Driver } from "./Driver.js"
import type { Inbox } from "./Inbox.js"
import type { Jobs } from "./Jobs.js"
import { ProviderSession } from "./ProviderSession.js"
import { examine, reconcile, resultOf, runTool, timeoutOf } from "./tools.js"

/** Does what the planner asks, on fibers that only ever leave word in the inbox. */
export class Workers<R> {
  readonly #session: ProviderSession<R>

  constructor(
    readonly driver: Driver<R>,
    readonly inbox: Inbox,
    readonly jobs: Jobs<R>,
    readonly telemetry: Telemetry
  ) {
    this.#session = new ProviderSession(driver, inbox, jobs.timer, jobs.fork)
  }

  perform(next: Question | Action): void {
    const { inbox } = this
    const { agent, journal } = this.driver
    switch (next._tag) {
      case "Judge": {
        const call = journal.call(next.callId)
        const when = { decisions: call.decisions, toolCalls: journal.state.usage.toolCalls, again: next.again }
        this.jobs.ask(examine(agent, journal, call, next.effect), (ruling) =>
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
      case "OpenProvider":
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
    this.jobs.stop(this.driver.journal.env.limits.writeGrace)
  }

  #runTool(callId: string): void {
    const { agent, journal } = this.driver
    const call = journal.call(callId)
    const attempt = this.inbox.attempts.get(callId)
    if (attempt === undefined || Either.isLeft(attempt.ruling)) throw new Error(`Call ${callId} was not cleared`)
    const fiber = this.jobs.fork(runTool(agent, journal, call, attempt.ruling.right.value), {
      callId,
      span: this.telemetry.spanOf(callId)
    })
    this.jobs.start(call.effect === "read" ? "read" : "write", fiber, timeoutOf(agent, journal, call), (end) => {
      attempt.end = resultOf(end, journal.env.limits, agent.tools.get(call.tool)?.rejects)
    })
  }
}
