import type { Json, JsonObject } from "../contract/Json.js"
import type { Delta } from "../contract/Message.js"
import type { ModelContext } from "../contract/ModelAdapter.js"
import { type AnswerSize, sizeOf } from "./AnswerSize.js"
import { modelError, ServerFault } from "./errors.js"
import { asObject } from "./fields.js"
import { holdingThinking } from "./unopenedThinking.js"
import type { Assembler, EmitDelta, WireFormat } from "./WireFormat.js"

/** One answer as it arrives: a whole body, or the events of a stream. */
export class Reply {
  /** The events so far, when they are being kept. */
  readonly events: Array<JsonObject> | undefined
  private readonly assembler: Assembler
  private readonly holding: ReturnType<typeof holdingThinking> | undefined
  private whole: JsonObject | undefined
  private deltas: Array<Delta> = []
  private hasSpoken = false
  private sawDoneMarker = false

  constructor(
    format: WireFormat<never>,
    private readonly onDeltas: ModelContext["onDeltas"],
    readonly size: AnswerSize,
    keepEvents: boolean,
    opensWithThinking = false
  ) {
    this.events = keepEvents ? [] : undefined
    const emit: EmitDelta = (kind, text) => {
      if (onDeltas !== undefined && text !== "") this.deltas.push({ kind, text })
    }
    this.holding = opensWithThinking ? holdingThinking(emit) : undefined
    this.assembler = format.assemble(this.holding?.emit ?? emit)
  }

  get closed(): boolean {
    return this.sawDoneMarker || this.assembler.progress() === "closed"
  }

  close(): void {
    this.sawDoneMarker = true
  }

  takeBody(body: Json | undefined): void {
    this.whole = asObject(body)
    if (this.whole === undefined) {
      if (Array.isArray(body) && asObject(body[0])?.error) throw new ServerFault(body)
      throw modelError("invalid_response", "The response is not a JSON object")
    }
    if (isError(this.whole)) throw new ServerFault(body)
  }

  takeEvent(data: Json | undefined): void {
    const event = asObject(data)
    if (event === undefined || this.closed) {
      this.size.skip(sizeOf(data))
      return
    }
    this.events?.push(event)
    // An error can share its event with the usage, so the assembler sees it first.
    const kept = this.assembler.push(event)
    if (isError(event)) throw new ServerFault(event)
    if (this.events) this.size.keep(sizeOf(event))
    else if (kept === undefined) this.size.skip(sizeOf(event))
    else this.size.keep(kept)
  }

  /** Hands over the deltas of the events taken since the last flush, as one batch. After the first, an empty one shows life. */
  flush(): void {
    this.hasSpoken ||= this.deltas.length > 0
    if (!this.hasSpoken) return
    const batch = this.deltas
    this.deltas = []
    this.onDeltas?.(batch)
  }

  /** What has arrived, complete or not. */
  partialBody(): JsonObject {
    return this.whole ?? this.assembler.body()
  }

  body(): JsonObject {
    if (this.whole === undefined && this.assembler.progress() === "open") {
      throw modelError("truncated", "The stream ended before the model had finished")
    }
    this.holding?.release()
    this.flush()
    return this.partialBody()
  }
}

const isError = (body: JsonObject): boolean => Boolean(body.error) || body.type === "error" || body.object === "error"
