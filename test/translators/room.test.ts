import { expect, it } from "vitest"
import { Room } from "../../src/wire/Room.js"

it("ends the largest response, though another is the one that grows, and frees what leaves", () => {
  const room = new Room(100)
  const ended: Array<string> = []
  const [stalled, growing, late] = ["stalled", "growing", "late"].map((name) => () => void ended.push(name))
  room.take(stalled, 60)
  room.take(growing, 30)
  room.take(growing, 40)
  expect(ended).toEqual([])
  room.take(growing, 41)
  expect(ended).toEqual(["stalled"])
  room.leave(growing)
  room.take(late, 100)
  expect(ended).toEqual(["stalled"])
  room.take(late, 101)
  expect(ended).toEqual(["stalled", "late"])
})
