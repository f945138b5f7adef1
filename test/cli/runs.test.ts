import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { FakeProvider } from "effect-harness/testing"
import { jsonLines, pay, scene, withoutApp } from "./support.js"

describe("run", () => {
  it("streams the model's words, and does not repeat them as the output", async () => {
    const { cli } = scene({ script: [{ reasoning: "Easy.", text: ["Hel", "lo, wor", "ld\n\nBye"] }] })
    expect(await cli("run hi --id r1")).toEqual({
      code: 0,
      stderr: "",
      stdout: [
        "Run r1: clerk on main",
        "  task      │ hi",
        "  thinking  │ Easy.",
        "  model     │ Hello, world",
        "            │ ",
        "            │ Bye",
        "",
        "Run r1 succeeded",
        "  usage     │ 1 model call, 0 tool calls, 15 tokens",
        ""
      ].join("\n")
    })
  })

  it.each([
    { script: ["Done."], line: "run x", status: "succeeded", code: 0 },
    { script: [{ error: "auth" }], line: "run x", status: "failed", code: 1 },
    { script: [{ calls: [pay(20_000)] }], line: "run x", status: "waiting_for_approval", code: 3 },
    { script: [{ calls: [pay(1)] }, "Done."], line: "run x --max-steps 1", status: "limited", code: 4 }
  ] as const)("exits with $code when the run is $status, and prints one JSON value", async (expected) => {
    const { code, stdout } = await scene(expected).cli(`${expected.line} --json`)
    expect([code, JSON.parse(stdout).status]).toEqual([expected.code, expected.status])
  })

  it("records every option in the request", async () => {
    const { cli } = scene({ script: ["Done."] })
    const options = "--id r1 --role a --role=b --session s --label k=v=w --constraint c --max-duration 90s"
    await cli(`run - ${options} --max-tokens 900`, { stdin: "\ufeffone\r\ntwo\r\n" })
    expect(jsonLines((await cli("show r1 --json")).stdout)[0].data.request).toEqual({
      ...{ runId: "r1", tenantId: "acme", actorId: "sam", roles: ["a", "b"], sessionId: "s", task: "one\ntwo" },
      constraints: ["c"],
      metadata: { k: "v=w" },
      budget: { maxDuration: 90_000, maxTotalTokens: 900 }
    })
  })

  it("pays nothing for the same request again, and refuses another under that id", async () => {
    const { cli, paid } = scene({ script: [{ calls: [pay(5)] }, "Paid."] })
    await cli("run pay --id r1")
    expect(await cli("run pay --id r1")).toMatchObject({ code: 0, stdout: expect.not.stringContaining("running") })
    expect(await cli("run other --id r1")).toMatchObject({ code: 6, stdout: "", stderr: expect.stringMatching(/--id/) })
    expect(paid).toEqual([5])
  })

  it("finishes the run when nobody reads its output", async () => {
    const { cli, json } = scene({ script: [{ calls: [pay(5)] }, "Paid."] })
    expect(await cli("run pay", { outputFault: "EPIPE" })).toMatchObject({ code: 0, stderr: "" })
    expect((await json("runs")).runs).toMatchObject([{ status: "succeeded" }])
  })
})

describe("a run that is interrupted", () => {
  const stalling = () => {
    let calls = 0
    return scene({ script: () => (calls++ === 0 ? { text: ["Let me ", "see"], hang: true, cutAfter: 1 } : "Done.") })
  }

  it("is not cancelled, and can be recovered at once", async () => {
    const { start, cli } = stalling()
    const running = start("run x --id r1")
    await running.shows(/Let me/)
    expect(await cli("resume r1")).toMatchObject({ code: 7, stderr: expect.stringContaining("recover r1") })
    expect(await cli("recover r1")).toMatchObject({ code: 7, stdout: "" })
    expect(await running.interrupt()).toMatchObject({ code: 130, stderr: expect.stringContaining("recover r1") })
    expect((await cli("show r1")).stdout).toContain("Run r1 has no process working on it")
    const recovered = await cli("recover r1")
    expect(recovered).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/recovered │ by sam.*Done\..*succeeded/s)
    })
  })

  it("can be taken by force from a process that still has it", async () => {
    const { start, cli } = stalling()
    const running = start("run x --id r1")
    await running.shows(/Let me/)
    expect((await cli("recover r1 --force")).code).toBe(0)
    expect(await running.done).toMatchObject({ code: 7, stderr: expect.stringContaining("taken over") })
  })

  it("can be cancelled from elsewhere", async () => {
    const { start, cli } = stalling()
    const running = start("run x --id r1")
    await running.shows(/Let me/)
    expect((await cli("cancel r1 --reason mistake", withoutApp)).code).toBe(0)
    expect(await running.done).toMatchObject({ code: 5, stdout: expect.stringMatching(/was cancelled.*mistake/s) })
  })

  it("records the result of a write that was under way", async () => {
    const bank = Effect.unsafeMakeLatch(false)
    const called = Effect.unsafeMakeLatch(false)
    const afterPaying = Effect.zipRight(called.open, Effect.as(bank.await, "sent"))
    const { start, cli, paid } = scene({ script: [{ calls: [pay(5)] }, "Paid."], afterPaying })
    const running = start("run x --id r1")
    await Effect.runPromise(called.await)
    const stopped = running.interrupt()
    setTimeout(() => bank.unsafeOpen(), 50)
    expect((await stopped).code).toBe(130)
    expect((await cli("recover r1")).code).toBe(0)
    expect(paid).toEqual([5])
  })
})

