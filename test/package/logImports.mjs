// Imports the entry named on the command line, and prints the URL of every module that this loads.
import { writeSync } from "node:fs"
import { createRequire, register } from "node:module"
import { isMainThread } from "node:worker_threads"

export const load = (url, context, next) => {
  writeSync(1, `${url}\n`)
  return next(url, context)
}

// The hook runs on a thread of its own, which imports this file again.
if (isMainThread) {
  register(import.meta.url)
  await import(process.argv[2])
  for (const file of Object.keys(createRequire(import.meta.url).cache)) console.log(file)
}
