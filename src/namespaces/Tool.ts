export {
  type Any,
  type Context,
  type Error,
  fromJsonSchema,
  make,
  type Reconciled,
  Rejected,
  type Requester,
  type Tool,
  withAttachments
} from "../agent/Tool.js"
export { askUser, type StartContext, type WaitingOptions, waiting } from "../waits/tools.js"
