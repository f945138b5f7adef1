#!/usr/bin/env node
import { Console } from "node:console"
import * as Effect from "effect/Effect"
import { MAX_TIMER_MILLIS } from "../contract/timers.js"
import { exact } from "../display/characters.js"
import { type Redactor, redactText } from "../trust/redaction.js"
import { ExitCode, explain } from "./exit.js"
import { main } from "./main.js"
import { logTo } from "./output/log.js"
import { importModule } from "./setup/importModule.js"

// Under npx one Ctrl-C arrives twice, from the terminal and from npm. Only a later one means "do not wait".
const ECHO_MILLIS = 1_000

const stopSignal = new Promise<NodeJS.Signals>((resolve) => {
  let firstAt: number | undefined
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => {
      firstAt ??= performance.now()
      if (signal === "SIGINT" && performance.now() - firstAt > ECHO_MILLIS) process.exit(130)
      resolve(signal)
    })
  }
})

const { stdin, stdout, stderr } = process
const redactors: Array<Redactor> = []

// What an app logs may quote a model, and must stay out of the JSON on standard output.
Object.assign(console, new Console(logTo(stderr, redactors)))

// Node would print an app's stray error unescaped, and exit with the code that means a failed run.
process.on("uncaughtException", (error) => {
  stderr.write(`error: Nothing handled this: ${exact(redactText(redactors, explain(error).message))}\n`)
  process.exit(ExitCode.unexpected)
})

// Node would exit while a command only waits.
setInterval(() => {}, MAX_TIMER_MILLIS)

const code = await Effect.runPromise(
  main(process.argv.slice(2), {
    stdin,
    stdout,
    stderr,
    importModule,
    redactors,
    stopSignal: Effect.promise(() => stopSignal)
  })
)
// The output is flushed and every Layer closed. A handle that the app left open must not keep the process.
process.exit(code)
