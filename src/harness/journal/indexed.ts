import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { State } from "../../lifecycle/State.js"
import { labelsOf, spendingIn, summaryOf, writesIn } from "../../store/indexing.js"
import type { Append } from "../../store/RunStore.js"

/** For each journal, the writes among its first `length` events, which are committed. So no append counts them all. */
const counted = new WeakMap<ReadonlyArray<AgentEvent>, { readonly length: number; readonly writes: number }>()

/** An append, with what the store keeps beside the journal. The new events are those from `expected` on. */
export const indexed = (
  { row, expected, entries, tallies }: Pick<Append, "row" | "expected" | "entries" | "tallies">,
  state: State,
  events: ReadonlyArray<AgentEvent>
): Append => {
  const known = counted.get(events) ?? { length: 0, writes: 0 }
  const writes = known.writes + writesIn(events, known.length, expected)
  counted.set(events, { length: expected, writes })
  return {
    expected,
    entries,
    tallies,
    row: { ...row, summary: JSON.stringify(summaryOf(state, writes + writesIn(events, expected, row.length))) },
    kinds: events.slice(expected, row.length).map(({ kind }) => kind),
    spending: spendingIn(events, expected, state),
    labels: expected === 0 ? labelsOf(state.started.request.metadata) : undefined
  }
}
