export * as FakeProvider from "./FakeProvider.js"
export { type Fault, faults } from "./faults.js"
export * as LoopbackServer from "./LoopbackServer.js"
export type { RawRequest, Script, ScriptContext, ScriptedCall, ScriptedError, Turn } from "./Script.js"
