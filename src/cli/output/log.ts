import { Writable } from "node:stream"
import { type Redactor, redactText } from "../../trust/redaction.js"
import { Screen, type Sink } from "./Screen.js"

/** A stream for `console` to write to, which shows each message as a row. */
export const logTo = (sink: Sink, redactors: ReadonlyArray<Redactor>): Writable => {
  const screen = new Screen(sink)
  return new Writable({
    decodeStrings: false,
    write: (message, _, done) => {
      screen.row("log", redactText(redactors, String(message)))
      done()
    }
  })
}
