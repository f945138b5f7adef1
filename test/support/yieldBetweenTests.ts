import { setImmediate } from "node:timers"
import { afterEach } from "vitest"

// Tests that only wait for Promises never let the event loop turn. After a minute of those, vitest times out on its
// own messages to the worker, and fails the run.
afterEach(() => new Promise((resolve) => setImmediate(resolve)))