describe("resume", () => {
  it("moves to another kind of provider only with --migrate", async () => {
    const script = [{ calls: [pay(18_000)] }, "Paid."]
    const providers = { main: FakeProvider.layer(script), other: FakeProvider.layer(script, { provider: "other" }) }
    const { cli, paused, paid } = scene({ app: { providers } })
    await cli(`approve r1 ${await paused()} --actor kim`)
    expect(await cli("resume r1 --provider other")).toMatchObject({
      code: 6,
      stderr: expect.stringContaining("Add --migrate")
    })
    expect((await cli("resume r1 --provider other --migrate")).stdout).toContain("migrated  │ from fake to other")
    expect(paid).toEqual([18_000])
  })

  it("leaves an unanswered run waiting, and sends recover to resume", async () => {
    const { cli, paused, paid } = scene()
    await paused()
    expect(await cli("resume r1")).toMatchObject({ code: 3, stdout: expect.stringContaining("Approval needed") })
    expect(await cli("recover r1")).toMatchObject({ code: 6, stderr: expect.stringContaining("resume r1") })
    expect(paid).toEqual([])
  })
})

describe("runs and show", () => {
  it("page and filter, and keep tenants apart", async () => {
    const { cli, json } = scene({ script: ["Done."] })
    for (const id of ["a", "b", "c"]) await cli(`run x --id ${id}`)
    const first = await json("runs --limit 2", withoutApp)
    const second = await json(`runs --limit 2 --cursor ${first.nextCursor}`)
    expect([...first.runs, ...second.runs].map(({ runId }) => runId)).toEqual(["c", "b", "a"])
    expect((await cli("runs")).stdout).toMatch(/^RUN +STATUS.*\nc +succeeded +clerk +sam +\d{4}-/)
    expect((await cli("runs --status failed")).stdout).toBe("Tenant acme has no such runs.\n")
    expect((await cli("show a --tenant globex")).code).toBe(6)
    expect(await cli("cancel a")).toMatchObject({ code: 6, stderr: expect.stringContaining("already ended") })
  })

  it("follow a run through its pause, and give each event once", async () => {
    const { cli, start, paused } = scene()
    const id = await paused()
    const following = start("show r1 --follow --json", withoutApp)
    await following.shows(/run\.paused/)
    await cli(`approve r1 ${id} --actor kim --resume`)
    const { code, stdout } = await following.done
    const events = jsonLines(stdout)
    expect([code, events.at(-1).kind]).toEqual([0, "run.completed"])
    expect(events.map(({ sequence }) => sequence)).toEqual([...events.keys()])
  })

  it("stop following when the reader has gone, and report a full disk", async () => {
    const { cli, paused } = scene()
    await paused()
    expect(await cli("show r1 --follow", { outputFault: "EPIPE" })).toMatchObject({ code: 3, stderr: "" })
    expect(await cli("audit export", { outputFault: "ENOSPC" })).toMatchObject({
      code: 9,
      stderr: "error: The output could not be written: ENOSPC\n"
    })
  })

  it("shorten a long result unless told not to", async () => {
    const afterPaying = Effect.succeed(`${"x".repeat(1_000)}END`)
    const { cli } = scene({ script: [{ calls: [pay(5)] }, "Paid."], afterPaying })
    await cli("run x --id r1")
    expect((await cli("show r1")).stdout).toMatch(/x… \[\d+ more characters\]/)
    expect((await cli("show r1 --full")).stdout).toContain("xEND")
  })
})
