import { ConfigError, Data, Effect, Schema } from "effect"
import { Tool } from "effect-harness"
import { expect, it } from "vitest"
import { describeError, describeToolError } from "../../src/contract/describe.js"

const filler = "Zq7".repeat(12)

// § marks where the secret stands.
it.each([
  ["connect postgres://§@db:5432/shop failed", "app:p@ss#1"],
  ["amqps://§@mq/orders", "app:a/b+c"],
  ["https://§@git.example/repo", "tokenonly"],
  ["app:§@tcp(db:3306)/shop", "sesame"],
  ["GET /v1/orders?id=7&access_token=§&page=2", "sesame"],
  ["GET /blob?sv=1&sig=§", "a%2Bb"],
  ["GET /o?X-Amz-Signature=§", "abc123"],
  ["Server=db;User Id=app;Password=§;Encrypt=true", "{a;b c}"],
  ["host=db password='§' dbname=shop", "open sesame"],
  ["AccountName=shop;AccountKey=§;Suffix=x", "ab+/cd=="],
  ['got {"client_secret":"§","id":7}', 'a\\"b'],
  ['got "{\\"apiKey\\":\\"§\\"}"', "sesame"],
  ["x-api-key: § was refused", "sesame"],
  ["Authorization: § was sent", "Token abc"],
  ["Cookie: §", "sid=1; theme=dark"],
  ["sent Bearer § to it", "opensesame"],
  ["sent Basic § to it", "YXBwOnNlc2FtZQ=="],
  ["-----BEGIN RSA PRIVATE KEY-----§-----END RSA PRIVATE KEY-----", "\nabc\ndef\n"],
  ...["sk-proj-", "sk_live_", "ghp_", "xoxb-", "AIza", "eyJhbGciOiJ9."].map((prefix) => ["bad key §!", prefix + filler])
])("%s has its secret masked", (text, secret) => {
  expect(describeToolError(new Error(text.replace("§", secret)))).toBe(text.replace("§", "[redacted]"))
})

it.each([
  "order 550e8400-e29b-41d4-a716-446655440000 of org-northwind, sku sk-1042, pk_17, pi_3MtwBwLkdIwHu7ix28a3tqPa",
  "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 has no key: PROJ-12",
  "GET https://shop.example:8443/users/kim@example.com?page_token=abc123&code=SUMMER&to=a@b.c",
  "Basic subscription required. Bearer authentication failed. max_tokens=500",
  "password: must be longer. token: expired. Unexpected token: else. Card authorization: A1B2C3"
])("%s stays whole", (text) => {
  expect(describeToolError(new Error(text))).toBe(text)
})

it("a secret is masked before the message is cut", () => {
  const url = `https://app:${"sesame".repeat(500)}@db`
  const parseError = Effect.runSync(Effect.flip(Schema.decodeUnknown(Schema.Number)(url)))
  for (const error of [new Error(url), parseError]) expect(describeToolError(error)).not.toContain("sesame")
})

it.each(["a://b:", "eyJ-", "sk-", 'token="', "token: ", "Basic A", "cookie: a", ":", "password={"])(
  "a megabyte of %j is described",
  (piece) => {
    expect(describeToolError(piece.repeat(1e6 / piece.length)).length).toBeLessThan(2_100)
  }
)

class OutOfStock extends Data.TaggedError("OutOfStock")<Record<string, unknown>> {}

it("a tagged error gives its data, and nothing that was sent or received", async () => {
  const error = new OutOfStock({
    left: 2n,
    others: [{ sku: "b", headers: { a: "hidden" } }],
    requestId: "r1",
    url: "https://a:hidden@shop",
    apiKey: "hidden",
    cause: "hidden",
    request: { a: "hidden" },
    responseBody: "hidden",
    inner: new Error("hidden")
  })
  const text =
    'OutOfStock {"left":"2","others":[{"sku":"b"}],"requestId":"r1","url":"https://[redacted]@shop","apiKey":"[redacted]"}'
  const rethrown = await Effect.runPromise(Effect.flip(Effect.tryPromise(() => Effect.runPromise(error))))
  expect([error, rethrown].map(describeToolError)).toEqual([text, text])
})

it("a message comes first, and is not repeated", () => {
  const errors = [new OutOfStock({ message: "none left", sku: "a" }), new OutOfStock({}), new Tool.Rejected("no")]
  expect(errors.map(describeToolError)).toEqual(['OutOfStock: none left {"sku":"a"}', "OutOfStock", "no"])
})

it("no description of an error has a credential, and one of a schema or a setting keeps its names", () => {
  const Login = Schema.Struct({ password: Schema.Number, token: Schema.String })
  const parseError = Effect.runSync(Effect.flip(Schema.decodeUnknown(Login)({ password: "sesame" }, { errors: "all" })))
  const setting = ConfigError.InvalidData(["JWT_SECRET"], "needs 32 bytes")
  expect([new Error("postgres://app:sesame@db is down"), parseError, setting].map(describeError)).toEqual([
    "postgres://[redacted]@db is down",
    "password: Expected number, actual [redacted]; token: is missing",
    "JWT_SECRET: needs 32 bytes"
  ])
})
