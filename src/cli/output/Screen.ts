import type { Writable } from "node:stream"
import * as Effect from "effect/Effect"
import { exact, readable } from "../../display/characters.js"
import { aligned } from "../../display/table.js"
import { Column } from "./Column.js"

export interface Sink extends Writable {
  readonly isTTY?: boolean | undefined
  readonly columns?: number | undefined
  /** Node's own reading of NO_COLOR, FORCE_COLOR and TERM. Only a terminal has it. */
  readonly hasColors?: (() => boolean) | undefined
}

const styles = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 }
export type Style = keyof typeof styles

/** What stands left of the bar. It is always the command line's own text. */
export interface Label {
  readonly text: string
  readonly style?: Style | undefined
  readonly time?: string | undefined
}

const LABEL_WIDTH = 9
const NARROWEST_COLUMN = 8

/** The one way to an output stream. Every method but `verbatim` escapes what it is given. */
export class Screen {
  readonly #sink: Sink
  readonly #broken = Effect.unsafeMakeLatch(false)
  readonly color: boolean
  /** Why nothing more can be written, once that is so. */
  failure: NodeJS.ErrnoException | undefined

  constructor(sink: Sink) {
    this.#sink = sink
    this.color = sink.hasColors?.() ?? false
    sink.on("error", (error) => this.#fail(error))
  }

  get isTerminal(): boolean {
    return this.#sink.isTTY === true
  }

  /** Completes when nobody is reading any more. */
  get broken(): Effect.Effect<void> {
    return this.#broken.await
  }

  /** Waits until all that was written has been taken. */
  get flush(): Effect.Effect<void> {
    return Effect.async((resume) => {
      if (this.failure) return resume(Effect.void)
      this.#sink.write("", (error) => resume(Effect.sync(() => this.#fail(error))))
    })
  }

  #fail(error: Error | null | undefined): void {
    if (!error) return
    this.failure ??= error
    this.#broken.unsafeOpen()
  }

  #paint(text: string, style: Style | undefined): string {
    return this.color && style ? `\x1b[${styles[style]}m${text}\x1b[0m` : text
  }

  #column(given: Label | string, escapeText: (text: string) => string): Column {
    const { text, style, time }: Label = typeof given === "string" ? { text: given, style: "dim" } : given
    const lead = time === undefined ? "  " : `  ${time}  `
    const indent = " ".repeat(lead.length + LABEL_WIDTH)
    const bar = (shape: string) => ` ${this.#paint(shape, "dim")} `
    const first = `${this.#paint(lead, time ? "dim" : undefined)}${this.#paint(text.padEnd(LABEL_WIDTH), style)}`
    return new Column((laid) => this.verbatim(laid), {
      margins: { first: first + bar("│"), broken: indent + bar("│"), wrapped: indent + bar("┆") },
      width: Math.max((this.#sink.columns || Number.POSITIVE_INFINITY) - indent.length - 4, NARROWEST_COLUMN),
      escape: escapeText
    })
  }

  /** For text that is already safe. */
  verbatim(text: string): void {
    if (text !== "" && this.failure === undefined) this.#sink.write(text)
  }

  /** A line of the command line's own. What a model or a tool wrote goes in a row instead. */
  line(text = "", style?: Style): void {
    this.verbatim(`${this.#paint(exact(text), text ? style : undefined)}\n`)
  }

  /** A row whose text is still arriving. */
  open(label: Label | string): Column {
    return this.#column(label, readable)
  }

  /** Prose, with its line breaks. */
  row(label: Label | string, text: string): void {
    this.open(label).end(text)
  }

  /** Lines in which every character counts. A line break inside one is shown as an escape. */
  exactRow(label: Label | string, ...lines: ReadonlyArray<string>): void {
    this.#column(label, (text) => text).end(lines.map(exact).join("\n"))
  }

  jsonRow(label: Label | string, value: unknown): void {
    this.#column(label, exact).end(JSON.stringify(value, null, 2))
  }

  /** The first row is the heading. */
  table(rows: ReadonlyArray<ReadonlyArray<string>>): void {
    const cells = rows.map((row) => row.map(exact))
    for (const [index, line] of aligned(cells, "  ").entries()) this.line(line, index === 0 ? "bold" : undefined)
  }

  /** One value on one line. */
  json(value: unknown): void {
    this.line(JSON.stringify(value))
  }
}
