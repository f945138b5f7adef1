import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { InvalidRequest } from "../contract/errors.js"
import { ListRequest } from "../contract/Queries.js"

const LABEL = "metadata."

/** The harness checks these. */
export const period = { from: Schema.optional(Schema.String), to: Schema.optional(Schema.String) }

const filters = { ...ListRequest.pick("sessionId", "actorId", "agent").fields, ...period }
const labels = Schema.Record({ key: Schema.TemplateLiteral(LABEL, Schema.String), value: Schema.String })

type Labels = typeof labels.Type
type Metadata = Pick<ListRequest, "metadata">

/** The filters of a URL, where a label is `metadata.KEY=VALUE`. One that is misspelt is refused, and not passed over. */
export const SearchParams = <Fields extends Schema.Struct.Fields>(more: Fields) =>
  Schema.Struct({ ...filters, ...more }, labels).annotations({ parseOptions: { onExcessProperty: "error" } })

export const fromParams = <Params extends Labels>(params: Params): Params & Metadata => {
  const [others, labelled] = Record.partition<string, unknown>(params, (_, name) => name.startsWith(LABEL))
  const metadata = Object.entries(labelled).map(([name, value]) => [name.slice(LABEL.length), value])
  return { ...(others as Params), ...(metadata.length > 0 && { metadata: Object.fromEntries(metadata) }) }
}

/** A URL cannot carry a filter that is undefined or has no label, and a deletion without it would take more. */
export const demandFiltersSet = (search: Metadata): Effect.Effect<void, InvalidRequest> => {
  const { metadata } = search
  const hasNoLabel = metadata !== undefined && Object.keys(metadata).length === 0
  const [unset] =
    Object.entries({ ...search, ...Record.mapKeys(metadata ?? {}, (name) => LABEL + name) }).find(
      ([name, value]) => value === undefined || (name === "metadata" && hasNoLabel)
    ) ?? []
  return unset ? new InvalidRequest({ message: `${unset} has no value, so it would select every run` }) : Effect.void
}

const asText = (time: ListRequest["from"]): string | undefined =>
  time === undefined || typeof time === "string" ? time : (new Date(time).toJSON() ?? String(time))

export const toParams = <Request extends Pick<ListRequest, "from" | "to" | "metadata">>({
  metadata = {},
  from,
  to,
  ...others
}: Request) => ({
  ...others,
  from: asText(from),
  to: asText(to),
  ...(Record.mapKeys(metadata, (name) => LABEL + name) as Labels)
})
