import { Config, ConfigProvider, Effect, Layer } from "effect"
import { Provider, RunStore } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { describe, expect, it } from "vitest"
import { script } from "../app/world.js"
import { clientOf, eventually, keys, serve } from "./support.js"

describe("retrying", () => {
  it("makes one successor for racing callers, under a new budget, and pays once", async () => {
    const { url, call, get, reaches, paid } = await serve()
    await call("starter", "POST", "/v1/runs", { agent: "clerk", runId: "r1", task: "pay", budget: { maxSteps: 1 } })
    await reaches("r1", "waiting_for_approval")
    await call("kim", "POST", "/v1/runs/r1/decide", { pendingId: (await get("r1")).pending[0].id, verdict: "approve" })
    await reaches("r1", "limited")

    const retry = (key) => clientOf(url, key).retry({ runId: "r1", budget: { maxSteps: 5, maxDuration: "1 hour" } })
    const [first, second] = await Effect.runPromise(
      Effect.all([retry(keys.starter), retry(keys.kim)], { concurrency: 2 })
    )
    expect(second).toEqual(first)
    await reaches(first.runId, "succeeded")
    expect(await get(first.runId)).toMatchObject({ actorId: "starter", budget: { maxSteps: 5 } })
    expect(paid).toEqual(["acme/r1"])
  })

  it("refuses a run that has not failed, and a field that it does not have", async () => {
    const { call, paused } = await serve()
    await paused("r1")
    const answers = [
      await call("sam", "POST", "/v1/runs/r1/retry"),
      await call("sam", "POST", "/v1/runs/r1/retry", { task: "" })
    ]
    expect(answers).toMatchObject([
      { status: 400, body: { message: expect.stringContaining("Only a failed or limited run") } },
      { status: 400, body: { message: expect.stringContaining("task") } }
    ])
  })
})

describe("with one setting changed and a restart", () => {
  const main = Provider.layerConfig(Config.string("PROVIDER"), {
    a: FakeProvider.layer(script, { provider: "vendor-a" }),
    b: FakeProvider.layer(script, { provider: "vendor-b" })
  })

  /** A run that paused on one vendor, and was approved on a server that has the other. */
  const swapped = async (migrate: boolean) => {
    const store = Layer.succeed(
      RunStore.RunStore,
      Effect.runSync(Effect.provide(RunStore.RunStore, RunStore.layerMemory))
    )
    const deploy = (PROVIDER: string) => {
      const providers = { main: Layer.provide(main, Layer.setConfigProvider(ConfigProvider.fromJson({ PROVIDER }))) }
      return serve({ store, app: { providers }, dispatcher: { migrate } })
    }
    const before = await deploy("a")
    const pendingId = await before.paused("r1")
    await before.runtime.dispose()
    const after = await deploy("b")
    expect((await after.call("kim", "POST", "/v1/runs/r1/decide", { pendingId, verdict: "approve" })).status).toBe(204)
    const inbox = async () => (await after.call("kim", "GET", "/v1/inbox")).body.runs
    const expectFinished = async () => {
      await after.reaches("r1", "succeeded")
      expect([(await after.get("r1")).provider, after.paid, await inbox()]).toEqual(["vendor-b", ["acme/r1"], []])
    }
    return { ...after, inbox, expectFinished }
  }

  it("an approved run finishes on the other provider when migration is on", async () => {
    await (await swapped(true)).expectFinished()
  })

  it("the inbox says why the run waits when it is off, until someone migrates it", async () => {
    const { url, inbox, paid, expectFinished } = await swapped(false)
    await eventually(inbox).toMatchObject([
      { runId: "r1", task: "pay", pending: [], stalled: expect.stringMatching(/vendor-a.*vendor-b/) }
    ])
    expect(paid).toEqual([])
    await Effect.runPromise(clientOf(url, keys.kim).migrate({ runId: "r1" }))
    await expectFinished()
  })
})

it("migrates no run that has an owner, and to no provider that the app lacks", async () => {
  const providers = { a: FakeProvider.layer(script), b: FakeProvider.layer(script, { provider: "other" }) }
  const { call, start, held } = await serve({ app: { providers } })
  await start("r1", "hold")
  await eventually(() => held).toEqual(["r1"])
  const to = (provider) => call("sam", "POST", "/v1/runs/r1/migrate", { provider })
  expect([await to("b"), await to("c")]).toMatchObject([
    { status: 409, body: { _tag: "RunBusy" } },
    { status: 422, body: { _tag: "NotInApp" } }
  ])
})
