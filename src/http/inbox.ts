import * as Cache from "effect/Cache"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { PageRequest } from "../contract/Commands.js"
import { clip } from "../contract/describe.js"
import type { InvalidRequest } from "../contract/errors.js"
import type { RunKey } from "../contract/Identity.js"
import type { InboxRun, Page } from "../contract/RunView.js"
import type { StoreError } from "../contract/StoreError.js"
import { Harness } from "../harness/Service.js"
import type { InboxItem } from "./bodies.js"
import type { InTurn } from "./turns.js"

const TASK_PREVIEW_LENGTH = 500
const REMEMBERED_TASKS = 10_000

type Inbox = (request: PageRequest) => Effect.Effect<Page<InboxItem>, InvalidRequest | StoreError>

/** Adds each run's task to the harness's inbox. Only the journal has it, but it never changes, so it is read once. */
export const makeInbox = Effect.fnUntraced(function* (inTurn: InTurn): Effect.fn.Return<Inbox, never, Harness> {
  const harness = yield* Harness
  const tasks = yield* Cache.makeWith({
    capacity: REMEMBERED_TASKS,
    timeToLive: (exit) => (Exit.isSuccess(exit) ? Duration.infinity : Duration.zero),
    lookup: (key: RunKey) =>
      // A copy, since a slice would keep the whole task alive.
      Effect.map(inTurn(key.tenantId, harness.inspect(key)), ({ request }) =>
        structuredClone(clip(request.task, TASK_PREVIEW_LENGTH))
      )
  })

  /** One run that cannot be read must not empty everyone's inbox. One that was deleted meanwhile is left out. */
  const itemsOf = (run: InboxRun): Effect.Effect<Array<InboxItem>, StoreError> =>
    tasks.get(Data.struct({ tenantId: run.tenantId, runId: run.runId })).pipe(
      // A request that is dropped must not fail the others that wait for its lookup.
      Effect.uninterruptible,
      Effect.disconnect,
      Effect.map((task) => [{ ...run, task }]),
      Effect.catchAll((error) => {
        if (error._tag === "StoreError") return error
        return Effect.succeed(
          error._tag === "RunNotFound" ? [] : [{ ...run, task: "", pending: [], corrupt: error.message }]
        )
      })
    )

  return Effect.fnUntraced(function* (request) {
    const page = yield* harness.inbox(request)
    return { ...page, runs: (yield* Effect.forEach(page.runs, itemsOf, { concurrency: 4 })).flat() }
  })
})
