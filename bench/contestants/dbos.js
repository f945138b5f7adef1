import { DBOS } from "@dbos-inc/dbos-sdk"
import { prepare as prepareLoop } from "./floor.js"

/** The floor's loop as a workflow, with each model call and each tool call a step. */
export const prepare = async ({ url, ...setup }) => {
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: url, enableOTLP: false, tracingEnabled: false, logLevel: "error" })
  const converse = prepareLoop({ ...setup, asStep: (name, work) => DBOS.runStep(work, { name }) })
  // A workflow's arguments are stored, so its listener is found by a number.
  const listeners = new Map()
  const workflow = DBOS.registerWorkflow((id) => converse()(listeners.get(id)), { name: "run" })
  await DBOS.launch()
  let runs = 0
  const run = async (onText) => {
    const id = runs++
    listeners.set(id, onText)
    await workflow(id)
    listeners.delete(id)
  }
  return Object.assign(() => run, { close: () => DBOS.shutdown() })
}
