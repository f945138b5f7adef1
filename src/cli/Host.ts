import type { Readable } from "node:stream"
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { Redactor } from "../trust/redaction.js"
import type { Screen, Sink } from "./output/Screen.js"

export interface Source extends Readable {
  readonly isTTY?: boolean | undefined
  readonly setRawMode?: ((raw: boolean) => unknown) | undefined
}

/** What the command line takes from its process. Settings come through `Config`. */
export interface Process {
  readonly stdin: Source
  readonly stdout: Sink
  readonly stderr: Sink
  readonly importModule: (path: string) => Promise<unknown>
  /** Completes when the process is asked to stop. */
  readonly stopSignal: Effect.Effect<NodeJS.Signals>
  /** For logs and errors. The app's are added once it is loaded. */
  readonly redactors: Array<Redactor>
}

export interface Service extends Pick<Process, "stdin" | "importModule" | "stopSignal" | "redactors"> {
  readonly out: Screen
  readonly err: Screen
  /** Whether a person can see a question and answer it. */
  readonly interactive: boolean
  readonly memoMap: Layer.MemoMap
}

export class Host extends Context.Tag("effect-harness/cli/Host")<Host, Service>() {}
