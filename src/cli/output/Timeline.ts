import { clip } from "../../contract/describe.js"
import type { AgentEvent, Delta, OutputPart } from "../../index.js"
import type { Column } from "./Column.js"
import type { Label, Screen, Style } from "./Screen.js"
import { capNames, describeResult, withReason } from "./wording.js"

export interface Options {
  readonly times?: boolean | undefined
  /** Cuts nothing short. */
  readonly full?: boolean | undefined
}

type Entry = readonly [label: string, style: Style, text: string]

const LONGEST_ENTRY = 300

/** The events that take one line each. */
const entryOf = ({ kind, data }: AgentEvent): Entry | undefined => {
  switch (kind) {
    case "run.resumed":
      return ["resumed", "dim", `by ${data.actorId}`]
    case "run.recovered":
      return ["recovered", "yellow", `by ${data.actorId}${data.forced ? ", by force" : ""}`]
    case "run.migrated": {
      const dropped = data.dropped.map(({ what, count }) => `${count} × ${what}`).join(", ")
      const left = dropped && `, leaving behind ${dropped}`
      return ["migrated", "yellow", `from ${data.from} to ${data.manifest.provider}${left}`]
    }
    case "model.failed":
      return ["error", "red", `the model call failed (${data.error.reason}): ${data.error.message}`]
    case "model.deferred":
      return ["deferred", "yellow", "the model's answer will come later"]
    case "tool.proposed":
      return ["call", "cyan", `${data.tool} ${JSON.stringify(data.input)}`]
    case "approval.requested":
      return ["asks", "yellow", `${data.tool} needs approval: ${data.reason}`]
    case "approval.decided": {
      const text = withReason(`${data.tool} by ${data.actorId}`, data.reason)
      return data.verdict === "approve" ? ["approved", "green", text] : ["rejected", "red", text]
    }
    case "approval.voided":
      return ["voided", "yellow", `${data.tool}: ${data.cause === "expired" ? "it expired" : "the tool has changed"}`]
    case "tool.started":
      return data.effect === "read" ? undefined : ["running", "dim", data.tool]
    case "tool.completed":
      return data.result.status === "completed"
        ? ["result", "green", `${data.tool} ${describeResult(data.result)}`]
        : [data.result.status, "red", `${data.tool}: ${data.result.reason}`]
    case "tool.uncertain":
      return ["uncertain", "yellow", `${data.tool} may or may not have taken effect: ${data.reason}`]
    case "effect.settled": {
      const text = `${data.tool} as "${data.resolution}" by ${data.actorId ?? "its own check"}`
      return ["settled", "green", withReason(text, data.reason)]
    }
    case "output.rejected":
      return ["invalid", "red", `the answer was sent back: ${data.reason}`]
    case "cancel.requested":
      return ["cancel", "yellow", withReason(`requested by ${data.actorId ?? "the host"}`, data.reason)]
    case "run.cancelled":
      return ["cancelled", "yellow", `by ${data.actorId ?? "the host"}`]
    case "run.limited":
      return ["limited", "yellow", `the budget for ${capNames[data.stopReason]} is spent`]
    default:
      return undefined
  }
}

const speakers = { text: "model", reasoning: "thinking", refusal: "refusal" } as const

/** Shows a run's events as rows, with the model's words as they arrive. */
export class Timeline {
  readonly #screen: Screen
  readonly #options: Options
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
    if (event.kind === "run.started") this.#screen.row(this.#label(event, "task", "bold"), event.data.request.task)
    if (event.kind === "model.completed") this.#addResponse(event, event.data.output)
    if (event.kind.startsWith("model.")) this.#streamed = { text: "", reasoning: "", refusal: "" }
    const entry = entryOf(event)
    if (entry === undefined) return
    const [label, style, text] = entry
    this.#screen.exactRow(this.#label(event, label, style), this.#options.full ? text : clip(text, LONGEST_ENTRY))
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
