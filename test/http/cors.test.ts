import { Server } from "effect-harness/http"
import { expect, it } from "vitest"
import { serve } from "./support.js"

const shop = "https://shop.example.com"

const allowedTo = async ({ call }, origin) => {
  const asking = { origin, "access-control-request-method": "POST", "access-control-request-headers": "authorization" }
  const answers = [
    await call(undefined, "OPTIONS", "/v1/runs", undefined, asking),
    await call("sam", "GET", "/v1/me", undefined, { origin }),
    await call(undefined, "GET", "/v1/me", undefined, { origin })
  ]
  return answers.map(({ status, headers }) => [status, headers.get("access-control-allow-origin")])
}

it("allows no other origin by default", async () => {
  expect(await allowedTo(await serve(), shop)).toEqual([
    [404, null],
    [200, null],
    [401, null]
  ])
})

it("allows the listed origins, for errors too, and no other", async () => {
  const server = await serve({ server: { allowedOrigins: ["https://Shop.example.com/"] } })
  expect(await allowedTo(server, shop)).toEqual([
    [204, shop],
    [200, shop],
    [401, shop]
  ])
  expect(await allowedTo(server, `${shop}.evil.test`)).toEqual([
    [204, null],
    [200, null],
    [401, null]
  ])
})

it.each(["*", "null", "shop.example.com", "https://*.example.com", `${shop}/chat`])(
  "refuses %s as an origin",
  (origin) => {
    expect(() => Server.layer({ allowedOrigins: [origin] })).toThrow("allowedOrigins takes origins")
  }
)
