import { afterAll, beforeAll, it, onTestFinished } from "vitest"
import { endlessStreams, idleStreams, wideBodies } from "./overload/scenarios.js"
import { install, openSite, type Site, uninstall } from "./overload/site.js"

let installed: string
beforeAll(async () => {
  installed = await install()
})
afterAll(() => uninstall(installed))

const newSite = (): Site => {
  const site = openSite(installed)
  onTestFinished(site.close)
  return site
}

it("fails ten endless streams at once in a 256 MB heap, and serves another tenant meanwhile", () =>
  endlessStreams(newSite(), "x".repeat(160_000), [Array(10).fill("chat/arguments")]))

it("keeps 512 of 600 idle streams on a long run in a 256 MB heap, and refuses the rest", () =>
  idleStreams(newSite(), 5, 1, 600))

it("refuses ten wide bodies at once, and one of 39 MB, in a 256 MB heap", () => wideBodies(newSite()))
