import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { PassThrough, Writable } from "node:stream"
import { DatabaseSync } from "@photostructure/sqlite"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Agent, Policy, Tool } from "effect-harness"
import { FakeProvider, type Script } from "effect-harness/testing"
import { expect, onTestFinished } from "vitest"
import { main } from "../../src/cli/main.js"
import { folderForTest } from "../support/temporary.js"

export const pay = (cents: number, to = "ann") => ({ name: "pay", input: { to, cents } })

interface SceneOptions {
  readonly script?: Script
  readonly ask?: Partial<Policy.AskOptions>
  /** What the write does once it has paid. */
  readonly afterPaying?: Effect.Effect<unknown, unknown>
  /** More exports of the app, or other ones. */
  readonly app?: object
}

export interface Invocation {
  readonly env?: Record<string, string>
  readonly stdin?: string | Buffer
  /** A terminal, on which each of these is typed when a question appears. */
  readonly typed?: ReadonlyArray<string>
  readonly columns?: number
  readonly color?: boolean
  /** Every write to standard output fails with this code. */
  readonly outputFault?: string
}

const isQuestion = /(later:|told:|keep it:|You:|\[y\/N\]) $/

/** An app whose agent may pay up to $100 unasked, a database, and a way to run commands on them in this process. */
export const scene = ({ script = [{ calls: [pay(18_000)] }, "Paid."], ask, afterPaying, app }: SceneOptions = {}) => {
  const folder = folderForTest()
  const file = (name: string, content?: string) => {
    if (content !== undefined) writeFileSync(join(folder, name), content)
    return join(folder, name)
  }

  const paid: Array<number> = []
  const payTool = Tool.make("pay", {
    description: "Pay someone",
    input: Schema.Struct({ to: Schema.String, cents: Schema.Int }),
    effect: "write",
    describe: ({ to, cents }) => `Pay ${cents} cents to ${to}`,
    run: ({ cents }) =>
      Effect.suspend(() => {
        paid.push(cents)
        return afterPaying ?? Effect.succeed("sent")
      })
  })
  const clerk = Agent.make("clerk", {
    instructions: "Pay.",
    tools: [payTool],
    policy: {
      pay: ({ input }) =>
        input.cents > 10_000 ? Policy.ask({ reason: `a lot for ${input.to}`, ...ask }) : Policy.allow
    },
    requires: ["tools"]
  })
  const exports = { agents: [clerk], providers: { main: FakeProvider.layer(script) }, ...app }
  const settings = {
    HARNESS_APP: file("app.ts", ""),
    HARNESS_DB: file("runs.db"),
    HARNESS_TENANT: "acme",
    HARNESS_ACTOR: "sam"
  }

  const start = (args: string | ReadonlyArray<string>, invocation: Invocation = {}) => {
    const { env, typed, columns, color = false, outputFault } = invocation
    const seen = { stdout: "", stderr: "" }
    const answers = [...(typed ?? [])]
    const stdin = Object.assign(new PassThrough(), { isTTY: typed !== undefined })
    if (typed === undefined) stdin.end(invocation.stdin)
    const listeners = new Set<() => void>()
    const sink = (name: keyof typeof seen) => {
      const write: Writable["_write"] = (chunk, _, done) => {
        if (outputFault && name === "stdout") return done(Object.assign(new Error(outputFault), { code: outputFault }))
        seen[name] += chunk
        if (isQuestion.test(String(chunk))) {
          if (answers.length > 0) stdin.write(`${answers.shift()}\n`)
          else stdin.end()
        }
        for (const listener of listeners) listener()
        done()
      }
      return Object.assign(new Writable({ write }), { isTTY: stdin.isTTY, columns, hasColors: () => color })
    }
    const stop = Effect.unsafeMakeLatch(false)
    const done = main(typeof args === "string" ? args.split(" ") : args, {
      stdin,
      stdout: sink("stdout"),
      stderr: sink("stderr"),
      redactors: [],
      importModule: async () => exports,
      stopSignal: Effect.as(stop.await, "SIGINT" as const)
    }).pipe(
      Effect.map((code) => ({ code, ...seen })),
      Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries({ ...settings, ...env })))),
      Effect.runPromise
    )
    /** Waits until the output matches. */
    const shows = (pattern: RegExp) =>
      new Promise<string>((resolve, reject) => {
        const check = () => pattern.test(seen.stdout) && resolve(seen.stdout)
        listeners.add(check)
        check()
        done.then(() => reject(new Error(`It ended without ${pattern}:\n${seen.stdout}${seen.stderr}`)))
      })
    const interrupt = () => {
      stop.unsafeOpen()
      return done
    }
    return { done, shows, interrupt }
  }

  const cli = (...given: Parameters<typeof start>) => start(...given).done
  const json = async (line: string, invocation?: Invocation) =>
    JSON.parse((await cli(`${line} --json`, invocation)).stdout)
  /** Starts r1, and gives the id of what it then waits for. */
  const paused = async (): Promise<string> => (await json("run pay --id r1")).pending[0].id
  /** Starts a server for the rest of the test. */
  const serve = async (options: ReadonlyArray<string> = [], invocation?: Invocation) => {
    await cli(`keys create kim --can read --file ${file("keys.jsonl")}`)
    const server = start(["serve", "--port=0", `--keys=${file("keys.jsonl")}`, ...options], invocation)
    onTestFinished(async () => void (await server.interrupt()))
    await server.shows(/Serving/)
    return server
  }
  return { cli, start, serve, json, paused, paid, file, clerk, payTool }
}

export const withoutApp = { env: { HARNESS_APP: "" } }

export const jsonLines = (text: string) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))

/** Changes the amount in a run's journal, or in its row's copy of what waits. */
export const tamper = (filename: string, runId: string, column: "body" | "pending_entries" = "body") => {
  const db = new DatabaseSync(filename)
  const [table, id] = column === "body" ? ["entries", "run"] : ["runs", "id"]
  const run = `(SELECT id FROM effect_harness_runs WHERE run_id = '${runId}')`
  db.exec(`UPDATE effect_harness_${table} SET ${column} = replace(${column}, '18000', '180') WHERE ${id} = ${run}`)
  db.close()
}

export const journalKeys = (...ids: Array<string>) => ({
  env: { HARNESS_JOURNAL_KEYS: ids.map((id) => (id === "unkeyed" ? id : `${id}:${id}-0123456789abcdef`)).join() }
})

/** Matches a command whose answer was refused, for a reason that holds this text. */
export const refused = (text: string) => ({ code: 6, stderr: expect.stringContaining(text) })
