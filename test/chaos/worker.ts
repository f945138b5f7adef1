import { parentPort, workerData } from "node:worker_threads"
import { explore } from "../simulation/simulate.js"

// A failure prints its schedule, and no stack.
Error.stackTraceLimit = 0

parentPort?.postMessage(await explore(workerData))
