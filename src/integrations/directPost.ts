import { pipeline, Readable, type Transform } from "node:stream"
import { createBrotliDecompress, createUnzip } from "node:zlib"
import { constVoid } from "effect/Function"
import { MAX_TIMER_MILLIS } from "../contract/timers.js"
import type { HttpResponse } from "../wire/receive.js"
import { sharedDispatcher } from "./patientClient.js"

/** Posts a body to a path of the vendor's API. `bySdk` sends the same request through the SDK. */
export type Post = (
  path: string,
  body: object,
  signal: AbortSignal,
  bySdk: () => PromiseLike<unknown>
) => PromiseLike<unknown>

export const postBySdk: Post = (_path, _body, _signal, bySdk) => bySdk()

interface SdkClient {
  readonly timeout: number
  buildRequest(options: {
    method: "post"
    path: string
    body: object
  }): Promise<{ readonly url: string; readonly req: { readonly headers: Headers } }>
}

type Piece = { readonly done: boolean; readonly value?: Uint8Array | undefined }

const decoders = new Map<string | undefined, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress]
])

/** Some gateways compress whatever they are asked. */
const decoded = (body: NonNullable<HttpResponse["body"]>, encoding: string | null): HttpResponse["body"] => {
  const decoder = decoders.get(encoding?.toLowerCase())?.()
  if (decoder === undefined) return body
  const { read, cancel } = body.getReader()
  async function* pieces(): AsyncGenerator<Uint8Array | undefined> {
    for (let piece = await read(); !piece.done; piece = await read()) yield piece.value
  }
  const plain = pipeline(Readable.from(pieces()), decoder, constVoid)[Symbol.asyncIterator]()
  return { getReader: () => ({ read: () => plain.next(), cancel: () => cancel().then(() => decoder.destroy()) }) }
}

/** One response, as undici's handler takes it and as the translators read it. They parse each piece as it comes. */
const exchange = (request: object, signal: AbortSignal): Promise<HttpResponse> =>
  new Promise((resolve, reject) => {
    const pieces: Array<Uint8Array> = []
    let ending: { readonly error?: unknown } | undefined
    let wake: (() => void) | undefined
    let abort: ((reason?: unknown) => void) | undefined
    const end = (how: { readonly error?: unknown }): void => {
      signal.removeEventListener("abort", onAbort)
      ending ??= how
      wake?.()
    }
    const onAbort = (): void => {
      abort?.(signal.reason)
      reject(signal.reason)
    }
    const read = async (): Promise<Piece> => {
      while (pieces.length === 0 && !ending) await new Promise<void>((awake) => (wake = awake))
      if (pieces.length > 0) return { done: false, value: Buffer.concat(pieces.splice(0)) }
      if (ending?.error) throw ending.error
      return { done: true }
    }
    signal.addEventListener("abort", onAbort)
    sharedDispatcher().dispatch(request, {
      onConnect: (stop: (reason?: unknown) => void) => {
        abort = stop
        if (signal.aborted) onAbort()
      },
      onHeaders: (status: number, raw: ReadonlyArray<Buffer>) => {
        const get = (name: string): string | null => {
          const at = raw.findIndex((field, index) => index % 2 === 0 && String(field).toLowerCase() === name)
          return at < 0 ? null : String(raw[at + 1])
        }
        const body = { getReader: () => ({ read, cancel: async () => abort?.() }) }
        if (status >= 200) resolve({ status, headers: { get }, body: decoded(body, get("content-encoding")) })
        return true
      },
      onData: (piece: Uint8Array) => {
        pieces.push(piece)
        wake?.()
        return true
      },
      // undici frees the connection a turn later. A request sent before that would open another.
      onComplete: () => queueMicrotask(() => setImmediate(end, {})),
      onError: (error: unknown) => {
        end({ error })
        reject(error)
      }
    })
  })

/** A mock, a tracer or a framework that has wrapped `fetch` expects to see the call. */
const isNodesOwnFetch = (): boolean => String(globalThis.fetch).includes("internal/deps/undici")

/**
 * Sends the request that the SDK would, straight to the dispatcher under `fetch`. So the application's proxy, mock and
 * certificates still apply, without the CPU of the SDK and of web streams on every step.
 */
export const directPost = (client: SdkClient): Post => {
  const targets = new Map<string, object | "redirects">()
  const targetOf = async (path: string): Promise<object> => {
    const { url, req } = await client.buildRequest({ method: "post", path, body: {} })
    const { origin, pathname, search } = new URL(url)
    const headers = { ...Object.fromEntries(req.headers), "accept-encoding": "identity" }
    const target = { origin, path: pathname + search, method: "POST", headers, bodyTimeout: 0 }
    return { ...target, headersTimeout: client.timeout < MAX_TIMER_MILLIS ? client.timeout : 0 }
  }
  return async (path, body, signal, bySdk) => {
    if (!targets.has(path)) targets.set(path, await targetOf(path))
    const target = targets.get(path)
    if (target === "redirects" || !isNodesOwnFetch()) return bySdk()
    signal.throwIfAborted()
    const response = await exchange({ body: JSON.stringify(body), ...target }, signal)
    if (response.status < 300 || response.status >= 400) return response
    // `fetch` knows which redirects to follow, and which headers to keep from another host.
    targets.set(path, "redirects")
    await response.body?.getReader().cancel()
    return bySdk()
  }
}
