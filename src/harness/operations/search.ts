import * as Effect from "effect/Effect"
import { InvalidRequest } from "../../contract/errors.js"
import type { ListRequest } from "../../contract/Queries.js"
import { excessIn } from "../../contract/RunRequest.js"
import { labelsOf } from "../../store/indexing.js"
import type { Search } from "../../store/RunStore.js"

type Filters = Pick<ListRequest, "from" | "to" | "metadata">

const millisOf = (time: Filters["from"]): number | undefined =>
  time === undefined ? undefined : new Date(time).getTime()

/** A request's times and metadata, as the store takes them. */
export const searchFor = (filters: Filters): Effect.Effect<Pick<Search, "from" | "to" | "labels">, InvalidRequest> => {
  const [from, to] = [millisOf(filters.from), millisOf(filters.to)]
  const message = Number(from) > Number(to) ? "from is after to" : excessIn(filters)
  return message ? new InvalidRequest({ message }) : Effect.succeed({ from, to, labels: labelsOf(filters.metadata) })
}
