import { isDeepStrictEqual } from "node:util"
import type { HistoryCut, Selection } from "../../../contract/HistoryCut.js"
import type { Message } from "../../../contract/Message.js"
import type { State } from "../../../lifecycle/State.js"
import type { Journal } from "../Journal.js"
import { afterOverflow, type Choice, forContext, forFirstPrompt, forSession, overflowsIn, type Room } from "./choose.js"
import { lastCutIn } from "./EarlierRun.js"
import type { Loaded } from "./load.js"
import { asTurn, omittedNotice } from "./notices.js"
import { detached, sawTheSame } from "./serverState.js"
import { turnsOf } from "./Turn.js"
import { selectionOf, type View } from "./View.js"
import { sessionOf } from "./walk.js"

export interface History {
  readonly messages: ReadonlyArray<Message>
  /** The session's run before this one. It has no `reference` where that stands for another history than this. */
  readonly previous: (Pick<State, "manifest" | "reference"> & { readonly succeeded: boolean }) | undefined
  /** To be recorded, where this history leaves out something that the journal does not yet say it does. */
  readonly cut?: HistoryCut | undefined
  /** The session's view, where it omits turns that its summary does not cover. */
  readonly unsummarised?: View | undefined
  /** The context window that an overflow has shown. */
  readonly window?: number | undefined
}

const noHistory: History = { messages: [], previous: undefined }

const viewOf = (journal: Journal, { selection, runs, last, writes, summary }: Loaded, recorded: boolean): View => {
  // What was learnt about one model does not bind the next.
  const model = last?.model
  const applies = recorded || model === undefined || model === selection?.learnt?.model
  return {
    omittedRuns: selection?.omittedRuns ?? 0,
    lastOmitted: selection?.lastOmitted,
    summary,
    turns: turnsOf(runs, selection?.reduced ?? [], journal.env.limits.maxHistoryWrites),
    writes,
    unlistedWrites: selection?.unlistedWrites ?? 0,
    learnt: applies ? selection?.learnt : undefined
  }
}

const withNotice = (view: View, messages: Array<Message>): Array<Message> => {
  const { omittedRuns, summary, writes, unlistedWrites, turns } = view
  if (omittedRuns === 0) return messages
  const notice = omittedNotice(omittedRuns, summary?.summary, writes, unlistedWrites)
  const [first] = messages
  // Where the notice once stood alone, it stays so, and the prefix with it.
  if (first?.role !== "user" || turns[0]?.run.cut?.keptRuns === 0) return [...asTurn(notice), ...messages]
  return messages.with(0, { ...first, content: [notice, ...first.content] })
}

const asRecorded = <A>(value: A): A => JSON.parse(JSON.stringify(value))

const cutOf = ({ view, trial }: Choice, later: Selection): HistoryCut | undefined => {
  const selection = selectionOf(view)
  const refusedRuns = view.turns.filter((turn) => turn.refused).length
  const cutOffRuns = view.turns.filter((turn) => turn.cutOff).length
  if (view.omittedRuns + selection.reduced.length + refusedRuns + cutOffRuns === 0 && !view.learnt) return undefined
  const differs = !isDeepStrictEqual(asRecorded(selection), asRecorded(later))
  return asRecorded({ ...selection, refusedRuns, cutOffRuns, ...(differs && { later, trial: trial || undefined }) })
}

/**
 * What was said in the session before this run, cut to fit. Asked again after a call has overflowed, it gives a smaller
 * history, until none is left that could help.
 */
export const historyFrom = (journal: Journal, room: Room, loaded: Loaded): History => {
  if (sessionOf(journal) === undefined) return noHistory
  const recorded = lastCutIn(journal.events)
  const overflows = overflowsIn(journal.events)
  const found = viewOf(journal, loaded, recorded !== undefined)
  // A run keeps the history that it began with for as long as that is taken, so that a pause changes no prefix.
  const hasBegun =
    recorded !== undefined || journal.events.some(({ kind, data }) => kind === "model.started" && !data.nested)
  const session = forContext(journal, room, recorded ? found : forSession(journal, room, found))
  const current = hasBegun ? { view: session, trial: recorded?.trial } : forFirstPrompt(journal, room, session)
  const choice = (overflows > 0 && afterOverflow(journal, room, session, overflows)) || current
  const cut = cutOf(choice, recorded?.later ?? selectionOf(session))
  // What a tight budget leaves out of one run is not worth a summary.
  const { omittedRuns } = (room.context === undefined && recorded?.later) || session

  const { turns } = choice.view
  const isHeld = sawTheSame(selectionOf(choice.view), loaded.runs)
  const messages = turns.flatMap(({ run, messages }, place) => (isHeld(run, place) ? messages : messages.map(detached)))
  const { last } = loaded
  return {
    messages: withNotice(choice.view, messages),
    previous: last && {
      manifest: last.manifest,
      succeeded: last.ending === "succeeded",
      reference: turns.length > 0 && !last.replaced && isHeld(last, turns.length - 1) ? last.reference : undefined
    },
    cut: isDeepStrictEqual(cut, recorded) ? undefined : cut,
    unsummarised: omittedRuns > (session.summary?.covers.omittedRuns ?? 0) ? session : undefined,
    window: choice.view.learnt?.window
  }
}
