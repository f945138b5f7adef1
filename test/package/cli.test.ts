import { spawn } from "node:child_process"
import { cpSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import { afterAll, describe, expect, it } from "@effect/vitest"
import { inject, onTestFinished } from "vitest"
import { startPostgres } from "../support/postgres.js"
import { story } from "../support-ops/runDemo.js"
import { env, root, workspace } from "./workspace.js"

const { installed } = inject("published")
const bin = join(installed, "node_modules/.bin/effect-harness")

afterAll(() => rm(workspace, { recursive: true }))

/** A folder of the installed project, whose package.json has no "type". */
const newFolder = () => {
  const cwd = mkdtempSync(join(installed, "cli-"))
  writeFileSync(join(cwd, "package.json"), "{}")
  cpSync(new URL("cliApp.ts", import.meta.url), join(cwd, "pay.ts"))
  writeFileSync(join(cwd, "app.ts"), 'export { agents, providers } from "./pay.js"\n')
  return cwd
}

const start = (cwd: string, [command = "", ...args]: Array<string>, settings: Record<string, string> = {}) => {
  const child = spawn(command, args, { cwd, env: { ...env, HARNESS_TENANT: "acme", ...settings } })
  onTestFinished(() => void child.kill())
  const seen = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => (seen[name] += text))
  }
  const done = new Promise<typeof seen & { code: number | null }>((resolve, reject) =>
    child.once("error", reject).once("close", (code) => resolve({ code, ...seen }))
  )
  const shows = (text: string) =>
    new Promise<string>((resolve, reject) => {
      const check = () => seen.stdout.includes(text) && resolve(seen.stdout)
      child.stdout.on("data", check)
      check()
      done.then(() => reject(new Error(`It ended without "${text}":\n${seen.stdout}${seen.stderr}`)))
    })
  return { child, done, shows }
}

