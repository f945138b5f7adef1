import * as Effect from "effect/Effect"
import { shellWord } from "../output/shellWord.js"
import { setting } from "./settings.js"
import { isPostgresUrl } from "./store.js"

export interface StoreOptions {
  readonly tenant?: string | undefined
  readonly app?: string | undefined
  readonly db?: string | undefined
}

/** A command to paste. `options` is the command line's own text, and is not quoted. */
export type Suggest = (command: string, args: ReadonlyArray<string>, options?: string) => string

const needsApp = ["run", "resume", "recover", "retry", "serve"]

/** Suggestions repeat the options that lead to the same runs, except for a URL, which may hold a password. */
export const suggester: (given: StoreOptions) => Effect.Effect<Suggest> = Effect.fnUntraced(function* (given) {
  const { tenant, app, db } = given
  const program = (yield* setting(undefined, "npm_command")) === "exec" ? "npx effect-harness" : "effect-harness"
  const hasApp = (yield* setting(app, "HARNESS_APP")) !== undefined
  const carried = [
    tenant && `--tenant ${shellWord(tenant)}`,
    app && `--app ${shellWord(app)}`,
    db && `--db ${isPostgresUrl(db) ? "URL" : shellWord(db)}`
  ]
  return (command, args, options) => {
    const flags = [...carried, !hasApp && needsApp.includes(command) && "--app FILE", options]
    const words = args.map(shellWord)
    const rest = args.some((arg) => arg.startsWith("-")) ? [...flags, "--", ...words] : [...words, ...flags]
    return [program, command, ...rest].filter(Boolean).join(" ")
  }
})
