import { constVoid } from "effect/Function"
import * as Predicate from "effect/Predicate"
import type { Json } from "../contract/Json.js"
import { MAX_TIMER_MILLIS } from "../contract/timers.js"
import { bodyParser } from "./bodyParser.js"
import type { Reply } from "./Reply.js"
import { fellSilent } from "./silence.js"
import { type HeaderReader, isHeaderReader } from "./thrownAnswer.js"

/** How long a server may hold the connection after its closing event. Reading to the end lets it be used again. */
const LINGER_MILLIS = 250

type Read<Piece> = () => Promise<{ readonly done?: boolean | undefined; readonly value?: Piece | undefined }>

/** As much of a fetch `Response` as is read. */
export interface HttpResponse {
  readonly status: number
  readonly headers: HeaderReader
  readonly body: { getReader(): { readonly read: Read<Uint8Array>; cancel(): Promise<unknown> } } | null
}

interface Source<Piece> {
  readonly next: Read<Piece>
  readonly take: (piece: Piece) => void
  readonly end: () => void
  readonly cancel: () => Promise<unknown> | undefined
}

const fromResponse = (response: HttpResponse, reply: Reply): Source<Uint8Array> => {
  const reader = response.body?.getReader()
  const decoder = new TextDecoder()
  const parser = bodyParser(reply, response.status)
  return {
    next: () => reader?.read() ?? Promise.resolve({ done: true }),
    take: (bytes) => parser.feed(decoder.decode(bytes, { stream: true })),
    end: parser.end,
    cancel: () => reader?.cancel()
  }
}

const fromIterable = (events: AsyncIterable<Json>, reply: Reply): Source<Json> => {
  const iterator = events[Symbol.asyncIterator]()
  return {
    next: () => iterator.next(),
    take: (event) => reply.takeEvent(event),
    end: constVoid,
    cancel: () => {
      // `return` queues behind a pending `next`, so only the SDK's controller can end a stalled request.
      if ("controller" in events && events.controller instanceof AbortController) events.controller.abort()
      return iterator.return?.()
    }
  }
}

const drain = <Piece>(source: Source<Piece>, reply: Reply, signal: AbortSignal, idleMillis: number): Promise<void> =>
  new Promise((resolve, reject) => {
    let stopped = false
    let lingering = false
    let heardAt = Date.now()
    let timer: ReturnType<typeof setTimeout> | undefined

    const stop = () => {
      stopped = true
      reply.size.release()
      clearTimeout(timer)
      signal.removeEventListener("abort", onAbort)
    }
    const giveUp = (error?: unknown) => {
      if (stopped) return
      stop()
      source.cancel()?.catch(constVoid)
      if (reply.closed && error === undefined) resolve()
      else reject(error)
    }
    const onAbort = () => giveUp(signal.reason)
    // One timer serves the whole stream: it checks the time of the last read when it fires.
    const watch = () => {
      const left = heardAt + idleMillis - Date.now()
      if (left > 0) timer = setTimeout(watch, Math.min(left, MAX_TIMER_MILLIS))
      else giveUp(fellSilent(idleMillis))
    }
    const pump = async () => {
      for (let read = await source.next(); !read.done && !stopped; read = await source.next()) {
        heardAt = Date.now()
        if (read.value !== undefined) source.take(read.value)
        reply.flush()
        if (reply.closed && !lingering && !stopped) {
          lingering = true
          clearTimeout(timer)
          timer = setTimeout(giveUp, LINGER_MILLIS)
        }
      }
      if (stopped) return
      source.end()
      reply.flush()
      stop()
      resolve()
    }

    if (signal.aborted) return onAbort()
    signal.addEventListener("abort", onAbort)
    reply.size.share((error) => giveUp(reply.closed ? undefined : error))
    watch()
    // A connection that breaks after the closing event has lost nothing.
    pump().catch((error) => giveUp(lingering ? undefined : error))
  })

/** By shape, since a `Response` may come from another realm or another copy of undici. */
export const isResponse = (sent: unknown): sent is HttpResponse =>
  Predicate.hasProperty(sent, "status") && Predicate.hasProperty(sent, "headers") && isHeaderReader(sent.headers)

const isEventIterable = (sent: unknown): sent is AsyncIterable<Json> =>
  Predicate.hasProperty(sent, Symbol.asyncIterator)

/** Reads whatever `send` returned into a reply. */
export const receive = async (sent: unknown, reply: Reply, signal: AbortSignal, idleMillis: number): Promise<void> => {
  if (isResponse(sent)) return drain(fromResponse(sent, reply), reply, signal, idleMillis)
  if (isEventIterable(sent)) return drain(fromIterable(sent, reply), reply, signal, idleMillis)
  // Every field is checked as it is read.
  reply.takeBody(sent as Json)
}