describe("the installed command line", () => {
  it("plays the demo through npx", async () => {
    const result = await start(installed, ["npx", "--no", "--offline", "effect-harness", "demo"]).done
    expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(story) })
    expect(result.stdout).toContain("npx effect-harness run 'Refund $180 on order 1042'")
  })

  it("runs, lists, approves and resumes SupportOps in separate processes, and refunds once", async () => {
    const cwd = newFolder()
    const cli = (...args: Array<string>) => start(cwd, [bin, ...args]).done
    const ticket = "Refund $180 on order 1042"
    expect(await cli("run", ticket, "--app", "demo", "--actor", "sam")).toMatchObject({ code: 3, stderr: "" })
    const [{ runId, id, input }] = JSON.parse((await cli("pending", "--json")).stdout)
    expect(input).toEqual({ orderId: "1042", cents: 18_000 })
    expect((await cli("approve", runId, id, "--actor", "kim")).code).toBe(0)
    const resumed = await cli("resume", runId, "--app", "demo")
    expect(resumed).toMatchObject({ code: 0, stdout: expect.stringContaining('"refundedCents": 18000') })
    expect((await cli("run", "How is order 1042?", "--app", "demo")).stdout).toContain("$180.00 refunded")
  })

  it("shares its library with a TypeScript app, and finishes on PostgreSQL though nobody reads", async () => {
    const postgres = await startPostgres()
    onTestFinished(postgres.stop)
    const settings = { HARNESS_DB: await postgres.createDatabase() }
    const cwd = newFolder()
    const unread = start(cwd, [bin, "run", "overdraw", "--id", "r1", "--app", "app.ts"], settings)
    unread.child.stdout.destroy()
    expect(await unread.done).toMatchObject({ code: 0, stderr: "" })
    expect((await start(cwd, [bin, "show", "r1"], settings).done).stdout).toContain("The payment: failed")
  })

  it("says in one line that an app does not load, and runs one that uses another copy", async () => {
    const cwd = newFolder()
    writeFileSync(join(cwd, "broken.js"), "export const agents = [\n")
    const broken = await start(cwd, [bin, "capabilities", "--app", "broken.js"]).done
    expect(broken).toMatchObject({
      code: 9,
      stderr: expect.stringMatching(/^error: The app broken.js could not .*\n$/)
    })

    writeFileSync(join(cwd, "stray.mjs"), 'Promise.reject(new Error("\\x1b[2J"))\nawait new Promise(() => {})\n')
    expect(await start(cwd, [bin, "capabilities", "--app", "stray.mjs"]).done).toMatchObject({
      code: 70,
      stderr: "error: Nothing handled this: \\u001b[2J\n"
    })

    mkdirSync(join(cwd, "node_modules"))
    symlinkSync(root, join(cwd, "node_modules/effect-harness"), "junction")
    const foreign = await start(cwd, [bin, "run", "overdraw", "--app", "app.ts"]).done
    expect(foreign).toMatchObject({ code: 0, stdout: expect.stringContaining("The payment: failed") })
  })

  // The cluster's engine is built into the package, so only here does it run as users get it.
  it("serves the console and a run as a cluster's runner, and stops on SIGTERM", async () => {
    const postgres = await startPostgres()
    onTestFinished(postgres.stop)
    const cwd = newFolder()
    const created = await start(cwd, [
      bin,
      "keys",
      "create",
      "kim",
      "--can",
      "read",
      "--can",
      "start",
      "--file",
      "keys",
      "--json"
    ]).done
    const serve = "serve --app app.ts --keys keys --port 0 --json --cluster --runner-host 127.0.0.1 --runner-port 0"
    const server = start(cwd, [bin, ...serve.split(" ")], { HARNESS_DB: await postgres.createDatabase() })
    const { url } = JSON.parse(await server.shows("\n"))
    for (const path of ["/", "/console/main.js"]) expect((await fetch(url + path)).status).toBe(200)
    const headers = { authorization: `Bearer ${JSON.parse(created.stdout).key}` }
    const body = JSON.stringify({ agent: "clerk", runId: "r1", task: "overdraw" })
    expect((await fetch(`${url}/v1/runs`, { method: "POST", headers, body })).ok).toBe(true)
    expect(await (await fetch(`${url}/v1/runs/r1/events`, { headers })).text()).toContain("The payment: failed")
    server.child.kill("SIGTERM")
    expect((await server.done).code).toBe(0)
  })
})

describe("on a real terminal", () => {
  // util-linux's `script` gives the command a pty, and passes on to it what is written here.
  const onPty = (cwd: string, line: string, settings: Record<string, string> = {}) =>
    start(cwd, ["script", "-qefc", `exec '${bin}' ${line} --app app.ts`, "/dev/null"], { TERM: "xterm", ...settings })

  it("asks in colour, and takes no key that was pressed before the question", async () => {
    const { child, shows, done } = onPty(newFolder(), "run pay --actor sam")
    child.stdin.write("y\ny")
    expect(await shows("Approve as sam?")).toContain("\x1b[33mApproval needed")
    child.stdin.write("\n")
    expect(await done).toMatchObject({ code: 3, stdout: expect.not.stringContaining("Paid") })
  })

  it("leaves a run recoverable after Ctrl-C, and pays on a yes, with no escape under NO_COLOR", async () => {
    const cwd = newFolder()
    const first = onPty(cwd, "run stall --id r1", { STALL: "1" })
    await first.shows("Thinking")
    first.child.stdin.write("\x03")
    expect(await first.done).toMatchObject({ code: 130, stdout: expect.stringContaining("recover r1 --app app.ts") })

    const second = onPty(cwd, "recover r1 --actor sam", { NO_COLOR: "1" })
    expect(await second.shows("Approve as sam?")).toContain('"to": "ann\\u001b[2K\\u202e"')
    second.child.stdin.write("y\n")
    const { code, stdout } = await second.done
    expect([code, stdout.match(/Paid ann/g)?.length]).toEqual([0, 1])
    expect(["\x1b", "\u202e"].filter((character) => stdout.includes(character))).toEqual([])
  })
})
