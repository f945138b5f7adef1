import type { Agent } from "../../agent/Agent.js"
import type { Delta } from "../../contract/Message.js"
import type * as Provider from "../../provider/Provider.js"
import type { Journal } from "../journal/Journal.js"

/** What a run is driven with. */
export interface Driver<R> {
  readonly agent: Agent<unknown, R>
  readonly provider: Provider.Service
  readonly journal: Journal
  readonly onDelta: ((delta: Delta) => void) | undefined
}
