export { type CheckOptions, check, type Report } from "./simulation/check.js"
export { Failure } from "./simulation/Failure.js"
export type {
  Answer,
  Boundary,
  Edge,
  Fault,
  Plan,
  PlannedCall,
  PlannedTurn,
  Retry,
  Round,
  Subscriber
} from "./simulation/Plan.js"
export { type Run, type RunOptions, run } from "./simulation/run.js"
export { type ArbitraryOptions, arbitrary } from "./simulation/search/arbitrary.js"
export { everyCrash } from "./simulation/search/crashes.js"
