import * as Effect from "effect/Effect"
import type { Service } from "./RunStore.js"
import { scopedName } from "./watchers.js"

/** Carries texts between processes. A topic is the `scopedName` of a run. */
export interface Relay {
  readonly send: (topic: string, text: string) => void
  /** Told when a topic gets its first listener here. */
  readonly want: (topic: string) => void
  readonly stop: () => void
}

export interface Audience {
  readonly topics: () => IterableIterator<string>
  readonly hear: (topic: string, text: string) => void
}

interface Bus {
  readonly service: Pick<Service, "publish" | "listen">
  readonly stop: () => void
}

export const makeBus = (connect?: (audience: Audience) => Relay): Bus => {
  const topics = new Map<string, Set<{ readonly onText: (text: string) => void }>>()

  const hear = (topic: string, text: string): void => {
    for (const listener of topics.get(topic) ?? []) {
      try {
        listener.onText(text)
      } catch {
        // One listener's fault must reach neither the run nor other listeners.
      }
    }
  }

  const relay = connect?.({ topics: () => topics.keys(), hear })

  const join = (topic: string, onText: (text: string) => void): (() => void) => {
    const listener = { onText }
    const listeners = topics.get(topic) ?? new Set()
    topics.set(topic, listeners.add(listener))
    if (listeners.size === 1) relay?.want(topic)
    return () => {
      listeners.delete(listener)
      if (listeners.size === 0) topics.delete(topic)
    }
  }

  const service: Bus["service"] = {
    publish: ({ tenantId, runId }, text) => {
      if (relay === undefined && topics.size === 0) return
      const topic = scopedName(tenantId, runId)
      hear(topic, text)
      relay?.send(topic, text)
    },
    listen: ({ tenantId, runId }, onText) =>
      Effect.asVoid(
        Effect.acquireRelease(
          Effect.sync(() => join(scopedName(tenantId, runId), onText)),
          (leave) => Effect.sync(leave)
        )
      )
  }

  return { service, stop: () => relay?.stop() }
}
