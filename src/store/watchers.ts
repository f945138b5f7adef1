import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { RunKey } from "../contract/Identity.js"
import type { Service } from "./RunStore.js"

/** One text for a name within a tenant. Ids hold no NUL, so two pairs never give the same text. */
export const scopedName = (tenantId: string, name: string): string => `${tenantId}\0${name}`

interface WatchedRun {
  readonly key: RunKey
  readonly listeners: Set<{ readonly onChange: (length: number) => void }>
  /** The length that every listener has been told, if there is one. */
  told: number | undefined
  /** Rises with each announcement and subscription, so that a poll can tell when its answer is already old. */
  revision: number
}

export interface Watchers {
  readonly runs: ReadonlyMap<string, WatchedRun>
  readonly watch: Service["watch"]
  readonly notify: (key: RunKey, length: number) => void
}

export const announce = (run: WatchedRun, length: number): void => {
  run.told = length
  run.revision++
  for (const listener of run.listeners) {
    try {
      listener.onChange(length)
    } catch {
      // The change is already committed: one listener's fault must reach neither the writer nor other listeners.
    }
  }
}

/** The subscriptions of one store. `onActive` hears when the first one opens and when the last one closes. */
export const makeWatchers = (onActive?: (active: boolean) => void): Watchers => {
  const runs = new Map<string, WatchedRun>()

  const subscribe = ({ tenantId, runId }: RunKey, onChange: (length: number) => void) => {
    const name = scopedName(tenantId, runId)
    const listener = { onChange }
    const run = runs.get(name) ?? { key: { tenantId, runId }, listeners: new Set(), told: undefined, revision: 0 }
    const first = runs.size === 0
    run.listeners.add(listener)
    run.told = undefined
    run.revision++
    runs.set(name, run)
    if (first) onActive?.(true)
    return Effect.sync(() => {
      run.listeners.delete(listener)
      if (run.listeners.size === 0) runs.delete(name)
      if (runs.size === 0) onActive?.(false)
    })
  }

  return {
    runs,
    watch: (key, onChange) =>
      Effect.uninterruptible(Effect.scopeWith((scope) => Scope.addFinalizer(scope, subscribe(key, onChange)))),
    notify: (key, length) => {
      const run = runs.get(scopedName(key.tenantId, key.runId))
      if (run !== undefined) announce(run, length)
    }
  }
}
