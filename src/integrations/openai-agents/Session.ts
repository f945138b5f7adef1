import { AsyncLocalStorage } from "node:async_hooks"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import type { Extension } from "../../contract/Extension.js"
import type { Delta } from "../../contract/Message.js"
import type { Link } from "../../provider/make.js"
import type { Input } from "../../provider/Provider.js"
import { claimId } from "../../wire/history.js"
import type { Options } from "./Options.js"

/** One start or resume of a run: how the SDK's callbacks reach the harness. Subagents share it. */
export interface Session {
  readonly input: Input
  readonly options: Options
  /** Aborted once the run has paused, ended or been interrupted. */
  readonly signal: AbortSignal
  readonly ask: <A>(question: (link: Link) => Effect.Effect<A>) => Promise<A>
  readonly note: (extension: Extension) => Promise<void>
  readonly deltas: (deltas: ReadonlyArray<Delta>) => void
  /** Abandons the SDK's run. Nothing of it is needed, since a resume replays the journal. */
  readonly suspend: () => never
  readonly suspended: Effect.Effect<void>
  /** The id itself if it is usable and new, else another. The SDK drops or refuses a call whose id it has seen. */
  readonly claimId: (wanted: string) => string
  /** Whether a native write has ended with no known result, which pauses the run. */
  uncertain: boolean
  /** Whether the SDK's run has ended. No subagent can start after that. */
  over: boolean
}

export const makeSession = (input: Input, link: Link, options: Options): Effect.Effect<Session, never, Scope.Scope> =>
  Effect.gen(function* () {
    const runPromise = yield* FiberSet.makeRuntimePromise<never>()
    const suspended = yield* Deferred.make<void>()
    const controller = new AbortController()
    yield* Effect.addFinalizer(() => Effect.sync(() => controller.abort()))
    // Fibers share one scheduler. Woken from a callback, those of other runs would inherit this run's async context.
    const outside = AsyncLocalStorage.snapshot()
    const taken = new Set<string>()

    const ask: Session["ask"] = async (question) => {
      controller.signal.throwIfAborted()
      const answer = await outside(() => runPromise(question(link)))
      controller.signal.throwIfAborted()
      return answer
    }
    return {
      input,
      options,
      signal: controller.signal,
      ask,
      note: (extension) => ask(({ emit }) => emit({ kind: "note", data: {}, extensions: [extension] })),
      deltas: (deltas) => {
        if (!controller.signal.aborted) outside(() => link.deltas(deltas))
      },
      suspend: () => {
        outside(() => Deferred.unsafeDone(suspended, Effect.void))
        controller.abort()
        throw controller.signal.reason
      },
      suspended: Deferred.await(suspended),
      claimId: (wanted) => claimId(wanted, /^[\w-]{1,40}$/, taken),
      uncertain: false,
      over: false
    }
  })
