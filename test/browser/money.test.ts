import { Effect, Layer } from "effect"
import { Authenticator } from "effect-harness/http"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { eventually, everything, keys } from "../http/support.js"
import { accessibilityFaults, desktop, lastingStore, phone, useConsole } from "./consoleSupport.js"
import { makeShop, serveShop } from "./shop.js"

const openAt = useConsole()

/** A promise, and the function that fulfils it. */
const latch = () => {
  let release: () => void
  return { released: new Promise<void>((resolve) => (release = resolve)), release }
}

describe.each([
  ["a desktop", desktop],
  ["a phone", phone]
])("on %s", (_, screen) => {
  const open = (url, key = keys.kim, options = {}) => openAt(url, key, { ...screen, ...options })

  /** The page learns nothing more of the run until the function that this gives is called. */
  const keepStale = async (page) => {
    const { released, release } = latch()
    await page.route(/\/v1\/runs\/\w+(\/audit)?$/, (route) => released.then(() => route.continue()))
    return release
  }

  it("says that a refund was paid although its run was cancelled", async () => {
    const { at, paused, working, release, paid } = await serveShop()
    await paused("r1", "Refund 18000 on slow")
    const { page, press, reads, sees } = await open(at("r1"))
    await press("Approve")
    await working("r1")
    await press("Cancel run")
    await page.getByRole("dialog").getByLabel("Reason").fill("do not pay")
    await press("Cancel the run")
    await sees("Cancelling…")
    await reads("What happened", /^1 write under way/)
    release()
    await reads("Outcome", /^Cancelled.*kim.*do not pay.*undoes nothing/s)
    await reads(
      "What happened",
      /^1 write took effect\s+Took effect\s+Refund \$180\.00 on order slow\s+Approved by kim.*did not stop or undo this/s
    )
    expect(paid).toEqual([18_000])
  })

  it("says what was not paid and why, with nothing in green", async () => {
    const { at, start, paused, reaches, decide, call } = await serveShop()
    await decide("kim", "rejected", {
      pendingId: await paused("rejected", "1 on x"),
      verdict: "reject",
      reason: "signed for"
    })
    await start("expired", "1 on brief")
    await start("denied", "1 on banned")
    await paused("cancelled", "1 on x")
    await call("kim", "POST", "/v1/runs/cancelled/cancel", {})
    await reaches("expired", "succeeded")
    const { page, reads } = await open(at("rejected"))
    for (const [runId, why] of Object.entries({
      rejected: "Rejected by kim: signed for",
      expired: "The request expired before it was approved",
      denied: "Denied by policy: the customer is banned",
      cancelled: "The run was cancelled before it ran"
    })) {
      await page.goto(at(runId))
      await reads("What happened", new RegExp(`^No write took effect\\s+Not done\\s+Refund \\$0\\.01.*${why}`, "s"))
      expect(await page.locator("main .badge.good, main .card.good").count()).toBe(0)
    }
  })

  it("tells apart the writes of one run that took effect, were refused and are unknown", async () => {
    const { at, paused } = await serveShop()
    await paused("r1", "100 on small, 200 on banned, 300 on lost")
    const { page, reads } = await open(at("r1"))
    await reads("What happened", /^1 write took effect, 1 write may have taken effect, 1 not done/)
    await reads("What happened", /Took effect\s+Refund \$1\.00.*Not done\s+Refund \$2\.00.*Unknown\s+Refund \$3\.00/s)
    expect(await page.locator(".happened.warn").count()).toBe(1)
    expect(await accessibilityFaults(page)).toEqual([])
  })

  it.each([
    [true, /Refund \$810\.00 on order x/],
    [false, /Amount:?\s+810\.00/]
  ])("gives weight to the amount that would be paid, and to no other (described: %s)", async (described, amount) => {
    const { url, paused } = await serveShop({ shop: makeShop({ described }) })
    await paused("r1", "Of the $900, refund 81000 on x")
    const { page, follow, reads } = await open(url)
    await follow(amount)
    await reads("Approval needed", amount)
    const weights = await page
      .locator(".run")
      .getByText("$900")
      .evaluateAll((all) => all.map((each) => Number(getComputedStyle(each).fontWeight)))
    expect(weights.length).toBeGreaterThan(1)
    expect(Math.max(...weights)).toBeLessThan(600)
  })

  it.each([
    ["cfo", /“Reject”, was not recorded.*cfo approved this on \d+ \w+ 20\d\d/s],
    ["kim", /“Reject”, was not recorded.*You approved this on/s]
  ])("tells the loser of a race that %s won", async (winner, told) => {
    const { at, paused, decide } = await serveShop()
    const pendingId = await paused("r1", "Refund 18000 on x")
    const { page, press, reads } = await open(at("r1"))
    await page.getByLabel(/^Reason\. /).fill("No")
    const catchUp = await keepStale(page)
    await decide(winner, "r1", { pendingId, verdict: "approve" })
    await press("Reject")
    catchUp()
    await reads("Approval needed", told)
    await reads("What happened", /^1 write took effect/)
  })

  it.each(["delayed", "dropped", "never sent"])("disables the buttons while a reply is %s", async (fate) => {
    const { at, paused, paid } = await serveShop()
    await paused("r1", "Refund 18000 on x")
    const { page, press, reads, region } = await open(at("r1"))
    await reads("Approval needed", /Reject/)
    const catchUp = await keepStale(page)
    const { released, release } = latch()
    let tries = 0
    await page.route("**/decide", async (route) => {
      const isFirst = ++tries === 1
      if (isFirst && fate === "never sent") return route.abort()
      const response = await route.fetch()
      return isFirst && fate === "dropped" ? route.abort() : released.then(() => route.fulfill({ response }))
    })
    await press("Approve")
    await reads("Approval needed", fate === "delayed" ? /Sending…/ : /may or may not be recorded/)
    await eventually(() => paid).toEqual([18_000])
    expect(await region("Approval needed").getByRole("button", { disabled: false }).count()).toBe(0)
    // The journal tells the answer, whether or not the reply ever comes.
    catchUp()
    await reads("Approval needed", /You approved this on/)
    release()
    await reads("What happened", /^1 write took effect/)
    await page.unrouteAll({ behavior: "wait" })
    expect(await region("Approval needed").innerText()).not.toContain("not recorded")
    expect(paid).toEqual([18_000])
  })

  it.each([
    ["open", "This run has ended"],
    ["confirmed", "Too late to cancel"]
  ])("says that the run has ended in a cancel dialog that is %s", async (stage, told) => {
    const { at, paused, decide, reaches } = await serveShop()
    const pendingId = await paused("r1", "Refund 18000 on x")
    const { page, press, reads } = await open(at("r1"))
    await press("Cancel run")
    const catchUp = stage === "confirmed" ? await keepStale(page) : undefined
    await decide("cfo", "r1", { pendingId, verdict: "approve" })
    await reaches("r1", "succeeded")
    if (catchUp) await press("Cancel the run")
    await page.getByRole("dialog").getByText(told).waitFor()
    catchUp?.()
    await press("Close")
    await reads("What happened", /^1 write took effect/)
    await press("Sign out")
  })

  it("loads a run that was opened while the server was down, with a notice in view meanwhile", async () => {
    const store = lastingStore()
    const first = await serveShop({ store })
    await first.paused("r1", "Refund 18000 on x")
    const { page, follow, sees, reads } = await open(first.url)
    await sees("Refund $180.00")
    await first.runtime.dispose()
    await follow(/180/)
    const notice = page.getByText("The server is not answering")
    const { y, height } = await notice.boundingBox()
    expect(y > 0 && y + height <= screen.viewport.height).toBe(true)
    await serveShop({ store, server: { port: Number(new URL(first.url).port) } })
    await reads("Approval needed", /Refund \$180\.00/)
    await notice.waitFor({ state: "detached" })
  })

  it("stays signed in through a reload while credentials cannot be checked", async () => {
    let isDown = false
    const authenticate = () =>
      isDown
        ? new Authenticator.AuthenticatorUnavailable({ message: "down" })
        : Effect.succeed({ tenantId: "acme", actorId: "kim", roles: [], permissions: everything })
    const { url } = await serveShop({ authenticator: Layer.succeed(Authenticator.Authenticator, { authenticate }) })
    const { page, sees } = await open(url, "key")
    await sees("Nothing is waiting")
    isDown = true
    await page.reload()
    await sees("Reconnecting")
    isDown = false
    await sees("Nothing is waiting")
  })

  it("gives dates and the time zone when the answer comes days after the ask, and says that there is no price", async () => {
    vi.useFakeTimers({ toFake: ["Date"], now: new Date("2030-03-29T20:00:00Z"), shouldAdvanceTime: true })
    onTestFinished(() => void vi.useRealTimers())
    const { at, paused, decide } = await serveShop()
    const pendingId = await paused("r1", "Refund 18000 on x")
    vi.setSystemTime(new Date("2030-04-01T07:00:00Z"))
    await decide("kim", "r1", { pendingId, verdict: "approve" })
    const { reads } = await open(at("r1"), keys.kim, { timezoneId: "Europe/Berlin" })
    await reads("Timeline", /Fri, 29 Mar 2030, CET.*21:00:\d\d.*Mon, 1 Apr 2030, CEST.*09:00:\d\d/s)
    await reads("What happened", /1 Apr 2030, 09:00 CEST/)
    await reads("Budget", /Cost\s+No price for this model/)
  })

  it("keeps a private note from the agent, and what was typed through navigation", async () => {
    const { at, url, paused, get } = await serveShop()
    await paused("r0", "Refund 500 on x")
    await paused("r1", "Refund 18000 on x")
    const { page, press, reads } = await open(at("r1"))
    await page.getByLabel(/^Reason.*the agent is told/).fill("We cannot refund this")
    await page.getByLabel(/^Private note/).fill("suspected fraud")
    expect(await accessibilityFaults(page)).toEqual([])
    await page.goto(`${url}/#/runs`)
    await page.reload()
    await page.goBack()
    await press("Reject")
    await reads("Outcome", /Dear customer.*We cannot refund this/s)
    await reads("What happened", /Private note: suspected fraud/)
    const { transcript, outcome } = await get("r1")
    expect(JSON.stringify([transcript, outcome.output])).not.toContain("fraud")
    await eventually(() => page.locator(":focus").innerText()).toBe("Next request: Refund $5.00 on order x")
  })
})

it("counts the time of a run that hangs, and names the tasks of the list", async () => {
  const { url, paused, decide, working } = await serveShop()
  await decide("kim", "r1", { pendingId: await paused("r1", "Refund 100 on slow"), verdict: "approve" })
  await working("r1")
  const { page, follow, reads, sees } = await openAt(`${url}/#/runs?run=`, keys.kim)
  await sees("Choose a run")
  await follow(/^Refund 100 on slow/)
  await page.clock.setFixedTime(Date.now() + 8_000)
  await reads("Budget", /Running time\s+[\d.]+ s.*No event for/s)
})
