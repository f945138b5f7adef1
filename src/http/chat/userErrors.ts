import * as Effect from "effect/Effect"
import { NotInApp } from "../../app/errors.js"
import { DecisionRefused, MissingCapabilities, PriceUnknown } from "../../contract/errors.js"
import type { Settings } from "../settings.js"

const noSuchAgent = (): NotInApp => new NotInApp({ kind: "agent", message: "There is no such agent to chat with" })

export const demandChatAgent = ({ chatAgents }: Settings, agent: string): Effect.Effect<void, NotInApp> =>
  chatAgents === undefined || chatAgents.includes(agent) ? Effect.void : Effect.fail(noSuchAgent())

const refusals: Partial<Record<DecisionRefused["reason"], string>> = {
  expired: "This has expired",
  already_decided: "This has already been answered",
  run_ended: "The run has ended",
  not_editable: "That field cannot be changed"
}

export const refusalForUser = (reason: DecisionRefused["reason"]): DecisionRefused =>
  new DecisionRefused({ reason, message: refusals[reason] ?? "This is for someone else to answer" })

const forUser = (error: unknown): unknown => {
  if (error instanceof NotInApp) return noSuchAgent()
  if (error instanceof DecisionRefused) return refusalForUser(error.reason)
  const message = "The assistant cannot take this request"
  if (error instanceof PriceUnknown) return new PriceUnknown({ message })
  return error instanceof MissingCapabilities
    ? new MissingCapabilities({ provider: "hidden", missing: error.missing, message })
    : error
}

/** The same errors, without the names of agents, models, roles and people. What only an operator can mend is logged. */
export const concealFromUser = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  effect.pipe(
    Effect.tapError((error) =>
      error instanceof PriceUnknown || error instanceof MissingCapabilities
        ? Effect.logWarning(error.message)
        : Effect.void
    ),
    Effect.mapError((error) => forUser(error) as E)
  )
