import * as Effect from "effect/Effect"
import { logRedacted } from "../app/logRedacted.js"
import { describeError } from "../contract/describe.js"
import { ServiceUnavailable } from "./errors.js"

const publicMessages = {
  StoreError: "The store is not answering",
  ServicesUnavailable: "The agent's services could not be set up",
  ProviderUnavailable: "The provider could not be set up",
  AuthenticatorUnavailable: "The credential could not be checked",
  DispatcherUnavailable: "The server cannot take runs now",
  OwnershipLost: "The run has moved to another server",
  RunBusy: "The run is being changed",
  AgentMismatch: "The run no longer fits its agent"
}

type Fault = { readonly _tag: keyof typeof publicMessages }

const isFault = <E extends { readonly _tag: string }>(error: E): error is Extract<E, Fault> =>
  Object.hasOwn(publicMessages, error._tag)

/** The server's own faults name hosts, paths and settings. Those go to the log, and the caller gets a 503. */
export const concealFaults = <A, E extends { readonly _tag: string }, R>(
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, Exclude<E, Extract<E, Fault>> | ServiceUnavailable, R> =>
  Effect.catchIf(effect, isFault<E>, (fault: Fault) =>
    Effect.zipRight(
      logRedacted(Effect.logWarning, `${fault._tag}: ${describeError(fault)}`),
      new ServiceUnavailable({ message: `${publicMessages[fault._tag]}. Try again later` })
    )
  )
