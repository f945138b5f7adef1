import { existsSync, readFileSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { describe, expect, it } from "@effect/vitest"
import * as Config from "effect/Config"
import * as Layer from "effect/Layer"
import { Agent } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { root } from "../../src/cli/commands/index.js"
import { ExitCode } from "../../src/cli/exit.js"
import type { Entry, Leaf } from "../../src/cli/parse/define.js"
import { scene } from "./support.js"

const oneLine = (code: number, text: string) => ({
  code,
  stdout: "",
  stderr: expect.toSatisfy((line: string) => /^error: [^\n]+\n$/.test(line) && line.includes(text))
})

const leavesOf = (entry: Entry, path: Array<string>): Array<[string, Leaf]> =>
  "commands" in entry
    ? entry.commands.flatMap((command) => leavesOf(command, [...path, command.name]))
    : [[path.join(" "), entry]]

describe("a wrong command line", () => {
  it.each([
    ["aprove r1", 'no command "aprove"'],
    ["audit wipe", "show, verify, export"],
    ["--json runs", "Options go after the command"],
    ["run", "Missing argument <task>"],
    ["run --jsno", "run has no option --jsno"],
    ["run two words", 'Unexpected argument "words"'],
    ["run x --wizard", "no option --wizard"],
    ["run x --tenant", "--tenant needs a value"],
    ["run x --tenant --json", "--tenant needs a value"],
    ["audit remove --session= --yes", "--session needs a value"],
    ["run x --id a --id b", "--id is given twice"],
    ["run x --json=no", "--json takes no value"],
    ["run x --max-cost -1", '--max-cost takes an amount such as 0.50, not "-1"'],
    ["run x --max-steps 1.5", "--max-steps takes a whole number"],
    ["run x --max-duration 90", "--max-duration takes a time"],
    ["run x --label ticket", "--label takes a key and a value"],
    ["run x --agent clark", "one of: clerk"],
    ["run -", "The task is empty"],
    ["runs --status done", "one of running, waiting_for_approval"]
  ])("%s is refused in one line, and makes no database", async (line, text) => {
    const { cli, file } = scene()
    expect(await cli(line)).toEqual(oneLine(2, text))
    expect(existsSync(file("runs.db"))).toBe(false)
  })

  it("takes options before or after arguments, and odd ids as they are", async () => {
    const { cli } = scene({ script: ["Done."] })
    for (const id of ["1", "no", "-x", "--help", "show"]) {
      expect((await cli(["run", ...(id === "--help" ? [] : [`--id=${id}`]), "--json", "--", id])).code).toBe(0)
    }
    for (const line of ["show --json 1", "show --full no --json", "show --json -- -x", "audit show show --json"]) {
      expect(await cli(line)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\{/) })
    }
  })
})

describe("a wrong setup", () => {
  it("is named, with its remedy", async () => {
    const { cli, file } = scene()
    expect(await cli("runs", { env: { HARNESS_TENANT: "" } })).toEqual(oneLine(2, "set HARNESS_TENANT"))
    expect(await cli("run x", { env: { HARNESS_APP: "" } })).toEqual(oneLine(2, "--app demo"))
    expect(await cli(`run x --app ${file("no.ts")}`)).toEqual(oneLine(9, "There is no file"))
    expect(await cli("pending")).toEqual(oneLine(9, "There is no database at"))
    expect(await cli(`runs --db ${file("notes.txt", "Not SQLite. ".repeat(99))}`)).toEqual(oneLine(9, "--db"))
    expect(await cli("run -", { stdin: Buffer.from([0xff]) })).toEqual(oneLine(2, "standard input"))
    expect(await cli("run x --provider gpt")).toEqual(oneLine(2, "It has: main"))
    expect(await cli("runs", { env: { HARNESS_JOURNAL_KEYS: "k" } })).toEqual(oneLine(9, "HARNESS_JOURNAL_KEYS"))
  })

  it.each([
    [{ agents: [] }, 9, "must export `agents`"],
    [{ agents: ["a", "b"].map((name) => Agent.make(name, { instructions: "" })) }, 2, "one of: a, b"],
    [{ providers: { live: Layer.effectDiscard(Config.string("SOME_KEY")) } }, 9, "SOME_KEY"],
    [{ services: Layer.fail(new Error("no\nbank")) }, 9, "no bank"],
    [{ harness: { limits: { lease: 0 } } }, 9, "limits.lease"]
  ])("in the app is named too: %#", async (app, code, text) => {
    expect(await scene({ app }).cli("run x")).toEqual(oneLine(code, text))
  })

  it("never shows the password of a database URL", async () => {
    const server = createServer((socket) => socket.destroy())
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve))
    const place = `127.0.0.1:${(server.address() as AddressInfo).port}/db`
    const url = `postgres://me:hunter2@${place}`
    const { cli } = scene()
    const results = await Promise.all(
      [
        ["runs", "--db", url],
        ["runs", "--db", `postgres://me:hun/ter2@${place}`],
        ["run", "x", "--db", `postgress://me:hunter2@${place}`],
        ["run", "x", "--db", "host=db password=hunter2"],
        ["runs", `--database=${url}`],
        ["runs", "--limit", url],
        ["runs", "--app", url],
        ["runs", url],
        [url]
      ].map((args) => cli(args))
    ).finally(() => server.close())
    for (const { code, stdout, stderr } of results) {
      expect([2, 9]).toContain(code)
      expect(stdout + stderr).not.toContain("ter2")
    }
  })
})

it("uses the app's store unless a database is named", async () => {
  const filename = scene().file("own.db")
  const { cli, json } = scene({ script: ["Done."], app: { store: SqliteStore.layer({ filename }) } })
  await cli("run x --id own", { env: { HARNESS_DB: "" } })
  await cli("run x --id named")
  expect((await json(`runs --db ${filename}`)).runs).toMatchObject([{ runId: "own" }])
})

it("colours only where the terminal allows it", async () => {
  const { cli } = scene()
  expect((await cli("run x", { color: true })).stdout).toContain("\x1b[33mApproval needed\x1b[0m")
  expect((await cli("run x --json", { color: true })).stdout).not.toContain("\x1b")
  expect((await cli("run x")).stdout).not.toContain("\x1b")
})

describe("help", () => {
  const manual = readFileSync(new URL("../../docs/cli.md", import.meta.url), "utf8")

  it.each(leavesOf(root, []))("for %s fits 100 columns, and the manual names the command", async (path) => {
    const { code, stdout } = await scene().cli(`${path} x -h`)
    expect([code, stdout]).toEqual([0, expect.stringContaining(`Usage: effect-harness ${path}`)])
    expect(stdout.split("\n").filter((line) => line.length > 100)).toEqual([])
    expect(manual).toMatch(new RegExp(`(\`|effect-harness )${path.split(" ")[0]}\\b`))
  })

  it("is there with no command, and the manual has each exit code", async () => {
    const { cli } = scene()
    expect(await cli([])).toMatchObject({ code: 0, stdout: expect.stringContaining("Commands:") })
    expect((await cli("help audit verify")).stdout).toContain("--head")
    expect((await cli("--version")).stdout).toMatch(/^\d+\.\d+\.\d+\n$/)
    expect(Object.values(ExitCode).filter((code) => !new RegExp(` ${code}[:,] `).test(manual))).toEqual([])
  })
})
