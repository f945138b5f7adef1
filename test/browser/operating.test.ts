import { createServer } from "node:http"
import { Jwt } from "effect-harness/http"
import { PostgresStore } from "effect-harness/postgres"
import { FakeProvider } from "effect-harness/testing"
import { exportJWK, generateKeyPair, SignJWT } from "jose"
import { expect, it, onTestFinished, vi } from "vitest"
import { eventually, keys } from "../http/support.js"
import { startPostgres } from "../support/postgres.js"
import { accessibilityFaults, desktop, phone, useConsole } from "./consoleSupport.js"
import { script, serveShop } from "./shop.js"

const open = useConsole()

const startOn = (day: string) => {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(day), shouldAdvanceTime: true })
  onTestFinished(() => void vi.useRealTimers())
}

it.each([desktop, phone])("searches and filters through the address (%#)", async (screen) => {
  startOn("2030-01-10T12:00Z")
  const { url, call, reaches } = await serveShop()
  for (const [runId, who, customer, task] of [
    ["r1", "sam", "c1", "First: 100 on small"],
    ["r2", "kim", "c1", "Second: 100 on banned"],
    ["r3", "sam", "a&b=c", "Third"]
  ]) {
    await call(who, "POST", "/v1/runs", { agent: "clerk", runId, task, metadata: { customer } })
    await reaches(runId, "succeeded")
    vi.setSystemTime(Date.now() + 86_400_000)
  }
  const { page, follow, reads } = await open(`${url}/#/runs`, keys.reader, { ...screen, timezoneId: "UTC" })
  const shows = (...tasks) =>
    eventually(async () =>
      (await page.locator(".rows strong").allInnerTexts()).map((text) => text.split(":")[0])
    ).toEqual(tasks)
  const enter = async (label, text) => {
    await page.getByLabel(label, { exact: true }).fill(text)
    await page.keyboard.press("Enter")
  }
  await reads("Runs", /Second.*No confirmed write.*First.*1 write took effect/s)
  await enter("Search", "customer=c1")
  await shows("Second", "First")
  await page.getByText("Filters").click()
  await enter("Requester", "kim")
  await shows("Second")
  expect(await accessibilityFaults(page)).toEqual([])
  await page.reload()
  await shows("Second")
  await page.goBack()
  await shows("Second", "First")
  await enter("Search", "r3")
  await follow(/^Third/)
  await follow("customer=a&b=c")
  await shows("Third")
  await page.goto(`${url}/#/runs?from=2030-01-10&to=2030-01-11`)
  await shows("Second", "First")
  await page.goto(`${url}/#/runs?from=soon`)
  await reads("Runs", /“soon” is not a date/)
})

it.each([desktop, phone])("charts a month's usage to scale, and says what had no price (%#)", async (screen) => {
  startOn("2030-01-10T12:00Z")
  const providers = {
    priced: FakeProvider.layer(script, { model: { id: "gpt-4o" } }),
    free: FakeProvider.layer(script)
  }
  const { url, call, reaches, get } = await serveShop({ app: { providers } })
  for (const [runId, provider, day] of [
    ["r1", "priced", "10"],
    ["r2", "priced", "31"],
    ["r3", "priced", "31"],
    ["r4", "free", "31"]
  ]) {
    vi.setSystemTime(new Date(`2030-01-${day}T12:00Z`))
    await call("sam", "POST", "/v1/runs", { agent: "clerk", runId, provider, task: "Hello" })
    await reaches(runId, "succeeded")
  }
  const { page, reads } = await open(`${url}/#/usage?from=2030-01-01&to=2030-01-31`, keys.reader, screen)
  await reads("Totals", /leaves out 1 call with no price/)
  const shown = Number(/over \$([\d.]+)/.exec(await page.getByRole("region", { name: "Totals" }).innerText())[1])
  expect(shown / (await get("r1")).usage.costUsd).toBeCloseTo(3, 1)
  const [first, last] = await page
    .locator(".column")
    .evaluateAll((all) => all.map((bar) => bar.getBoundingClientRect()))
  expect(last.height / first.height).toBeCloseTo(2, 1)
  expect(last.right).toBeLessThan(screen.viewport.width)
  await page.getByLabel("List by").selectOption("Model")
  await eventually(() => page.getByRole("table").innerText()).toMatch(/gpt-4o\s+3\s.*No price/s)
  expect([page.url(), await accessibilityFaults(page)]).toEqual([expect.stringContaining("by=model"), []])
})

it("signs in by an issuer's JWT and approves on PostgreSQL, through a restart of the database", async () => {
  const { publicKey, privateKey } = await generateKeyPair("ES256")
  const jwks = JSON.stringify({ keys: [await exportJWK(publicKey)] })
  const issuer = createServer((_, response) => response.end(jwks))
  await new Promise((resolve) => issuer.listen(0, "127.0.0.1", resolve))
  const postgres = await startPostgres({ fsync: "off" })
  onTestFinished(() => postgres.stop().finally(() => issuer.close()))
  const jwksUrl = `http://127.0.0.1:${issuer.address().port}/`
  const tokenOf = (sub, expires = "1 hour") =>
    new SignJWT({ sub, iss: "issuer", aud: "harness", scope: "harness:read harness:start harness:approve" })
      .setProtectedHeader({ alg: "ES256" })
      .setExpirationTime(expires)
      .sign(privateKey)
  const { at, start, paid } = await serveShop({
    store: PostgresStore.layer({ url: await postgres.createDatabase() }),
    authenticator: Jwt.layer({ issuer: "issuer", audience: "harness", tenantId: "acme", key: { jwksUrl } })
  })
  await start("r1", "Refund 18000 on x", await tokenOf("sam"))

  const { page, press, reads, sees } = await open(at("r1"), await tokenOf("ada", "1 hour ago"))
  await page.getByRole("alert").waitFor()
  expect(await accessibilityFaults(page)).toEqual([])
  await page.getByLabel("API key or token").fill(await tokenOf("ada"))
  await press("Sign in")
  await reads("Approval needed", /Refund \$180\.00/)
  await postgres.restart({ whileDown: () => press("Approve").then(() => sees("may or may not be recorded")) })
  await reads("What happened", /^1 write took effect.*Approved by ada/s)
  expect(paid).toEqual([18_000])
})
