import type { Edge, PlannedCall } from "../Plan.js"
import { partsOf, valueAt } from "../paths.js"
import { crashesAtEffect, type Move, type Sketch } from "./Sketch.js"

const plainTexts = ["a", "b", "c"]

const withoutPast = ({ past: _, ...edge }: Edge): Edge => edge

const pushed = (move: Move): Move =>
  move.edge && !move.isPushed ? { ...move, isPushed: true, edge: withoutPast(move.edge) } : move

function* fewerCalls(moves: ReadonlyArray<Move>): Iterable<ReadonlyArray<Move>> {
  if (moves.length > 2) yield* moves.map((move) => [move])
  for (const index of moves.keys()) yield moves.toSpliced(index, 1)
  // Many small amounts may do what two large ones can.
  if (moves.length <= 2 || moves.every((move) => pushed(move) === move)) return
  for (const index of moves.keys()) yield moves.toSpliced(index, 1).map(pushed)
}

function* fewerHappenings(move: Move): Iterable<Move> {
  for (const index of move.faults.keys()) yield { ...move, faults: move.faults.toSpliced(index, 1) }
  if (move.outage) yield { ...move, outage: undefined }
  if (move.outage?.processes) yield { ...move, outage: {} }
  for (const index of move.answers.keys()) yield { ...move, answers: move.answers.toSpliced(index, 1) }
  if (move.isApart) yield { ...move, isApart: false }
  if (move.isBeside) yield { ...move, isBeside: false }
}

/** A crash at one call may matter only for what it does to another, and is plainest beside that one's effect. */
function* plainerCrashes(moves: ReadonlyArray<Move>): Iterable<ReadonlyArray<Move>> {
  for (const [index, move] of moves.entries()) {
    const odd = move.faults.findIndex((crash) => !crashesAtEffect.includes(crash))
    if (odd === -1) continue
    const rest = moves.with(index, { ...move, faults: move.faults.toSpliced(odd, 1) })
    for (const [at, other] of rest.entries())
      for (const crash of crashesAtEffect) yield rest.with(at, { ...other, faults: [...other.faults, crash] })
  }
}

/** With the number that the search came to, so that the plan shows it. */
const asPlayed = (move: Move, call: PlannedCall | undefined): Move => {
  const { edge, inputs, input } = move
  const amount = edge && valueAt(call?.input, edge.path)
  const found = edge && typeof amount === "number" ? inputs.moved(input, edge, amount) : input
  return { ...move, isPushed: false, edge: undefined, input: found }
}

function* plainerTexts(moves: ReadonlyArray<Move>): Iterable<ReadonlyArray<Move>> {
  const parts = moves.flatMap(({ input }) => partsOf(input.free).map(([, part]) => part))
  const to = plainTexts.find((text) => !parts.includes(text))
  for (const from of new Set(parts)) {
    if (to === undefined || typeof from !== "string" || plainTexts.includes(from)) continue
    const renamed = moves.map((move) => ({ ...move, input: move.inputs.renamed(move.input, from, to) }))
    if (renamed.some(({ input }, index) => input !== moves[index]?.input)) yield renamed
  }
}

/** Calls go first, then faults and answers, and only then do inputs shrink: smaller amounts would need more calls. */
export function* smallerSketches(sketch: Sketch, played: ReadonlyArray<PlannedCall | undefined>): Iterable<Sketch> {
  const { moves, seed } = sketch
  const changing = (index: number, move: Move): Sketch => ({ seed, moves: moves.with(index, move) })
  for (const fewer of fewerCalls(moves)) yield { seed, moves: fewer }
  if (seed !== 0) yield { moves, seed: 0 }
  for (const [index, move] of moves.entries()) for (const less of fewerHappenings(move)) yield changing(index, less)
  for (const plainer of plainerCrashes(moves)) yield { seed, moves: plainer }
  for (const [index, move] of moves.entries()) if (move.isPushed) yield changing(index, asPlayed(move, played[index]))
  for (const plainer of plainerTexts(moves)) yield { seed, moves: plainer }
  for (const [index, move] of moves.entries())
    for (const input of move.inputs.smaller(move.input)) yield changing(index, { ...move, input })
}
