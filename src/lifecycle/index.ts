export { pendingOf } from "./pending.js"
export { initial, type Phase, type State, statusOf, type Unstarted } from "./State.js"
export { transcriptOf } from "./transcript.js"
export { fold, transition } from "./transition.js"
