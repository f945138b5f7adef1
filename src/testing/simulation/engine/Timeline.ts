import type { AgentEvent } from "../../../contract/AgentEvent.js"
import { clip } from "../../../contract/describe.js"
import { exact } from "../../../display/characters.js"
import { describeEvent } from "../../../display/events.js"

const MAX_LINE_LENGTH = 240

interface Line {
  readonly label: string
  readonly text: string
}

const linesOf = (event: AgentEvent): Array<Line> => {
  if (event.kind === "run.started" && event.data.continues)
    return [{ label: "retried", text: `by ${event.data.continues.actorId}, in a new run` }]
  const { label, text, routine } = describeEvent(event)
  const isWanted =
    !routine || event.kind === "message.delivered" || (event.kind === "policy.decided" && event.data.verdict !== "ask")
  return isWanted ? [{ label, text }] : []
}

const clockFace = (millis: number): string =>
  Math.floor(millis / 3_600_000) + new Date(millis).toISOString().slice(13, 19)

const written = (at: number, call: string, { label, text }: Line): string =>
  `${clockFace(at)} ${call} ${label.padEnd(9)} ${exact(clip(text, MAX_LINE_LENGTH))}`.trimEnd()

/** The journal's events, in lower case, among what the journal cannot know, in capitals. Few are ever read. */
export class Timeline {
  readonly #entries: Array<readonly [at: number, entry: Line | AgentEvent, call: string]> = []
  readonly #start: number

  constructor(readonly time: { readonly now: number }) {
    this.#start = time.now
  }

  note(label: string, text: string, call = ""): void {
    this.add({ label, text }, call)
  }

  add(entry: Line | AgentEvent, call: string): void {
    this.#entries.push([this.time.now - this.#start, entry, call])
  }

  toString(): string {
    const width = this.#entries.reduce((most, [, , call]) => Math.max(most, call.length + 1), 3)
    return this.#entries
      .flatMap(([at, entry, call]) =>
        ("kind" in entry ? linesOf(entry) : [entry]).map((line) =>
          written(at, (call && `#${call}`).padStart(width), line)
        )
      )
      .join("\n")
  }
}
