import * as Effect from "effect/Effect"
import { InvalidRequest, type ReadError } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import type { Answer, View } from "../../plan/answers.js"
import type { Service } from "../../store/RunStore.js"
import type { Environment } from "../Environment.js"
import { type Journal, openJournal } from "../journal/Journal.js"

/** Appends what a command gives, without owning the run. If someone else wrote first, it decides again on that. */
export const appendTo = Effect.fnUntraced(function* <Refusal>(
  journal: Journal,
  command: (view: View) => Answer<Refusal>
) {
  const { limits, prices } = journal.env
  while (true) {
    const { state, events, identity, row } = journal
    const view = {
      state,
      events,
      identity,
      limits,
      lookUp: prices.lookUp,
      now: journal.now(),
      leaseUntil: row.dueAt ?? 0
    }
    const { drafts, refusal } = command(view)
    for (const draft of drafts) {
      const fault = journal.stage(draft, limits.maxEventBytes)
      if (fault === "too_large")
        return yield* new InvalidRequest({ message: `The answer is larger than ${limits.maxEventBytes} bytes` })
      if (fault) throw fault
    }
    if ((yield* journal.append("bystander")) === "appended") return refusal ? yield* Effect.fail(refusal) : journal
    yield* journal.refresh()
  }
})

export const appendCommand = <Refusal>(
  env: Environment,
  key: RunKey,
  command: (view: View) => Answer<Refusal>
): Effect.Effect<Journal, Refusal | ReadError> =>
  Effect.flatMap(openJournal(env, key), (journal) => appendTo(journal, command))

/** The same environment, with something done around each append. */
export const appendingWith = (env: Environment, append: Service["append"]): Environment => ({
  ...env,
  store: { ...env.store, append }
})
