import { clip } from "../../contract/describe.js"
import { describeEvent, describeRetry, type Tone } from "../../display/events.js"
import type { AgentEvent, Delta, OutputPart } from "../../index.js"
import type { Column } from "./Column.js"
import type { Label, Screen, Style } from "./Screen.js"

export interface Options {
  readonly times?: boolean | undefined
  /** Leaves out a summary's response, which has a row of its own, and a nested agent's, which has been streamed. */
  readonly live?: boolean | undefined
  /** Cuts nothing short. */
  readonly full?: boolean | undefined
}

const LONGEST_ENTRY = 300

const styles: Readonly<Record<Tone, Style>> = { plain: "dim", info: "cyan", good: "green", warn: "yellow", bad: "red" }

/** The task and the model's words are shown as prose, and where the run stands follows the timeline. */
const shownElsewhere: ReadonlySet<AgentEvent["kind"]> = new Set([
  "run.started",
  "model.completed",
  "run.paused",
  "run.completed",
  "run.failed"
])

const speakers = { text: "model", reasoning: "thinking", refusal: "refusal" } as const

/** Shows a run's events as rows, with the model's words as they arrive. */
export class Timeline {
  readonly #screen: Screen
  readonly #options: Options
  readonly #nestedSteps = new Set<number>()
  #day: string | undefined
  #arriving: { readonly kind: Delta["kind"]; readonly column: Column } | undefined
  /** What has come as deltas since the last model call ended. */
  #streamed = { text: "", reasoning: "", refusal: "" }
  /** The model's last words, which a run's output often repeats. */
  lastText: string | undefined

  constructor(screen: Screen, options: Options = {}) {
    this.#screen = screen
    this.#options = options
  }

  add(event: AgentEvent | Delta): void {
    if ("sequence" in event) this.#addEvent(event)
    else this.#addDelta(event)
  }

  /** Ends a line that deltas left open. */
  end(): void {
    this.#arriving?.column.end()
    this.#arriving = undefined
  }

  #addDelta({ kind, text }: Delta): void {
    const type = kind === "text.delta" ? "text" : "reasoning"
    if (this.#arriving?.kind !== kind) this.end()
    this.#arriving ??= { kind, column: this.#screen.open(speakers[type]) }
    this.#arriving.column.add(text)
    this.#streamed[type] += text
  }

  #addEvent(event: AgentEvent): void {
    this.end()
    if (event.kind === "run.started") {
      const { request, continues } = event.data
      this.#screen.row(this.#label(event, "task", "bold"), request.task)
      if (continues) this.#screen.exactRow(this.#label(event, "retry", "dim"), describeRetry(continues))
    }
    if (event.kind === "model.started" && event.data.nested && this.#options.live)
      this.#nestedSteps.add(event.data.step)
    if (event.kind === "model.completed" && !this.#nestedSteps.delete(event.data.step))
      this.#addResponse(event, event.data.output)
    if (event.kind.startsWith("model.")) this.#streamed = { text: "", reasoning: "", refusal: "" }
    if (shownElsewhere.has(event.kind)) return
    const { label, tone, text, routine } = describeEvent(event)
    if (routine) return
    this.#screen.exactRow(
      this.#label(event, label, styles[tone]),
      this.#options.full ? text : clip(text, LONGEST_ENTRY)
    )
  }

  /** Deltas can be lost, so the recorded response is shown unless they were all of it. */
  #addResponse(event: AgentEvent, parts: ReadonlyArray<OutputPart>): void {
    for (const type of ["reasoning", "text", "refusal"] as const) {
      const text = parts.map((part) => (part.type === type ? part.text : "")).join("")
      if (type === "text") this.lastText = text
      if (text !== "" && text !== this.#streamed[type])
        this.#screen.row(this.#label(event, speakers[type], "dim"), text)
    }
  }

  /** Prints the date first, when it is a new one. */
  #label({ occurredAt }: AgentEvent, text: string, style: Style): Label {
    if (!this.#options.times) return { text, style }
    const day = occurredAt.slice(0, 10)
    if (day !== this.#day) this.#screen.line(`  ${day} UTC`, "dim")
    this.#day = day
    return { text, style, time: occurredAt.slice(11, 19) }
  }
}
