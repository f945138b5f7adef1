import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Harness } from "../harness/Service.js"

/** Logs through the redaction of the harness at hand. Any field of an error may hold a secret, so a Cause goes as text. */
export const logRedacted = (
  log: (...message: ReadonlyArray<string>) => Effect.Effect<void>,
  message: string,
  cause?: Cause.Cause<unknown>
): Effect.Effect<void> =>
  Effect.flatMap(Effect.serviceOption(Harness), (harness) => {
    const texts = cause ? [message, Cause.pretty(cause, { renderErrorCause: true })] : [message]
    return log(...texts.map((text) => (Option.isSome(harness) ? harness.value.dispatching.redact(text) : text)))
  })
