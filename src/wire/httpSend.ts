import type { Agent, IncomingMessage } from "node:http"
import * as Redacted from "effect/Redacted"
import type { JsonObject } from "../contract/Json.js"
import type { Send } from "./makeAdapter.js"
import type { HttpResponse } from "./receive.js"
import { sdkRequest, withFields } from "./sdk.js"
import { outputCapOf } from "./settings.js"
import { leavesTraces } from "./traces.js"
import { vendorAt } from "./vendors.js"

export interface HttpSendOptions {
  /** The whole endpoint, such as `https://api.openai.com/v1/chat/completions`. */
  readonly url: string | URL
  /** Give a key as `Redacted`, and it is removed from error messages. */
  readonly headers?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
  /** Added to every request body, such as `{ stream: true }`. */
  readonly fields?: JsonObject | undefined
  /** For a proxy, a private certificate authority or a connection limit. Node's global agent by default. */
  readonly agent?: Agent | undefined
}

const asResponse = (incoming: IncomingMessage): HttpResponse => {
  const pieces: AsyncIterator<Uint8Array> = incoming[Symbol.asyncIterator]()
  return {
    status: incoming.statusCode ?? 0,
    headers: { get: (name) => incoming.headers[name]?.toString() ?? null },
    body: { getReader: () => ({ read: () => pieces.next(), cancel: async () => void incoming.destroy() }) }
  }
}

/** A `send` over `node:http`, which takes far less CPU than `fetch`. It follows no redirect and never retries. */
export const httpSend = <Body extends { model?: string }>(options: HttpSendOptions): Send<Body> => {
  const { agent, fields = {} } = options
  const url = URL.canParse(String(options.url)) ? new URL(options.url) : undefined
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new TypeError("httpSend needs a url that starts with http:// or https://")
  }
  if (outputCapOf({ config: fields }) !== undefined) {
    throw new TypeError("An output cap in fields would overrule a budget's: set model.controls.maxOutputTokens instead")
  }
  const headers: Record<string, string> = { "content-type": "application/json" }
  const secrets: Array<Redacted.Redacted> = []
  for (const [name, value] of Object.entries(options.headers ?? {})) {
    headers[name.toLowerCase()] = (typeof value === "string" ? value : Redacted.value(value)).trim()
    if (typeof value !== "string") secrets.push(value)
  }
  const client = url.protocol === "https:" ? import("node:https") : import("node:http")

  const send: Send<Body> = async (body, call, { signal }) => {
    const { request } = await client
    const text = JSON.stringify(withFields(sdkRequest(body, call), fields))
    signal.throwIfAborted()
    return new Promise((resolve, reject) => {
      const abort = () => outgoing.destroy(signal.reason)
      const outgoing = request(url, { method: "POST", headers, agent }, (incoming) => {
        // From here on, the translator reads the response and stops it.
        signal.removeEventListener("abort", abort)
        resolve(asResponse(incoming))
      })
      signal.addEventListener("abort", abort)
      outgoing.on("error", reject).end(text)
    })
  }
  return Object.assign(send, { secrets, leavesTraces: leavesTraces(fields, vendorAt(url.href)) })
}
