import { parentPort, workerData } from "node:worker_threads"
import { explore } from "../simulation/simulate.js"

parentPort?.postMessage(await explore(workerData))
