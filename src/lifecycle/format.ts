import * as Either from "effect/Either"
import { AgentEvent, type Draft, type RecordedRequest } from "../contract/AgentEvent.js"
import { validator } from "../contract/checks.js"
import { describeError } from "../contract/describe.js"
import { isoOf } from "./time.js"

/** The version of an entry's body. A later one must add an upcast to `decodeBody`, and never rewrite an entry. */
export const FORMAT = 2

/** Format 1 had no `sharedSession`, so only the index row says whether the migration made such a run's session shared. */
export const predatesPrivateSessions = (firstEntryFormat: number): boolean => firstEntryFormat === 1

/** The run id and the sequence are left out, since the entry's place and hash already give them. */
export const encodeBody = ({ kind, data, extensions }: Draft, at: number): string =>
  JSON.stringify({ kind, at, data, extensions: extensions?.length ? extensions : undefined })

/** The event in a body that this process has just written. Live events go this way too, so replay cannot differ. */
export const eventIn = (body: string, runId: string, sequence: number): AgentEvent => {
  const { kind, at, data, extensions } = JSON.parse(body)
  const occurredAt = isoOf(at)
  return extensions === undefined
    ? { runId, sequence, kind, occurredAt, data }
    : { runId, sequence, kind, occurredAt, data, extensions }
}

const validate = validator(AgentEvent)

/** The event in a stored body, or what is wrong with it. */
export const decodeBody = (body: string, runId: string, sequence: number): Either.Either<AgentEvent, string> =>
  Either.try(() => eventIn(body, runId, sequence)).pipe(
    Either.flatMap((event) => Either.map(validate(event), () => event)),
    Either.mapLeft(describeError)
  )

/** A call that was proposed in format 1 keeps the key of that format, under which it may have been paid already. */
export const keysCallsByPlace = (format: number): boolean => format === 1

const PROVIDER_LABEL = "app.provider"

/** In format 1, an app noted its name for the provider in the request's metadata. */
export const providerNotedIn = ({ metadata }: RecordedRequest): string | undefined => metadata?.[PROVIDER_LABEL]

/** A request without that note, so that one which is delivered again after the upgrade is still the same. */
export const asGiven = (request: RecordedRequest): RecordedRequest => {
  const { [PROVIDER_LABEL]: _, ...metadata } = request.metadata ?? {}
  return { ...request, metadata }
}
