import type { AgentEvent } from "../../../contract/AgentEvent.js"
import { clip } from "../../../contract/describe.js"
import { exact } from "../../../display/characters.js"
import { describeEvent } from "../../../display/events.js"
import { placeOf } from "../../../lifecycle/ids.js"

const MAX_LINE_LENGTH = 240

interface Line {
  readonly label: string
  readonly text: string
  readonly callId?: string | undefined
}

const linesOf = (event: AgentEvent): Array<Line> => {
  const { label, text, routine } = describeEvent(event)
  const isWanted = !routine || (event.kind === "policy.decided" && event.data.verdict !== "ask")
  return isWanted ? [{ label, text, callId: "callId" in event.data ? event.data.callId : undefined }] : []
}

const clockFace = (millis: number): string =>
  Math.floor(millis / 3_600_000) + new Date(millis).toISOString().slice(13, 19)

const written = (at: number, { label, text, callId }: Line): string => {
  const call = callId === undefined ? "" : `#${placeOf(callId)}`
  return `${clockFace(at)} ${call.padStart(3)} ${label.padEnd(9)} ${exact(clip(text, MAX_LINE_LENGTH))}`.trimEnd()
}

/** The journal's events, in lower case, among what the journal cannot know, in capitals. Few are ever read. */
export class Timeline {
  readonly #entries: Array<readonly [number, Line | AgentEvent]> = []
  readonly #start: number

  constructor(readonly time: { readonly now: number }) {
    this.#start = time.now
  }

  note(label: string, text: string, callId?: string): void {
    this.add({ label, text, callId })
  }

  add(entry: Line | AgentEvent): void {
    this.#entries.push([this.time.now - this.#start, entry])
  }

  toString(): string {
    return this.#entries
      .flatMap(([at, entry]) => ("kind" in entry ? linesOf(entry) : [entry]).map((line) => written(at, line)))
      .join("\n")
  }
}
