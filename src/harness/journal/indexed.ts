import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { State } from "../../lifecycle/State.js"
import type { Append } from "../../store/RunStore.js"

/** An append, with what the store keeps beside the journal. The new events are those from `append.expected` on. */
export const indexed = (append: Append, _state: State, _events: ReadonlyArray<AgentEvent>): Append => append
