import { expect, it } from "vitest"
import { Solo } from "../../src/app/dispatcher/Solo.js"

const [a, b, c, d] = ["a", "b", "c", "d"].map((runId) => ({ tenantId: "acme", runId }))

const watched = () => {
  const woken: Array<string> = []
  return { woken, solo: new Solo(({ runId }) => woken.push(runId)) }
}

it("holds runs in doubt back from a suspect, and then lets them go together before the next suspect", () => {
  const { solo, woken } = watched()
  expect([solo.enter(a), solo.enter(b), solo.join(c), solo.join(d)]).toEqual([true, false, false, false])
  solo.leave(a)
  expect([solo.join(c), solo.join(d)]).toEqual([true, true])
  solo.leave(c)
  expect(woken).toEqual(["c", "d"])
  solo.leave(d)
  expect([woken, solo.enter(b)]).toEqual([["c", "d", "b"], true])
})

it("keeps newcomers behind a waiting suspect, and calls them if it no longer needs its turn", () => {
  const { solo, woken } = watched()
  expect([solo.join(a), solo.enter(b), solo.join(c), solo.join(a)]).toEqual([true, false, false, true])
  solo.leave(a)
  expect(woken).toEqual(["b"])
  solo.callNext()
  expect([woken, solo.join(c)]).toEqual([["b", "c"], true])
})
