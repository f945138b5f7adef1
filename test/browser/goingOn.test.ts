import { Effect, Layer } from "effect"
import { RunStore } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { expect, it } from "vitest"
import { script } from "../app/world.js"
import { keys, serve } from "../http/support.js"
import { useConsole } from "./consoleSupport.js"

const open = useConsole()

it("says why an approved run has stalled, moves it, and retries it once it is over budget", async () => {
  const store = Layer.succeed(
    RunStore.RunStore,
    Effect.runSync(Effect.provide(RunStore.RunStore, RunStore.layerMemory))
  )
  const deploy = (provider) => serve({ store, app: { providers: { main: FakeProvider.layer(script, { provider }) } } })
  const before = await deploy("vendor-a")
  await before.call("sam", "POST", "/v1/runs", { agent: "clerk", runId: "r1", task: "pay", budget: { maxSteps: 1 } })
  await before.reaches("r1", "waiting_for_approval")
  await before.runtime.dispose()

  const { url, paid } = await deploy("vendor-b")
  const { follow, press, region, sees } = await open(url, keys.kim)
  await follow(/^pay/)
  await press("Approve")
  expect(await region("Stalled").innerText()).toMatch(/vendor-a.*vendor-b/s)
  await region("Inbox").getByText("Stalled").waitFor()
  await press("Move it to the current provider")
  await press("Retry from here")
  await sees(/^retry-/)
  await sees("Succeeded")
  expect(paid).toEqual(["acme/r1"])
})
