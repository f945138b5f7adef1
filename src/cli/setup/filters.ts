import * as Either from "effect/Either"
import { type Audit, RunStatus } from "../../index.js"
import { label, oneOf, option, type Param, repeated, text } from "../parse/params.js"

type Filter = Omit<Audit.Selection, "tenantId">

const labels = repeated("label", label, "Only runs with this metadata")

const metadata: Param<Filter["metadata"]> = {
  ...labels,
  read: (words) =>
    Either.flatMap(labels.read(words), (pairs) => {
      const all = Object.fromEntries(pairs)
      // Keeping only the last would select more than was asked for.
      if (Object.keys(all).length < pairs.length) return Either.left("--label is given twice for one key")
      return Either.right(pairs.length > 0 ? all : undefined)
    })
}

/** The options that select runs. */
export const filters: { readonly [Name in keyof Required<Filter>]: Param<Filter[Name]> } = {
  status: option("status", oneOf("STATUS", RunStatus.literals), "Only runs of this status, such as failed"),
  sessionId: option("session", text("ID"), "Only runs in sessions of this id"),
  actorId: option("requester", text("ID"), "Only runs that this actor asked for"),
  agent: option("agent", text("NAME"), "Only this agent's runs"),
  from: option("from", text("TIME"), "Only runs started from then on: 2026-12-01, or 2026-12-01T09:30Z"),
  to: option("to", text("TIME"), "Only runs started before this"),
  metadata
}

/** The filters that were given, and no other field. */
export const filterOf = (given: Filter): Filter =>
  Object.fromEntries(
    Object.entries(given).filter(([name, value]) => value !== undefined && Object.hasOwn(filters, name))
  )

export const isFiltered = (given: Filter): boolean => Object.keys(filterOf(given)).length > 0

/** In the options' own words. */
export const describeFilter = (filter: Filter): string =>
  Object.entries(filters)
    .flatMap(([key, { name }]) => (key in filter ? `${name} ${JSON.stringify(filter[key as keyof Filter])}` : []))
    .join(" and ")
