import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Redacted from "effect/Redacted"
import { Mcp } from "effect-harness/mcp"
import { expect, vi } from "vitest"
import { harness, resultOf, revisions, runCall, serverProgram, temporaryFolder } from "./support.js"

const node = (folder: string, ...args: Array<string>) =>
  Mcp.stdio({ command: process.execPath, args, env: { HOME: folder, TOKEN: Redacted.make("hunter2") } })

const isRunning = (pid: string) => {
  try {
    return process.kill(Number(pid), 0)
  } catch {
    return false
  }
}

it.scopedLive.each(revisions)(
  "%s: a server that dies in a write leaves it uncertain, starts again, and ends with the scope",
  (revision) =>
    Effect.gen(function* () {
      const folder = yield* temporaryFolder
      const log = join(folder, "calls")
      vi.stubEnv("PAYMENTS_KEY", "not for servers")
      const { tools, pids } = yield* Effect.scoped(
        Effect.gen(function* () {
          const tools = yield* Mcp.tools(node(folder, serverProgram, log, revision))
          const first = (yield* resultOf(tools, "pid")).output
          expect((yield* runCall(tools, "die")).pending).toMatchObject([{ kind: "uncertain_effect", tool: "die" }])
          const env = JSON.parse((yield* resultOf(tools, "env")).output)
          expect([env.TOKEN, env.PAYMENTS_KEY]).toEqual(["hunter2", undefined])
          const pids = [first, (yield* resultOf(tools, "pid")).output]
          expect(pids.map(isRunning)).toEqual([false, true])
          return { tools, pids }
        })
      )
      expect(pids.map(isRunning)).toEqual([false, false])
      expect((yield* resultOf(tools, "pid")).reason).toContain("its scope has closed")
      expect(readFileSync(log, "utf8")).toBe("pid\ndie\nenv\npid\n")
    }).pipe(Effect.provide(harness))
)

it.scopedLive("a server that cannot start says why, without its secrets", () =>
  Effect.gen(function* () {
    const folder = yield* temporaryFolder
    const failures = [
      [Mcp.stdio({ command: join(folder, "missing") }), /ENOENT/],
      [
        node(folder, "-e", "console.error('refused', process.env.TOKEN); process.exit(1)"),
        /It wrote: refused \[redacted\]$/
      ],
      // Only the end of its output is kept, and here the cut falls inside the secret.
      [node(folder, "-e", "console.error(process.env.TOKEN, '.'.repeat(593)); process.exit(1)"), /It wrote: \.+$/],
      [Mcp.http({ url: "not a url" }), /Invalid URL/]
    ]
    for (const [server, message] of failures) {
      const error = yield* Effect.flip(Mcp.tools(server))
      expect(error).toMatchObject({ reason: "connection", message: expect.stringMatching(message) })
    }
  })
)

it.scopedLive("a server that never answers times out, and one that is given up on is stopped", () =>
  Effect.gen(function* () {
    const folder = yield* temporaryFolder
    const silent = (file: string) =>
      node(folder, "-e", "fs.writeFileSync(process.argv[1], String(process.pid)); process.stdin.resume()", file)
    const error = yield* Effect.flip(Mcp.tools(silent(join(folder, "late")), { startTimeout: "50 millis" }))
    expect(error.message).toContain("no answer within 50ms")

    const file = join(folder, "pid")
    const starting = yield* Effect.fork(Mcp.tools(silent(file)))
    const pid = yield* Effect.promise(() => vi.waitUntil(() => existsSync(file) && readFileSync(file, "utf8"), 30_000))
    yield* Fiber.interrupt(starting)
    expect(isRunning(pid)).toBe(false)
  })
)

it.scopedLive.each(["ignores", "exits"])(
  "an older server that %s when asked for its revisions is still used",
  (habit) =>
    Effect.gen(function* () {
      const program = `readline.createInterface({ input: process.stdin }).on("line", (line) => {
      const { id, method } = JSON.parse(line)
      const result = {
        initialize: { protocolVersion: "2024-11-05", capabilities: { tools: {} }, serverInfo: { name: "old", version: "1" } },
        "tools/list": { tools: [{ name: "plain", inputSchema: { type: "object" } }] }
      }[method]
      if (result) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
      else if (id !== undefined && process.argv[1] === "exits") process.exit(1)
    })`
      const tools = yield* Mcp.tools(node(yield* temporaryFolder, "-e", program, habit), { startTimeout: "12 seconds" })
      expect(tools.map(({ name }) => name)).toEqual(["plain"])
    })
)
