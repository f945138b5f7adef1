import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import type { Script } from "effect-harness/testing"
import { pay, refused, scene, withoutApp } from "./support.js"

const twoCalls = [{ calls: [pay(18_000), pay(19_000, "bob")] }, "Paid."]

describe("approve and reject", () => {
  it("work from the database alone, and nothing runs until resume", async () => {
    const { cli, json, paused, paid } = scene()
    const id = await paused()
    expect(await json("pending", withoutApp)).toMatchObject([
      { runId: "r1", id, requester: "sam", task: "pay", tool: "pay", input: { to: "ann", cents: 18_000 } }
    ])
    const approved = await cli(`approve r1 ${id} --actor kim`, withoutApp)
    expect(approved).toMatchObject({ code: 0, stdout: expect.stringContaining("effect-harness resume r1 --app FILE") })
    expect(paid).toEqual([])
    for (const _ of [1, 2]) expect((await cli("resume r1")).code).toBe(0)
    expect(paid).toEqual([18_000])
    expect((await cli("pending")).stdout).toBe("Nothing waits for an answer in acme.\n")
  })

  it("hold to the terms of the ask", async () => {
    const { cli, paused } = scene({ ask: { roles: ["finance"] } })
    const id = await paused()
    expect(await cli(`approve r1 ${id} --role finance`)).toMatchObject(refused("someone else"))
    expect(await cli(`approve r1 ${id} --actor kim`)).toMatchObject(refused("role finance"))
    expect(await cli("approve r1 0000 --actor kim")).toMatchObject(refused("no entry 0000"))
    expect(await cli(`settle r1 ${id} --as done`)).toMatchObject(refused("is an approval"))
    expect((await cli(`approve r1 ${id} --actor kim --role finance`)).code).toBe(0)
    expect(await cli(`reject r1 ${id} --actor lee --role finance`)).toMatchObject(refused("already been answered"))
  })

  it("refuse an approval that has expired, and resume closes it", async () => {
    const { cli, paid } = scene({ ask: { expiresIn: 1 } })
    await cli("run pay --id r1")
    await new Promise((resolve) => setTimeout(resolve, 5))
    expect((await cli("approve r1 --all --actor kim")).code).toBe(6)
    expect((await cli("resume r1")).code).toBe(0)
    expect((await cli("show r1")).stdout).toContain("voided    │ pay: it expired")
    expect(paid).toEqual([])
  })

  it("tell the model the reason for a rejection", async () => {
    const { json, paused, paid } = scene({
      script: [{ calls: [pay(18_000)] }, ({ results }) => JSON.stringify(results)]
    })
    const outcome = await json(`reject r1 ${await paused()} --actor kim --reason fraud --resume`)
    expect([outcome.output, paid]).toEqual([expect.stringContaining("fraud"), []])
  })

  it("need an id or --all when there is no terminal", async () => {
    const { cli, paused, paid } = scene({ script: twoCalls })
    const id = await paused()
    const piped = await cli("approve r1 --actor kim", { stdin: "y\ny\n" })
    expect(piped).toMatchObject({ code: 2, stderr: expect.stringContaining(id) })
    expect((await cli("approve r1 --actor kim --all --resume")).code).toBe(0)
    expect(paid).toEqual([18_000, 19_000])
  })

  it("record nothing when --resume has no app", async () => {
    const { cli, json, paused } = scene()
    expect((await cli(`approve r1 ${await paused()} --actor kim --resume`, withoutApp)).code).toBe(2)
    expect(await json("pending")).toHaveLength(1)
  })

  it("let a run that waits with --wait go on", async () => {
    const { cli, start, paid } = scene()
    const running = start("run pay --id r1 --wait")
    await running.shows(/Waiting for an answer/)
    await cli("approve r1 --all --actor kim", withoutApp)
    expect(await running.done).toMatchObject({ code: 0, stdout: expect.stringContaining("approved  │ pay by kim") })
    expect(paid).toEqual([18_000])
  })
})

describe("on a terminal", () => {
  it("resume asks about each call, and again after an answer it does not know", async () => {
    const { cli, json, paused, paid } = scene({ script: twoCalls })
    await paused()
    const { code } = await cli("resume r1 --actor kim", { typed: ["yeah no", "Y", "n", "not Bob"] })
    expect([code, paid]).toEqual([0, [18_000]])
    expect((await json("audit show r1")).calls[1].approvals[0].answer).toMatchObject({ reason: "not Bob" })
  })

  it.each([[[""]], [[]]])("Enter or the end of input leaves it waiting: %j", async (typed) => {
    const { cli, json, paused } = scene()
    await paused()
    expect((await cli("approve r1 --actor kim", { typed })).code).toBe(3)
    expect((await cli("reject r1 --actor kim", { typed })).code).toBe(3)
    expect(await json("pending")).toHaveLength(1)
  })

  it("run asks the requester only where the rule lets them approve", async () => {
    const strict = await scene().cli("run pay", { typed: ["y"] })
    expect(strict).toMatchObject({ code: 3, stdout: expect.not.stringContaining("Approve as") })
    const { cli, paid } = scene({ ask: { allowSelfApproval: true } })
    expect((await cli("run pay --no-input", { typed: ["y"] })).code).toBe(3)
    expect((await cli("run pay --json", { typed: ["y"] })).code).toBe(3)
    expect((await cli("run pay", { typed: ["y"] })).code).toBe(0)
    expect(paid).toEqual([18_000])
  })
})

describe("settle", () => {
  it("closes an uncertain write without running it again", async () => {
    const script = [{ calls: [pay(5)] }, ({ results }) => JSON.stringify(results)] satisfies Script
    const { cli, json, paused, paid } = scene({ script, afterPaying: Effect.fail("timeout") })
    const id = await paused()
    expect((await cli("pending")).stdout).toMatch(/Unknown whether this write took effect.*timeout.*--as done/s)
    expect(await cli(`approve r1 ${id} --actor kim`)).toMatchObject(refused("settle"))
    expect((await cli(`settle r1 ${id}`)).code).toBe(2)
    const outcome = await json(`settle r1 ${id} --as done --output {"receipt":7} --resume`)
    expect([outcome.output, paid]).toEqual(['[{"status":"completed","output":{"receipt":7}}]', [5]])
  })

  it("answers a deferred model call", async () => {
    const { json, paused } = scene({ script: [{ deferred: { batch: 1 } }] })
    expect(await json(`settle r1 ${await paused()} --answer Hello --resume`)).toMatchObject({ output: "Hello" })
  })
})
