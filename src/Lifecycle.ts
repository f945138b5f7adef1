export { pendingOf } from "./lifecycle/pending.js"
export { initial, type Phase, type State, statusOf, type Unstarted } from "./lifecycle/State.js"
export { transcriptOf } from "./lifecycle/transcript.js"
export { fold, transition } from "./lifecycle/transition.js"
