// One contestant on one job, in a process of its own. Each message from the parent is a command.
import { existsSync, statSync } from "node:fs"
import { expectedText, resultFor } from "./job.js"

const { module, ...setup } = JSON.parse(process.argv[2])
const { job, filename } = setup

let lookups = 0
const lookup = async ({ id }) => {
  lookups++
  return resultFor(id)
}
const { prepare } = await import(`./contestants/${module}.js`)
const converse = await prepare({ ...setup, lookup })

const conversation = async (converse) => {
  const nextTurn = converse()
  for (let turn = 0; turn < job.turns; turn++) {
    let text = ""
    await nextTurn((delta) => {
      text += delta
    })
    if (text !== expectedText(job, turn)) throw new Error(`${module} streamed the wrong text: …${text.slice(-80)}`)
  }
}

const round = async () => {
  lookups = 0
  let started = 0
  const lane = async () => {
    while (started++ < job.runs) await conversation(converse)
  }
  await Promise.all(Array.from({ length: job.concurrency }, lane))
  const expected = job.runs * job.turns * (job.steps - 1) * Math.max(1, job.children)
  if (lookups !== expected) throw new Error(`${module} made ${lookups} tool calls`)
}

const commands = {
  round: async () => {
    const [cpu, wall] = [process.cpuUsage(), performance.now()]
    await round()
    const { user, system } = process.cpuUsage(cpu)
    return { cpuMicros: user + system, wallMicros: (performance.now() - wall) * 1_000 }
  },
  // A few runs against a server that holds none back, so that loaded and compiled code is not counted as theirs.
  warm: async () => {
    const unheld = await prepare({
      ...setup,
      baseURL: setup.unheldURL,
      filename: filename && `${filename}.warm`,
      lookup
    })
    for (let run = 0; run < 100; run++) await conversation(unheld)
    await unheld.close?.()
    return null
  },
  heap: () => {
    for (let pass = 0; pass < 3; pass++) globalThis.gc()
    const { heapUsed, arrayBuffers } = process.memoryUsage()
    return heapUsed + arrayBuffers
  },
  close: async () => {
    await converse.close?.()
    return [filename, `${filename}-wal`].reduce(
      (sum, file) => sum + (filename && existsSync(file) ? statSync(file).size : 0),
      0
    )
  }
}

process.on("message", async (command) => process.send({ command, result: await commands[command]() }))
process.on("disconnect", () => process.exit())
process.send({ command: "ready" })
