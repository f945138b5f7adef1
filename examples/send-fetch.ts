import { chatCompletionsAdapter, type ModelAdapter } from "effect-harness/model/adapters"

const post = (url: string, apiKey: string, body: object, signal: AbortSignal): Promise<Response> =>
  fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${apiKey}` },
    body: JSON.stringify(body),
    signal
  })

/** The smallest `send`: it returns parsed JSON. */
export const parsed = (url: string, apiKey: string): ModelAdapter =>
  chatCompletionsAdapter(async (body, _call, { signal }) => (await post(url, apiKey, body, signal)).json())

/** Streamed. It returns the `Response`, so errors also get their status, request id and retry-after. */
export const streamed = (url: string, apiKey: string): ModelAdapter =>
  chatCompletionsAdapter((body, _call, { signal }) =>
    post(url, apiKey, { ...body, stream: true, stream_options: { include_usage: true } }, signal)
  )
